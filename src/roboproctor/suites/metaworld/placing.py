"""Tasks in which an object is picked up and put somewhere."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Reading, at_most, over, under
from roboproctor.sim.stages import LET_GO, cm, grasp, lift, shifted
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.metaworld import fitting
from roboproctor.suites.metaworld.arm import SawyerMover, up
from roboproctor.suites.metaworld.common import SceneEdit, disc_on_table, make_task, mark_hole
from roboproctor.suites.metaworld.stages import (
    HOLE,
    in_hole,
    near_disc,
    on_disc,
    on_table,
    placed_stage,
    with_conditions,
)
from roboproctor.suites.metaworld.trackers import distance_since_carried

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

RADIUS = 0.05
HALF_HEIGHT = 0.02  # Of the cylinders and the blocks.
ON_SURFACE = 0.035
PLATFORM_TOP, SHELF_TOP = 0.054, 0.25
BIN_INSIDE, BIN_RIM = 0.09, 0.06
MAX_TILT = 10
MAX_SHOVE = 0.08
SINCE_CARRIED = distance_since_carried("obj")


def on_raised_disc(noun: str, surface: str) -> Stage:
    """Return the stage in which the object is left on a goal disc that lies on a platform or a shelf."""

    def there(world: "SawyerWorld") -> Iterator[Reading]:
        yield near_disc(world, noun, RADIUS)
        height = f"the {noun}'s height above the disc", world.position("obj")[2] - world.goal[2]
        yield over(*height, 0)
        yield at_most(*height, ON_SURFACE)

    condition = (
        f"The {noun} is on the {surface}, with its centre within {cm(RADIUS)} of the green disc's centre "
        f"horizontally and at most {cm(ON_SURFACE)} above it, {LET_GO}."
    )
    return placed_stage("place", condition, there, noun)


def _in_bin(world: "SawyerWorld") -> Iterator[Reading]:
    offset = np.abs(world.position("obj") - world.position("bin_goal"))[:2].max()
    yield under("the cube's offset from the blue bin's centre, along x or y", offset, BIN_INSIDE)
    yield under("the cube's height", world.position("obj")[2], BIN_RIM)


def _mug_on_disc(world: "SawyerWorld") -> Iterator[Reading]:
    yield near_disc(world, "mug", RADIUS)
    yield at_most("the mug's tilt", world.tilt("obj"), math.radians(MAX_TILT), "rad")
    yield on_table(world, "mug")


IN_BIN = placed_stage(
    "place", f"The cube is inside the blue bin, with its centre below the rim, {LET_GO}.", _in_bin, "cube"
)
MUG_PLACED = placed_stage(
    "place",
    f"The mug stands on the table, within {MAX_TILT} degrees of upright, with the centre of its base within "
    f"{cm(RADIUS)} of the green disc's centre, {LET_GO}.",
    _mug_on_disc,
    "mug",
)


def mark_platform(world: "SawyerWorld") -> None:
    """Show the goal as a disc on the platform."""
    world.mark(world.goal * (1, 1, 0) + up(PLATFORM_TOP), RADIUS, flat=True)


def mark_shelf(world: "SawyerWorld") -> None:
    """Show the goal as a disc near the board's front edge, in view and in reach."""
    world.mark(world.position("shelf") + np.array([0, -0.05, SHELF_TOP]), RADIUS, flat=True)


def free_cube(world: "SawyerWorld") -> None:
    """Move the cube clear of the bin's walls. Upstream starts some cubes inside one."""
    centre, margin = world.position("bin_start"), BIN_INSIDE - HALF_HEIGHT
    world.put("obj", np.clip(world.position("obj"), centre - margin, centre + margin))


def pick_and_place(arm: SawyerMover, height: float = 0.1) -> None:
    """Carry the object to the goal, `height` metres above the higher of the two."""
    arm.transfer("obj", arm.body("obj") - up(0.01), arm.goal() + up(HALF_HEIGHT), height)


def change_bins(arm: SawyerMover) -> None:
    """Carry the cube from the red bin to the blue one."""
    hold, centre = arm.body("obj"), arm.body("bin_start")
    hold[1] = np.clip(hold[1], centre[1] - 0.033, centre[1] + 0.033)  # Keeps the open fingers off the walls.
    arm.transfer("obj", hold, arm.body("bin_goal") + up(0.035))


