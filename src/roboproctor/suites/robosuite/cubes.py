"""Lift a cube, and stack one on another."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, holds
from roboproctor.sim.stages import LET_GO, grasp, lift, released
from roboproctor.sim.task import Stage
from roboproctor.suites.robosuite.common import HOLD_SECONDS, TABLE, make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

LIFT_HEIGHT = 0.1
LIFT = RobosuiteScene("Lift", (("cube", "cube"),), TABLE, view_scale=0.8, area=((-0.12, 0.08), (-0.15, 0.15)))
STACK = RobosuiteScene("Stack", (("cubeA", "red"), ("cubeB", "green")), TABLE, view_scale=0.8)

HELD_UP = replace(lift("cube", "cube", LIFT_HEIGHT, "hold-up"), kind="state", dwell=HOLD_SECONDS)


@Measured
def stacked(world: "MujocoWorld") -> Iterator[Reading]:
    """Check that the red cube rests on the green one, and that the robot touches neither."""
    yield holds("the red cube touches the green one", world.in_contact("red", "green"))
    yield holds("the red cube is off the table", not world.in_contact("red", "table"))
    yield holds("the green cube is on the table", world.in_contact("green", "table"))
    yield from released(world, "red", "red cube")
    yield holds("the robot does not touch the green cube", not world.touches("green"))


STACKED = Stage(
    "stack",
    f"The red cube touches the green one and not the table, and is {LET_GO}. The green cube is on the table, "
    "and the robot does not touch it either.",
    stacked,
    category="relation",
    precise=True,
    target="red",
    while_settling=True,
)


def pick_cube(robot: Robot, cube: str, beside: str | None = None) -> Handler:
    """Pick up a cube, keeping the fingers clear of the cube `beside` it, and return the arm."""
    arm = Handler(robot, height=1.0)
    if arm.mobile:
        arm.drive(-0.6, 0, 0)
    position, quaternion = arm.body(cube)
    heading, period = rotations.heading(quaternion), math.pi / 2
    if beside:  # The fingers open across the line to the other cube.
        x, y, _ = arm.body(beside)[0] - position
        heading, period = nearest(heading, math.atan2(y, x) + math.pi / 2, period), math.pi
    arm.pick(position, heading, period)
    return arm


def hold_up(robot: Robot) -> None:
    """Pick up the cube, and hold it still."""
    pick_cube(robot, "cube").wait(HOLD_SECONDS)


def stack(robot: Robot) -> None:
    """Put the red cube on the green one."""
    arm = pick_cube(robot, "red", beside="green")
    arm.place("red", arm.body("green")[0] + (0, 0, 0.047))


TASKS = [
    *make_tasks(
        "lift",
        ["panda", "iiwa", "omron"],
        LIFT,
        "Pick up the red cube, about 4 cm a side, and keep holding it above the table.",
        [grasp("cube", "cube"), HELD_UP],
        hold_up,
        version=2,
        v1_scene=replace(LIFT, area=None),
    ),
    *make_tasks(
        "stack",
        ["sawyer", "kinova", "omron"],
        STACK,
        "Put the red cube, 4 cm a side, on top of the green one, 5 cm a side, and let go.",
        [grasp("red cube", "red"), lift("red cube", "red"), STACKED],
        stack,
    ),
]
