"""MyoSuite's models as worlds. A row holds one excitation for each muscle."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np
from myosuite.core.model_builder import build_from_recipe
from myosuite.envs.myo.assets import _resolve
from myosuite.utils.asset_path_resolver import resolve_model_xml_path

from roboproctor.sim.mujoco.scenery import Camera, add_cameras, add_marker, add_shape, set_backdrop
from roboproctor.sim.mujoco.state import describe
from roboproctor.sim.mujoco.world import IMU, MujocoWorld
from roboproctor.sim.world import Column, Floats
from roboproctor.suites.myosuite.specs import KNUCKLES, NEEDLE, NEEDLE_END, MuscleModel

COLOURS = (
    (0.1, 0.8, 0.1, 0.7),
    (0.9, 0.1, 0.1, 0.7),
    (0.1, 0.3, 1, 0.7),
    (0.9, 0.8, 0.1, 0.7),
    (0.8, 0.1, 0.8, 0.7),
)
COLOUR_NAMES = ("green", "red", "blue", "yellow", "purple")
NOTES = (
    "A row holds each muscle's excitation, from 0 (slack) to 1 (full effort). A muscle only pulls. Its "
    "activation follows within about 10 ms on the way up and 40 ms on the way down, and its force depends on "
    "its length and speed. In the world frame +z is up, and lengths are in metres."
)


def _add_goal_balls(spec: mujoco.MjSpec, limb: MuscleModel) -> None:
    """Add the goal balls, and a dot on each tip that has one."""
    ball, dot = limb.view_width / 60, limb.view_width / 110
    sites = {site.name: site for site in spec.sites}  # `spec.site` does not find new ones.
    for knuckle, bone in KNUCKLES.items():
        if knuckle in limb.marked:
            sites[knuckle] = spec.body(bone).add_site(name=knuckle)
            ball, dot = 0.013, 0.009  # Smaller ones would be hidden in the bone.
    if NEEDLE in limb.marked:
        key, (along, length, _) = spec.body("key"), NEEDLE_END
        sites[NEEDLE] = key.add_site(name=NEEDLE, pos=NEEDLE_END)
        add_shape(key, "box", (0.001, length / 2, 0.001), (1, 1, 1, 1), (along, length / 2, 0))
    for index, (tip, colour) in enumerate(zip(limb.marked, COLOURS, strict=False)):
        add_marker(spec, f"goal{index}", "sphere", (ball,), colour)
        if limb.marked.index(tip) == index:
            site = sites[tip]
            site.rgba, site.size, site.group = (*colour[:3], 1), [dot] * 3, 0


@lru_cache(maxsize=2)
def compile_model(limb: MuscleModel) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile upstream's model with our goal balls and cameras. Seeds share the result.

    Returns:
        The model, and what each of its cameras shows.
    """
    if limb.source.endswith(".xml"):
        part = next(part for part in ("finger", "elbow", "leg") if part in limb.source)
        file = resolve_model_xml_path(getattr(_resolve, f"resolve_{part}_xml")(limb.source))
        spec = mujoco.MjSpec.from_file(str(file))
    else:
        spec = build_from_recipe(limb.source)[1].copy()
    spec.worldbody.first_body().name = "body"
    for site in spec.sites:
        site.rgba[3] = 0
    for geom in list(spec.worldbody.geoms):  # A pedestal and a backdrop, which take long to draw.
        if limb.robot != "MyoLeg" and geom.type != mujoco.mjtGeom.mjGEOM_PLANE:
            spec.delete(geom)
    _add_goal_balls(spec, limb)
    if held := spec.body("object") or spec.body("Object"):
        held.name = "obj"
        if target := spec.body("target"):
            target.name, target.mocap = "goal", True
        else:
            add_marker(spec, "goal", "sphere", (0.008,))

    def camera(shows: str, *direction: float) -> Camera:
        position = np.add(limb.view_centre, np.multiply(direction, limb.view_width))
        return Camera(shows, tuple(position), limb.view_centre)

    cameras = {
        "front": camera("Fixed, on the -y side and a little above: +x is right.", -0.45, -1, 0.5),
        "side": camera("Fixed, on the -x side: -y is right.", -1.15, -0.1, 0.25),
    }
    if limb.robot == "MyoFinger":  # It points along +x.
        cameras["side"] = camera("Fixed, above and beyond the fingertip.", 0.5, -0.05, 1)
    if NEEDLE in limb.marked:
        facing = "Fixed, facing the key's end along its shaft."
        cameras["dial"] = Camera(facing, (0.03, -0.8, 1.45), (-0.15, -0.55, 1.425))
    set_backdrop(spec)
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.35,) * 3, (0.5,) * 3
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.01, 2
    return spec.compile(), camera_notes