def shelve(arm: SawyerMover) -> None:
    """Raise the block, bring it into the shelf unit from the front, and set it down."""
    above = arm.goal() + up(0.06)
    arm.pick(arm.body("obj") - up(0.01))
    arm.shift(up(above[2]))
    arm.carry("obj", above - (0, 0.15, 0))
    arm.steer("obj", above)
    arm.carry("obj", arm.goal() + up(HALF_HEIGHT))
    arm.release(0.05)


def move_mug(arm: SawyerMover) -> None:
    """Grip the mug, and carry it to the goal just above the table."""
    # The hand stays low and comes from the robot's side, to pass under the machine's button.
    mug = arm.body("obj")
    arm.move(mug + np.array([0, -0.1, 0.085]))
    arm.pick(mug + np.array([0, -0.01, 0.03]), clearance=0.055)
    arm.shift(up(0.01))
    arm.steer("obj", arm.goal() + np.array([0, -0.01, 0.008]))
    arm.shift(up(-0.008))
    arm.release(0.055)


def carry_task(
    name: str,
    instruction: str,
    noun: str,
    placed: Stage,
    solve: Callable[[SawyerMover], None],
    edit_scene: SceneEdit,
) -> Task:
    """Build a task in which an object must be carried to its place, not lifted and then shoved or thrown."""
    carried = with_conditions(
        placed,
        f"It was carried there: it is within {cm(MAX_SHOVE)}, horizontally, of where two fingers last held "
        "it clear of everything else.",
        lambda world: at_most(
            f"the {noun}'s distance from where it was last carried", SINCE_CARRIED.read(world), MAX_SHOVE
        ),
    )
    stages = [grasp(noun), lift(noun), carried]
    return make_task(
        name, instruction, stages, solve, edit_scene, family="pick-place", version=2, trackers=[SINCE_CARRIED]
    )


TASKS = [
    carry_task(
        "pick-place",
        "Pick up the red cylinder, put it down on the green disc and let go.",
        "cylinder",
        on_disc("cylinder", RADIUS),
        pick_and_place,
        disc_on_table(RADIUS),
    ),
    carry_task(
        "pick-place-wall",
        "Pick up the red cylinder, put it down on the green disc behind the brown wall and let go.",
        "cylinder",
        on_disc("cylinder", RADIUS),
        lambda arm: pick_and_place(arm, height=0.16),
        disc_on_table(RADIUS),
    ),
    carry_task(
        "pick-out-of-hole",
        f"A platform {cm(PLATFORM_TOP)} high covers the table, except for a square pit. Pick the red "
        "cylinder out of the pit, put it down on the green disc on the platform and let go.",
        "cylinder",
        on_raised_disc("cylinder", "platform"),
        pick_and_place,
        mark_platform,
    ),
    carry_task(
        "bin-picking",
        "Pick the green cube out of the red bin, put it in the blue bin and let go.",
        "cube",
        IN_BIN,
        change_bins,
        free_cube,
    ),
    carry_task(
        "shelf-place",
        "Pick up the blue block, put it down on the green disc in the wooden shelf unit and let go. The disc "
        f"is on the board at z = {SHELF_TOP:g}, and the unit is open toward the robot (-y).",
        "block",
        on_raised_disc("block", "board"),
        shelve,
        mark_shelf,
    ),
    carry_task(
        "hand-insert",
        f"{HOLE} Pick up the brown block, put it in the hole and let go.",
        "block",
        in_hole("place"),
        pick_and_place,
        mark_hole,
    ),
    make_task(
        "coffee-push",
        "Slide or carry the white mug to the green disc in front of the dark red coffee machine. Leave it "
        "standing there and let go.",
        [shifted("mug"), MUG_PLACED],
        move_mug,
        disc_on_table(RADIUS),
        family="mug",
    ),
    make_task(
        "coffee-pull",
        "Slide or carry the white mug away from the dark red coffee machine, to the green disc. Leave it "
        "standing there and let go.",
        [shifted("mug"), MUG_PLACED],
        move_mug,
        disc_on_table(RADIUS),
        family="mug",
    ),
    *fitting.TASKS,
]
