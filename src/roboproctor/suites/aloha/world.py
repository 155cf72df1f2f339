"""gym-aloha's scenes as Worlds. Only its XML is loaded, so neither dm-control nor gymnasium is needed."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco.chains import MujocoChain
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, set_backdrop, upstream_spec
from roboproctor.sim.mujoco.servos import Drive, ServoWorld
from roboproctor.sim.world import Column, Floats

SIDES = ("left", "right")
JOINTS = {
    "waist": "Turns the arm about the vertical; positive is anticlockwise seen from above.",
    "shoulder": "Positive leans the upper arm forward; at 0 it is upright.",
    "elbow": "Positive lowers the forearm; at 0 it is square to the upper arm.",
    "forearm_roll": "Turns the forearm about its length; positive is clockwise seen from the elbow.",
    "wrist_angle": "Positive bends the gripper down; at 0 it is in line with the forearm.",
    "wrist_rotate": "Turns the gripper about its length; positive is clockwise seen from the wrist.",
}
HOME = (0.0, -0.96, 1.16, 0.0, -0.3, 0.0)
FINGER_SHUT, FINGER_STROKE = 0.01844, 0.03956
"""A finger's position when shut, and its travel from there to fully open, in metres. Both are upstream's."""
FINGER_START = FINGER_SHUT + 0.1 * FINGER_STROKE
TIP_OFFSET = (0.15, 0.0, 0.0)
"""The tip's position in the frame of the gripper's link, in metres."""
STEPS_TO_REST = 15
ADDED_LAG = 0.02
"""The seconds by which damping delays each joint."""

START_REGIONS = {
    "transfer_cube": {"cube": ((0.0, 0.4, 0.02), (0.2, 0.6, 0.02))},
    "insertion": {
        "peg": ((0.1, 0.4, 0.01), (0.2, 0.6, 0.01)),
        "socket": ((-0.2, 0.4, 0.022), (-0.1, 0.6, 0.022)),
    },
}
"""For each scene and object, two opposite corners of the region in which it starts, in the world frame."""

CAMERAS = {
    "front": Camera(
        "Fixed, above the near edge of the table (-y), looking across it: +x is right.",
        position=(0.0, -0.45, 0.7),
        target=(0.0, 0.5, 0.16),
        fovy=58,
    ),
    "top": Camera(
        "Fixed, looking straight down at the middle of the table: +x is right and +y is up.",
        position=(0.0, 0.5, 0.95),
        target=(0.0, 0.5, 0.0),
        fovy=48,
        up=(0, 1, 0),
    ),
    **{
        f"{side}_wrist": Camera(
            f"On top of the {side} gripper, looking between its fingers.",
            position=(0.03, 0.0, 0.09),
            target=(0.18, 0.0, 0.0),
            fovy=70,
            body=f"vx300s_{side}/gripper_link",
        )
        for side in SIDES
    },
}

NOTES = """\
ALOHA is two six-jointed ViperX 300 arms that face each other across a table. In the world frame +z is up, \
the table top is at z = 0, and lengths are in metres. The `left` arm stands at (-0.469, 0.5) and faces +x; \
the `right` arm stands at (0.469, 0.5) and faces -x.

A row holds targets for position servos: six joints and a gripper for the left arm, then the same for the \
right. The joints follow within about 0.2 s, and stop up to 0.01 rad short under their own weight. They \
are strong enough to throw what is held, so change the targets smoothly. The arms can hit each other.

Each gripper has two parallel fingers, 9 cm long, that taper from 6 cm wide to 1 cm at their ends. They \
start nearly shut, open to a gap of 6.9 cm, and take half a second to open or close. To grip, set the \
gripper's column to 0 and keep it there."""


