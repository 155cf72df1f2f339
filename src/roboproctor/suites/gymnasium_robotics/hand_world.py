"""The Shadow Hand, fixed palm up, and the Adroit hand on its moving forearm."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco.scenery import (
    Camera,
    add_cameras,
    add_marker,
    add_shape,
    set_backdrop,
    upstream_spec,
)
from roboproctor.sim.mujoco.servos import Drive, ServoWorld, add_servo
from roboproctor.sim.world import Floats

ASSETS = "gymnasium_robotics/envs/assets"
PARTS = {
    "WR": "wrist",
    "FF": "first finger",
    "MF": "middle finger",
    "RF": "ring finger",
    "LF": "little finger",
    "TH": "thumb",
}
STEPS_TO_REST = 25
_FOREARM_EFFORT = 100


def _cameras(
    centre: tuple[float, ...], front: tuple[float, ...], side: tuple[float, ...], ahead: int
) -> dict[str, Camera]:
    """Return three fixed cameras that look at `centre`.

    Args:
        front, side: The positions of two of them, relative to `centre`.
        ahead: The sign of the y axis along which the fingers point.
    """
    return {
        "front": Camera(
            "Fixed, above the hand and beyond its fingers.", tuple(np.add(centre, front)), centre
        ),
        "side": Camera("Fixed, to one side of the hand.", tuple(np.add(centre, side)), centre),
        "top": Camera(
            "Fixed, looking straight down, with the fingers pointing up.",
            tuple(np.add(centre, (0, 0, math.hypot(*front)))),
            centre,
            up=(0, ahead, 0),
        ),
    }


def _compile(
    spec: mujoco.MjSpec,
    cameras: dict[str, Camera],
    integrator: mujoco.mjtIntegrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
) -> tuple[mujoco.MjModel, dict[str, str]]:
    spec.option.timestep, spec.option.integrator = 0.005, integrator
    for sensor in list(spec.sensors):
        spec.delete(sensor)
    for site in spec.sites:
        site.rgba[3] = 0
    set_backdrop(spec)
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.01, 2
    return spec.compile(), camera_notes


@cache
def compile_shadow(shape: str, version: int) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile the Shadow Hand with a "block", an "egg" or a "pen", or with nothing for "reach".

    Returns:
        The model, which seeds share, and what each of its cameras shows.
    """
    spec = upstream_spec(
        "gymnasium-robotics", f"{ASSETS}/hand/{'manipulate_' * (shape != 'reach')}{shape}.xml"
    )
    spec.body("robot0:hand mount").name = "hand"
    if shape == "reach":
        add_marker(spec, "goal", "sphere", (0.008,))
    else:
        spec.delete(spec.joint("target:joint"))
        spec.joint("object:joint").armature = 2e-5
        spec.body("target").mocap = True
        spec.body("target").name, spec.body("object").name = "goal", "obj"
        spec.material("material:target").rgba[3] = 1
    for body in ("obj", "goal") if shape == "pen" else ():  # Upstream's two ends look alike.
        add_shape(spec.body(body), "sphere", (0.0095,), (0.9, 0.1, 0.1, 1), (0, 0, 0.1))
    view_scale = 0.65 if shape == "reach" else 1
    centre = (1.0 if shape == "reach" else 1.06, 0.88, 0.19)
    cameras = _cameras(
        centre, (0, -0.36 * view_scale, 0.36 * view_scale), (-0.4 * view_scale, -0.2 * view_scale, 0.2), -1
    )
    if shape == "reach" or version == 1:
        return _compile(spec, cameras)
    # The objects' free joints are heavily damped. With implicitfast, any fast roll of the pen blows up.
    return _compile(spec, cameras, mujoco.mjtIntegrator.mjINT_EULER)


