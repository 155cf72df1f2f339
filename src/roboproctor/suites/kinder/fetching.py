"""Drive to things, and carry them to a mark, a shelf or a bin."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, at_most, holds
from roboproctor.sim.stages import LET_GO, one_by_one
from roboproctor.sim.task import Stage
from roboproctor.suites.kinder.common import (
    IN_BOX,
    MAX_BIN_TILT,
    delivered,
    delivery_stages,
    drive_up_to,
    fetch_cube,
    forward_tip,
    in_bin,
    make_task,
)

if TYPE_CHECKING:
    from roboproctor.suites.kinder.world import KinderWorld

BINS = {"cube1": "bin_red", "cube2": "bin_green", "cube3": "bin_blue", "cube4": "bin_yellow"}
SORTED = f"{LET_GO}, inside the bin of its own colour, which stands within {MAX_BIN_TILT} degrees of upright"
CUPBOARD_SHIFTS = {"cupboard_1": ((-0.15, 0.15), (-0.45, 0.45))}
"""How far a seed may move the cupboard along x and y, in metres. Upstream's always stands in one place."""


@Measured
def carried(world: "KinderWorld") -> Iterator[Reading]:
    """Check that the cube is in the gripper, in or above its goal box."""
    yield holds("two fingers touch the cube", world.grips("cube1"))
    yield at_most(
        "the cube's distance outside the box, seen from above",
        world.distance_outside_goal("cube1")[:2].max(),
        0,
    )


CARRIED = Stage(
    "carry",
    "The cube is between the fingers, with its centre in the box or above it.",
    carried,
    kind="event",
    category="relation",
    target="cube1",
)


def pick_place(robot: Robot) -> None:
    """Fetch the cube, and put it down in the box on the floor."""
    arm = Handler(robot, height=0.25)
    fetch_cube(arm, "cube1")
    goal = arm.marker("cube1_goal")
    drive_up_to(arm, goal)
    arm.place("cube1", (*goal[:2], 0.023))


def shelve(count: int, robot: Robot) -> None:
    """Fetch each of `count` cubes, and put them side by side on the marked shelf."""
    arm = Handler(robot, height=0.25)
    for index in range(count):
        cube = f"cube{index + 1}"
        fetch_cube(arm, cube)
        goal = arm.marker(f"{cube}_goal") + (-0.07, 0.12 * (index - (count - 1) / 2), 0.02)
        drive_up_to(arm, goal, reach=1.0)
        folded = arm.tip()
        arm.move(goal - (0.25, 0, -0.02), forward_tip(0.35))
        drive_up_to(arm, goal, reach=0.75)
        arm.shift(goal - arm.body(cube)[0])
        arm.grip(0.8)
        drive_up_to(arm, goal, reach=1.0)
        arm.move(*folded)


def clearest_heading(arm: Handler, cube: str) -> float:
    """Choose the axis of a cube along which the open fingers stay furthest from the other cubes.

    Returns:
        Its heading, in radians from +x towards +y.
    """
    position, quaternion = arm.body(cube)
    others = np.array([arm.body(other)[0] - position for other in BINS if other != cube])

    def clearance(heading: float) -> float:
        finger = 0.025 * np.array([math.cos(heading), math.sin(heading), 0])
        return float(np.linalg.norm([others - finger, others + finger], axis=2).min())

    return max(rotations.heading(quaternion), rotations.heading(quaternion) + math.pi / 2, key=clearance)


def sort(robot: Robot) -> None:
    """Drop each cube into its bin, then go round again for any that missed."""
    arm = Handler(robot, height=0.58)
    arm.rise()
    arm.drive(0.64, 0, math.pi)
    for cube, bin_body in [*BINS.items()] * 2:
        position, goal = arm.body(cube)[0], arm.body(bin_body)[0]
        if math.dist(position[:2], goal[:2]) > 0.04:
            arm.pick((*position[:2], position[2] + 0.013), clearest_heading(arm, cube), opening=0.45)
            arm.over(goal, nearest(0, arm.neutral, math.pi / 2))
            arm.shift((0, 0, -0.06))
            arm.grip(0.45)


def cube_names(count: int) -> list[str]:
    """Return upstream's names for the first `count` cubes."""
    return [f"cube{index + 1}" for index in range(count)]


TASKS = [
    make_task(
        "pick-place",
        "PickPlace3D-o1",
        "Pick up the cube, 4 cm a side, and put it down in the green box on the floor.",
        delivery_stages("cube", "cube1", CARRIED),
        pick_place,
        view_centre=(0.5, 0.15),
    ),
    make_task(
        "shelve",
        "Shelf3D-o1",
        "Pick up the cube, 4 cm a side, and put it on the cupboard's shelf that is marked green.",
        delivery_stages("cube", "cube1"),
        partial(shelve, 1),
        shifts=CUPBOARD_SHIFTS,
        family="kinder/shelve",
        level=1,
    ),
    make_task(
        "shelve-two",
        "Shelf3D-o2",
        "Pick up both cubes, 4 cm a side, and put them on the cupboard's shelf that is marked green.",
        one_by_one(
            "place", "cubes", IN_BOX, [delivered(cube, "cube") for cube in cube_names(2)], while_settling=True
        ),
        partial(shelve, 2),
        view_centre=(0.3, 0),
        view_width=3.2,
        shifts=CUPBOARD_SHIFTS,
        family="kinder/shelve",
        level=2,
    ),
    make_task(
        "sort",
        "SortClutteredBlocks3D-o4-sort_the_cluttered_blocks_into_bins",
        "Four cubes, 2 cm a side, lie close together on a table whose top is at z = 0.4. Put each in the "
        "bin of its own colour. The bins are 10 cm a side, and can be knocked over, but must end upright.",
        one_by_one(
            "sort",
            "cubes",
            SORTED,
            [
                in_bin(cube, f"{bin_body.removeprefix('bin_')} cube", bin_body, 0.1, 0.1)
                for cube, bin_body in BINS.items()
            ],
            while_settling=True,
        ),
        sort,
        view_centre=(0.25, 0),
        view_width=1.7,
    ),
]