class AlohaWorld(ServoWorld):
    """Two ViperX arms at a table, driven by upstream's 14 joint and gripper targets.

    Args:
        scene: A key of `START_REGIONS`.
        seed: Decides where the objects start.
        remember: Called after each step. Its result becomes `remembered`.
        version: The task's version. In version 1 the joints have no damping, and `remembered` is not part of
            the saved state.
    """

    def __init__(self, scene: str, seed: int, remember: Callable[["AlohaWorld"], bool], version: int) -> None:
        model = compile_scene(scene, version)
        data = mujoco.MjData(model)
        self._remember = remember
        self._memory = data.userdata if version > 1 else np.zeros(1)
        data.qpos[: model.nu] = data.ctrl = np.tile([*HOME, FINGER_START, -FINGER_START], len(SIDES))
        generator = np.random.default_rng(seed)
        for body, corners in START_REGIONS[scene].items():
            data.joint(model.body(body).jntadr[0]).qpos[:3] = generator.uniform(*corners)
        super().__init__(
            model,
            data,
            [drive for side in SIDES for drive in _drives(model, side)],
            robot=[_arm(side) for side in SIDES],
            control_hz=50,
            cameras={name: camera.shows for name, camera in CAMERAS.items()},
            grippers=[_fingers(side) for side in SIDES],
            notes=NOTES,
        )
        self.senses = {
            **self.senses,
            **{f"{side}_tip": f"(x, y, z) of the {side} arm's tip in the world frame." for side in SIDES},
        }
        self.come_to_rest(STEPS_TO_REST)
        self.chains = {
            side: MujocoChain(
                model,
                data,
                {f"{side}_{joint}": f"{_arm(side)}/{joint}" for joint in JOINTS},
                f"{side}_tip",
                "The tip is midway between the fingers, 4 mm short of their ends, and its pose is in the "
                "world frame. Its x axis points out along the fingers, they open along its y axis, and the "
                "wrist camera is on its +z side.",
            )
            for side in SIDES
        }

    @property
    def remembered(self) -> bool:
        """The one fact about the past that the task's checks need, as `remember` last returned it."""
        return bool(self._memory[0])

    def step(self, row: Floats) -> None:
        super().step(row)
        self._memory[0] = self._remember(self)

    def proprio(self) -> dict[str, Any]:
        return super().proprio() | {f"{side}_tip": self.site(f"{side}_tip") for side in SIDES}

    def held_by(self, side: str, body: str) -> bool:
        """Return whether both fingers of the "left" or the "right" arm touch a body."""
        return all(self.in_contact(finger, body) for finger in _fingers(side))

    def touched_by(self, side: str, body: str) -> bool:
        """Return whether any part of the "left" or the "right" arm touches a body."""
        return self.in_contact(_arm(side), body)


def _arm(side: str) -> str:
    return f"vx300s_{side}"


def _fingers(side: str) -> list[str]:
    return [f"{_arm(side)}/{finger}_finger_link" for finger in SIDES]


def _drives(model: mujoco.MjModel, side: str) -> list[Drive]:
    """Return one arm's seven action columns. The gripper's column drives both fingers."""
    gripper = Column(
        f"{side}_gripper", "opening", 0.0, 1.0, "0 shuts the fingers and grips; 1 opens them fully."
    )
    left, right = (f"{_arm(side)}/{finger}_finger" for finger in SIDES)
    return [
        *(Drive.of_joint(model, f"{side}_{name}", f"{_arm(side)}/{name}", JOINTS[name]) for name in JOINTS),
        Drive(
            gripper,
            {
                left: (FINGER_SHUT, FINGER_SHUT + FINGER_STROKE),
                right: (-FINGER_SHUT, -FINGER_SHUT - FINGER_STROKE),
            },
        ),
    ]


def _add_damping(spec: mujoco.MjSpec) -> None:
    """Damp the arms' joints. Upstream's have no damping, so large jumps in their targets blow them up."""
    for actuator in spec.actuators:
        if actuator.target.rpartition("/")[2] in JOINTS:
            spec.joint(actuator.target).damping[0] = actuator.gainprm[0] * ADDED_LAG


@cache
def compile_scene(scene: str, version: int) -> mujoco.MjModel:
    """Compile upstream's model with our cameras and tip sites.

    All seeds share the result, since they differ only in their `MjData`.
    """
    spec = upstream_spec("gym-aloha", f"gym_aloha/assets/bimanual_viperx_{scene}.xml")
    if cube := spec.body("box"):
        cube.name = "cube"
    add_cameras(spec, CAMERAS)
    for side in SIDES:
        spec.body(f"{_arm(side)}/gripper_link").add_site(
            name=f"{side}_tip", pos=TIP_OFFSET, rgba=(0, 0, 0, 0)
        )
    spec.visual.map.znear = 0.01  # Upstream's would cut the fingers out of the wrist cameras' pictures.
    spec.geom("table").rgba = (0.62, 0.52, 0.38, 1)  # Upstream's is nearly black.
    set_backdrop(spec)
    if version > 1:
        spec.nuserdata = 1
        _add_damping(spec)
    for actuator in spec.actuators:
        actuator.name = actuator.target
    return spec.compile()