@cache
def compile_adroit(kind: str) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile the Adroit hand's scene for "relocate", "pen", "door" or "hammer".

    Returns:
        The model, which seeds share, and what each of its cameras shows.
    """
    spec = upstream_spec("gymnasium-robotics", f"{ASSETS}/adroit_hand/adroit_{kind}.xml")
    spec.body("forearm").name = "hand"
    spec.delete(spec.body("vive_tracker"))
    spec.option.timestep, spec.option.noslip_iterations = 0.005, 3
    for actuator in spec.actuators:  # As upstream's environments set them.
        actuator.set_to_position(kp=10 if "WR" in actuator.target else 1)
    for joint in spec.body("hand").joints:
        add_servo(spec, joint.name, _FOREARM_EFFORT)
    if held := spec.body("Object"):
        held.name = "obj"
    if kind == "relocate":
        add_marker(spec, "goal", "sphere", (0.02,))
    else:
        placed = spec.body({"door": "frame", "hammer": "nail_board", "pen": "target"}[kind])
        placed.mocap = True
    if kind == "pen":
        placed.name = "goal"
        spec.geom("target").contype = spec.geom("target").conaffinity = 0
        return _compile(spec, _cameras((0.08, -0.2, 0.23), (0, 0.38, 0.38), (-0.45, 0.15, 0.2), 1))
    view_scale = 1.5 if kind == "door" else 1
    cameras = _cameras(
        (0, -0.05, 0.15 * view_scale),
        (-0.6 * view_scale, -0.7 * view_scale, 0.6 * view_scale),
        (1.0 * view_scale, -0.2, 0.35),
        1,
    )
    return _compile(
        spec, cameras | {"front": replace(cameras["front"], shows="Fixed, behind the hand on its left.")}
    )


def _column_meaning(data: mujoco.MjData, joint: str) -> str:
    name = joint.removeprefix("robot0:")
    axis = ", ".join(f"{part:g}" for part in np.round(data.joint(joint).xaxis, 2) + 0)
    moves = "slides along" if name.startswith("ART") else "turns right-handed about"
    part = (
        f"Joint {name[-1]} of the {PARTS[name[:2]]}, counted from its end"
        if name[:2] in PARTS
        else "The forearm"
    )
    return f"{part}. With the hand flat, it {moves} ({axis})."


class DexterousHandWorld(ServoWorld):
    """A Shadow Hand or an Adroit hand, driven by one position target for each of its actuators.

    Args:
        compiled: What `compile_shadow` or `compile_adroit` returns.
        randomise: Places the objects, and sets any joints that do not start at 0.
        notes: What the brief says about the robot.
    """

    by_hammer = by_hand = 0.0
    """Only a `NailWorld` counts these. They are here because the hammer's version 1 uses this class."""

    def __init__(
        self,
        compiled: tuple[mujoco.MjModel, dict[str, str]],
        randomise: Callable[[mujoco.MjData], None],
        notes: str,
    ) -> None:
        model, cameras = compiled
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        joints = [model.joint(joint).name for joint in model.actuator_trnid[:, 0]]
        drives = [
            Drive.of_joint(
                model, joint.removeprefix("robot0:"), model.actuator(index).name, _column_meaning(data, joint)
            )
            for index, joint in enumerate(joints)
        ]
        randomise(data)
        data.ctrl = np.clip([data.joint(joint).qpos[0] for joint in joints], *model.actuator_ctrlrange.T)
        super().__init__(
            model,
            data,
            drives,
            robot="hand",
            control_hz=25,
            cameras=cameras,
            notes=f"{notes} A row holds targets for position servos. Those of the wrist and fingers are "
            "soft, so to press, aim past the surface. The world's +z is up, and lengths are in metres.",
        )
        self._tips = [
            site.name for site in map(model.site, range(model.nsite)) if re.search("S_..tip$", site.name)
        ]
        self.senses = {
            **self.senses,
            "fingertips": "(5, 3) in the world frame: first to little finger, then thumb.",
        }
        self.come_to_rest(STEPS_TO_REST)

    def fingertips(self) -> Floats:
        """Return the fingertips, (5, 3) in the world frame: first to little finger, then the thumb."""
        return np.array([self.site(name) for name in self._tips])

    def proprio(self) -> dict[str, Any]:
        return super().proprio() | {"fingertips": self.fingertips()}


class NailWorld(DexterousHandWorld):
    """The hammer's scene, which also counts what has driven the nail in.

    It counts at every time step of the physics, since a blow can be shorter than a control period.

    Attributes:
        by_hammer: The nail's travel, in metres, while the hand held the hammer against it.
        by_hand: The nail's travel inwards, in metres, while the hand itself touched it.
    """

    def integrate(self) -> None:
        nail = self.data.joint("nail_dir").qpos
        for _ in range(self.substeps):
            before = nail[0]
            mujoco.mj_step(self.model, self.data)
            self._contacts = None
            if self.touches("nail"):
                self.by_hand += max(0.0, nail[0] - before)
            elif self.in_contact("obj", "nail") and self.touches("obj"):
                self.by_hammer += nail[0] - before

    def save(self) -> Floats:
        return np.concatenate([super().save(), [self.by_hammer, self.by_hand]])

    def load(self, saved: Floats) -> None:
        super().load(saved[:-2])
        self.by_hammer, self.by_hand = saved[-2:]
