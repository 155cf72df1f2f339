"""Unlatch a door and pull it open."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, holds, under
from roboproctor.sim.task import Stage
from roboproctor.suites.robosuite.common import make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene

if TYPE_CHECKING:
    from roboproctor.suites.robosuite.world import RobosuiteWorld

TURNED, STILL_TURNED = 1.0, 0.5
"""The least turn of the handle to unlatch the door, and while it is pulled, in radians."""
SHUT, AJAR, OPEN = 0.05, 0.08, 0.3
"""The door's angles that the three stages test, in radians."""
SCENE = RobosuiteScene(
    "Door",
    (("Door", "frame"), ("Door_door", "door"), ("Door_latch", "handle")),
    "The door stands on a table on the robot's right. Its lever handle is 15 cm long, and springs back. "
    "Turning it moves a latch on the far side, which otherwise catches on the post. The door opens towards "
    "its handle's side, which is roughly +y.",
    view_centre=(-0.15, -0.2, 1.0),
    view_scale=1.2,
    area=((0.05, 0.2), (-0.12, 0.0)),
    table_moves=((-0.5, -0.15), (0.4, 0.0)),
)


def handle_turned(world: "RobosuiteWorld", angle: float) -> Iterator[Reading]:
    """Measure whether the robot touches the handle, and the handle is turned `angle` radians either way."""
    yield holds("the robot touches the handle", world.touches_part("Door_handle"))
    yield at_least("the handle's turn", abs(world.joint("Door_latch_joint")), angle, "rad")


@Measured
def unlatched(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that the robot has the handle turned while the door is still shut."""
    yield from handle_turned(world, TURNED)
    yield under("the door's opening", world.joint("Door_hinge"), SHUT, "rad")


@Measured
def pulled(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that the robot has the handle turned while the door is ajar."""
    yield from handle_turned(world, STILL_TURNED)
    yield at_least("the door's opening", world.joint("Door_hinge"), AJAR, "rad")


STAGES = [
    Stage(
        "unlatch",
        f"The robot touches the handle, which is turned at least {TURNED} rad, either way, while the door is "
        f"under {SHUT} rad open.",
        unlatched,
        kind="event",
        category="mechanism",
        target="handle",
    ),
    Stage(
        "pull",
        f"The robot touches the handle, which is turned at least {STILL_TURNED} rad, and the door is at "
        f"least {AJAR} rad open.",
        pulled,
        kind="event",
        category="mechanism",
        target="handle",
    ),
    Stage(
        "open",
        f"The door is at least {OPEN} rad open. It stops at 0.4 rad.",
        Measured(lambda world: [at_least("the door's opening", world.joint("Door_hinge"), OPEN, "rad")]),
        category="mechanism",
        target="door",
    ),
]


def open_door(robot: Robot) -> None:
    """Grip the lever from the front, near its end. Swing it about its own axis, then about the door's."""
    arm = Mover(robot)
    pivot, quaternion = arm.body("handle")
    axes = rotations.as_matrix(quaternion)
    grip = pivot + axes @ (0.12, -0.095, 0)
    # The fingers point at the door and a little down, and open up and down.
    pitched = rotations.compose(quaternion, rotations.from_rotvec((-math.pi / 2 - 0.35, 0, 0)))
    rolls = [
        rotations.compose(pitched, rotations.from_rotvec((0, 0, roll)))
        for roll in (math.pi / 2, -math.pi / 2)
    ]
    before = grip - 0.1 * rotations.as_matrix(pitched)[:, 2]
    facing = min(rolls, key=lambda roll: rotations.angle_between(roll, arm.tip()[1]))
    arm.move(before + axes @ (0, -0.05, 0), facing)
    arm.move(before)
    arm.move(grip)
    arm.set({"gripper": 0}, 0.3, 0.4)
    for joint, angle in (("Door_latch_joint", 1.4), ("Door_hinge", 0.38)):
        hinge = arm.joint(joint)
        arm.swing(hinge["anchor"], np.multiply(hinge["axis"], angle))


TASKS = make_tasks(
    "door",
    ["kinova", "sawyer", "iiwa"],
    SCENE,
    "Turn the handle and pull the door open.",
    STAGES,
    open_door,
    version=2,
    v1_scene=replace(SCENE, area=None, table_moves=None),
)