class MuscleWorld(MujocoWorld):
    """A musculoskeletal model, driven by one excitation from 0 to 1 for each muscle.

    Args:
        randomise: Sets the starting joint angles and the goals.

    Attributes:
        marked: For each goal ball, the site that must reach it. The balls are the model's mocap bodies.
    """

    hold_notes = (
        "It repeats the last excitations, which keeps the pose only if they balance there. "
        "The muscles start slack, so at first it lets the body sag or fall."
    )

    def __init__(self, limb: MuscleModel, randomise: Callable[[mujoco.MjData], None]) -> None:
        model, cameras = compile_model(limb)
        data = mujoco.MjData(model)
        randomise(data)
        names = [model.actuator(index).name for index in range(model.nu)]
        columns = [Column(name, "excitation", 0.0, 1.0, f"The muscle `{name}`.") for name in names]
        super().__init__(
            model,
            data,
            robot="body",
            control_hz=50,
            columns=columns,
            cameras=cameras,
            notes=f"{limb.description} {NOTES}",
        )
        self.marked = limb.marked
        if limb.marked:
            balls = (
                f"`goal{index}` is {name}" for index, name in enumerate(COLOUR_NAMES[: len(limb.marked)])
            )
            self.state_notes += f" Of the balls, {', '.join(balls)}."
        self._tips, self._walks = limb.tips, limb.robot == "MyoLeg"
        self.senses = {
            **self.senses,
            "activation": "Each muscle's activation, from 0 to 1, in the order of the columns.",
            "muscle_length": "Each one's length with its tendon, in metres.",
            **(IMU if self._walks else {"tips": f"(n, 3) in the world frame: {', '.join(limb.tips)}."}),
        }

    def integrate(self) -> None:
        """Advance the physics, without computing again where the bones and tendons are at the start.

        The last step ended by computing that, and new excitations do not change it. The result is the same to
        the bit. That saves most of one time step in each control step.
        """
        can_resume = self.model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4
        if can_resume and self._refreshed_at == self._motion():
            mujoco.mj_step2(self.model, self.data)
            mujoco.mj_step(self.model, self.data, self.substeps - 1)
        else:
            super().integrate()

    def _refresh(self) -> None:
        super()._refresh()
        self._refreshed_at = self._motion()

    def _motion(self) -> bytes:
        """Return all that positions and velocities follow from, to tell whether `data` was written to."""
        data = self.data
        return b"".join([data.qpos, data.qvel, data.mocap_pos, data.mocap_quat])

    def hold(self) -> Floats:
        """Return the last excitations."""
        return np.array(self.data.ctrl)

    def tips(self) -> Floats:
        """Return the positions of the sensed sites, (n, 3) in metres in the world frame."""
        return np.array([self.site(tip) for tip in self._tips])

    def proprio(self) -> dict[str, Any]:
        muscles = {"activation": self.data.act.copy(), "muscle_length": self.data.actuator_length.copy()}
        return super().proprio() | muscles | (self.imu("pelvis") if self._walks else {"tips": self.tips()})

    def state(self) -> dict[str, Any]:
        """Describe the scene. For the legs it includes the pelvis, whose position they cannot sense."""
        if not self._walks:
            return super().state()
        return describe(self.model, self.data, [0, self.model.body("pelvis").id])
