"""A World of joint-driven arms with grippers, standing still or on a mobile base."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.control.mover import BASE
from roboproctor.sim.mujoco.chains import MujocoChain
from roboproctor.sim.mujoco.servos import LAG, Drive, ServoWorld
from roboproctor.sim.world import Column

CONTROL_HZ = 20
_STEPS_TO_REST = 15
_BASE_MEANINGS = (
    "Where the base is to be along the world's x axis.",
    "Where the base is to be along the world's y axis.",
    "Which way the base is to face: 0 is +x, and positive is anticlockwise seen from above.",
)
_SERVOS = f"""\
A row holds targets for position servos, which follow with a lag of about {LAG} s and make up for the arm's \
own weight. They are strong enough to throw what is held, so change the targets smoothly. The `kinematics` \
call turns a pose of the tip into joint targets. In the world frame +z is up, and lengths are in metres."""


@dataclass(frozen=True)
class Arm:
    """One arm, by the model's names. Its joints have servos from `add_servo`.

    Attributes:
        home: Each joint's starting angle, from the base outwards.
        tip: A site. Its z axis points out along the fingers or the tool, and fingers open along its x axis.
        fingers: The bodies that are the two fingers.
        grip: For each of the gripper's actuators, the controls that shut it and open it.
    """

    home: Mapping[str, float]
    tip: str
    fingers: Sequence[str] = ()
    grip: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def scattered(self, generator: np.random.Generator, radians: float) -> "Arm":
        """Return the same arm, with each joint starting at random up to `radians` from its home."""
        home = {joint: angle + generator.uniform(-radians, radians) for joint, angle in self.home.items()}
        return replace(self, home=home)


class ArmWorld(ServoWorld):
    """A `World` of arms whose action rows hold joint targets, and an opening for each gripper.

    Grippers start open. With several arms, each column's name starts with its arm's.

    Args:
        model: The compiled scene, whose arm joints have servos from `add_servo`.
        data: The objects at step 0, and the base, if there is one.
        arms: The arms by name.
        notes: Markdown for the brief. A paragraph on the servos is added to it.
        base: A mobile base's x, y and heading joints, which are 0 when it is at the world's origin.
        tip_notes: For the brief: where the tip is, if not between two fingers.
        **rest: `robot`, `cameras` and `control_hz`, as for `MujocoWorld`.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        arms: Mapping[str, Arm],
        *,
        notes: str,
        base: Sequence[str] = (),
        tip_notes: str = "The tip is midway between the fingers, 1 to 2 cm short of their ends when they are "
        "shut. Its z axis points out along the fingers, and they open along its x axis.",
        **rest: Any,
    ) -> None:
        self.arms = arms
        drives = [Drive.of_joint(model, *parts) for parts in zip(BASE, base, _BASE_MEANINGS, strict=False)]
        for joint in base:
            data.actuator(joint).ctrl = data.joint(joint).qpos
        prefixes = {name: f"{name}_" * (len(arms) > 1) for name in arms}
        for name, arm in arms.items():
            drives += _start(model, data, arm, prefixes[name])
        super().__init__(
            model,
            data,
            drives,
            control_hz=rest.pop("control_hz", CONTROL_HZ),
            grippers=[arm.fingers for arm in arms.values()],
            notes=f"{notes}\n\n{_SERVOS}",
            **rest,
        )
        self._tips = {f"{prefixes[name]}tip": arm.tip for name, arm in arms.items()}
        self.senses = {
            **self.senses,
            **dict.fromkeys(self._tips, "(x, y, z) of the arm's tip in the world frame."),
        }
        self.come_to_rest(_STEPS_TO_REST)
        parked = mujoco.MjData(model)
        parked.qpos = data.qpos
        for joint in base:
            parked.joint(joint).qpos = 0
        frame = (
            "in the base's frame, which is the world's when the base's three columns are 0"
            if base
            else "in the world frame"
        )
        self.chains = {
            name: MujocoChain(
                model,
                parked,
                {f"{prefixes[name]}joint{index}": joint for index, joint in enumerate(arm.home, 1)},
                arm.tip,
                f"{tip_notes} Its pose is {frame}.",
            )
            for name, arm in arms.items()
        }

    def proprio(self) -> dict[str, Any]:
        return super().proprio() | {name: self.site(site) for name, site in self._tips.items()}

    def held_by(self, arm: str, body: str) -> bool:
        """Return whether both fingers of the named arm touch the body."""
        return all(self.in_contact(finger, body) for finger in self.arms[arm].fingers)


def _start(model: mujoco.MjModel, data: mujoco.MjData, arm: Arm, prefix: str) -> list[Drive]:
    """Put an arm at home, and return its columns."""
    drives = []
    for joint, angle in arm.home.items():
        data.joint(joint).qpos = data.actuator(joint).ctrl = angle
    mujoco.mj_kinematics(model, data)
    for index, joint in enumerate(arm.home, 1):
        axis = ", ".join(f"{part:g}" for part in np.round(data.joint(joint).xaxis, 2) + 0)
        meaning = f"Joint {index} from the base. At the start it turns right-handed about ({axis})."
        drives.append(Drive.of_joint(model, f"{prefix}joint{index}", joint, meaning))
    for actuator, (_, opened) in arm.grip.items():
        data.actuator(actuator).ctrl = opened
    if arm.grip:
        meaning = "0 shuts the fingers and grips; 1 opens them fully."
        drives.append(Drive(Column(f"{prefix}gripper", "opening", 0.0, 1.0, meaning), arm.grip))
    return drives
