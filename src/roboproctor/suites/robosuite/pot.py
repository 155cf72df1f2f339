"""Two arms lift a pot by its handles."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, at_most
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage
from roboproctor.suites.robosuite.common import HOLD_SECONDS, TABLE, make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene
from roboproctor.suites.robosuite.two_armed import SIDES, from_above, grip

if TYPE_CHECKING:
    from roboproctor.suites.robosuite.world import RobosuiteWorld

MIN_RISE, MAX_TILT = 0.1, 15
HANDLE = np.array([0, 0.16, 0.06])
"""The middle of one of the pot's handles, in its own frame."""
HANDLE_GEOMS = ("pot_handle0", "pot_handle1")
SCENE = RobosuiteScene(
    "TwoArmLift", (("pot", "pot"),), TABLE, view_scale=1.2, arms=2, area=((-0.14, 0.04), (-0.1, 0.1))
)


@Measured
def by_the_handles(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that each gripper holds a different handle."""
    held = max(sum(map(world.grips_part, SIDES, order)) for order in (HANDLE_GEOMS, HANDLE_GEOMS[::-1]))
    yield at_least("grippers that hold a handle of their own", held, 2, "")


@Measured
def lifted(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that the pot is held by its handles, raised and level."""
    yield from by_the_handles.read(world)
    yield at_least("the pot's rise", world.moved("pot")[2], MIN_RISE)
    yield at_most("the pot's tilt", world.tilt("pot"), math.radians(MAX_TILT), "rad")


STAGES = [
    Stage(
        "grasp",
        "Both fingers of one gripper touch one handle, and both fingers of the other gripper the other.",
        by_the_handles,
        kind="event",
        category="relation",
        precise=True,
        target="pot",
    ),
    Stage(
        "lift",
        f"So held, the pot is at least {cm(MIN_RISE)} higher than it started and within {MAX_TILT} degrees "
        "of level.",
        lifted,
        category="relation",
        target="pot",
        dwell=HOLD_SECONDS,
    ),
]


def lift_pot(robot: Robot) -> None:
    """Grip both handles from above, and raise the two arms together."""
    arms = Mover(robot)
    middle, quaternion = arms.body("pot")
    handles = [middle + rotations.as_matrix(quaternion) @ (HANDLE * (1, sign, 1)) for sign in (1, -1)]
    places = dict(zip(SIDES, sorted(handles, key=lambda handle: handle[1]), strict=True))
    across = rotations.heading(quaternion) + math.pi / 2
    grip(arms, 0.8, *SIDES)
    arms.move_together({side: (arms.tip(side)[0] + (0, 0, 0.08), None) for side in SIDES})
    for above in (0.1, 0):
        arms.move_together({s: (at + (0, 0, above), from_above(arms, s, across)) for s, at in places.items()})
    grip(arms, 0, *SIDES)
    arms.move_together({side: (at + (0, 0, 0.125), None) for side, at in places.items()}, speed=0.15)
    arms.wait(HOLD_SECONDS)


TASKS = make_tasks(
    "lift-pot",
    ["panda", "ur5e", "baxter"],
    SCENE,
    "Take the pot by its two handles, one in each gripper, lift it level, and keep holding it.",
    STAGES,
    lift_pot,
    version=2,
    v1_scene=replace(SCENE, area=None),
)
