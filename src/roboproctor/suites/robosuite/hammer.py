"""One arm hands a hammer to the other."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import nearest
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage
from roboproctor.suites.robosuite.common import HOLD_SECONDS, make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene
from roboproctor.suites.robosuite.two_armed import SIDES, from_above, grip

if TYPE_CHECKING:
    from roboproctor.suites.robosuite.world import HandoverWorld

TABLE_TOP, MIN_HEIGHT = 0.8, 0.1
SCENE = RobosuiteScene(
    "TwoArmHandover",
    (("hammer", "hammer"),),
    "A narrow table, with its top at z = 0.8, is centred on (0, -0.45), in front of the right arm.",
    view_centre=(-0.1, -0.1, 0.85),
    view_scale=1.6,
    arms=2,
    nuserdata=1,
)


def aloft(world: "HandoverWorld", *sides: str) -> Iterator[Reading]:
    """Measure whether the grippers on `sides` all hold the hammer, well above the table."""
    for side in sides:
        yield holds(f"both fingers of the {side} gripper touch the hammer", world.held_by(side, "hammer"))
    yield at_least("the hammer's height above the table", world.position("hammer")[2] - TABLE_TOP, MIN_HEIGHT)
    yield holds("the hammer does not touch the table", not world.grounded())


@Measured
def handed_over(world: "HandoverWorld") -> Iterator[Reading]:
    """Check that the left arm alone holds the hammer, which has stayed in the air since both did."""
    yield from aloft(world, "left")
    yield holds("the right arm does not touch the hammer", not world.in_contact("robot0_base", "hammer"))
    yield holds("the hammer has stayed in the air since both held it", world.airborne_since_shared())


STAGES = [
    Stage(
        "lift",
        "Both fingers of the right gripper touch the hammer, which is in the air: it does not touch the "
        f"table, and its handle's middle is at least {cm(MIN_HEIGHT)} above the table's top.",
        Measured(lambda world: aloft(world, "right")),
        kind="event",
        category="relation",
        precise=True,
        target="hammer",
    ),
    Stage(
        "share",
        "Both fingers of each gripper touch it at once, in the air.",
        Measured(lambda world: aloft(world, *SIDES)),
        kind="event",
        category="relation",
        precise=True,
        target="hammer",
    ),
    Stage(
        "hand-over",
        "Both fingers of the left gripper touch it, in the air, and no part of the right arm does. It has "
        "touched neither the table nor the floor since both grippers last held it.",
        handed_over,
        category="relation",
        target="hammer",
        dwell=HOLD_SECONDS,
    ),
]


def pass_hammer(robot: Robot) -> None:
    """Grip the hammer's neck with the right arm, and hold the handle out level for the left to take."""
    arms = Mover(robot)
    middle, quaternion = arms.body("hammer")
    head = rotations.as_matrix(quaternion)[:, 2]
    heading = math.atan2(head[1], head[0])
    neck = middle + 0.04 * head
    for above in (0.12, 0):
        arms.move(neck + (0, 0, above), from_above(arms, "right", heading + math.pi / 2), chain="right")
    grip(arms, 0, "right")
    arms.shift((0, 0, 0.2), "right")
    turn = rotations.from_rotvec((0, 0, nearest(-math.pi / 2 - heading, 0, math.tau)))
    # The wrist lags on a long turn, and must have finished before the left hand takes aim.
    arms.move((-0.2, -0.06, 1.0), rotations.compose(turn, arms.tip("right")[1]), chain="right", rest=1.5)
    middle, quaternion = arms.body("hammer")
    end = middle - 0.05 * rotations.as_matrix(quaternion)[:, 2]
    leaning = rotations.compose(rotations.from_rotvec((-0.9, 0, 0)), from_above(arms, "left", 0))
    for back in (0.1, 0):
        arms.move(end - back * rotations.as_matrix(leaning)[:, 2], leaning, chain="left")
    grip(arms, 0, "left")
    grip(arms, 1, "right")
    arms.shift((0, -0.03, 0.1), "right")
    arms.wait(HOLD_SECONDS)


TASKS = make_tasks(
    "pass-hammer",
    ["panda", "sawyer"],
    SCENE,
    "Pick up the hammer with the right arm, and hand it to the left in the air. End with the left arm alone "
    "holding it.",
    STAGES,
    pass_hammer,
    version=2,
    v1_scene=replace(SCENE, nuserdata=0),
)
