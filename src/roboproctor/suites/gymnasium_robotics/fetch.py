"""Fetch reaches, pushes, carries and strikes."""

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.in_hand import KEEP
from roboproctor.sim.readings import Measured, Reading, at_most, holds
from roboproctor.sim.stages import LET_GO, apart, cm, grasp, lift, released, shifted
from roboproctor.sim.task import Category, Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

TOLERANCE, SLIDE_TOLERANCE = 0.03, 0.05
PUSH_HEIGHT = 0.421
"""A height of the tip at which the fingers just clear the table."""
REGIONS = {
    "reach": ((1.2, 0.6, 0.425), (1.45, 0.9, 0.425), (1.27, 0.6, 0.44), (1.45, 0.9, 0.63)),
    "push": ((1.2, 0.6, 0.425), (1.4, 0.9, 0.425), (1.2, 0.6, 0.4), (1.42, 0.9, 0.4)),
    "pick-place": ((1.2, 0.6, 0.425), (1.45, 0.9, 0.425), (1.27, 0.6, 0.5), (1.42, 0.9, 0.63)),
    "slide": ((0.87, 0.55, 0.42), (0.93, 0.95, 0.42), (1.51, 0.5, 0.4), (1.57, 1.0, 0.4)),
}
"""The corners of the region where the object starts, then of that where the goal lies."""
V1_REGIONS = REGIONS | {"slide": ((0.84, 0.68, 0.42), (0.9, 0.82, 0.42), (1.4, 0.58, 0.4), (1.6, 0.92, 0.4))}
"""The regions of version 1, in which the arm can push the puck all the way to the nearer goals."""
LONGEST_SLIDE = 0.68
"""In metres. Any further, and the arm's motors are too weak to strike the puck accurately."""
TIP_START = (1.33, 0.75, 0.52)


def place_stage(noun: str, within: float, category: Category) -> Stage:
    """Return the stage in which the object rests on the table, `within` metres of the goal disc's centre."""

    @Measured
    def placed(world: "MujocoWorld") -> Iterator[Reading]:
        yield at_most(f"the {noun}'s distance from the disc", apart(world, "obj", "goal"), within)
        yield holds(f"the {noun} touches the table", world.in_contact("obj", "table"))
        yield from released(world, "obj", noun)

    return Stage(
        "place",
        f"The {noun} is on the table, within {cm(within)} of the goal's centre measured horizontally, "
        f"{LET_GO}.",
        placed,
        category=category,
        target="obj",
        while_settling=True,
    )


def near_ball(noun: str, world: "MujocoWorld", point: Floats, within: float) -> Reading:
    """Measure whether `point`, (3,) in the world frame, is `within` metres of the goal ball's centre."""
    return at_most(f"the {noun}'s distance from the ball", math.dist(point, world.position("goal")), within)


@Measured
def held_at_goal(world: "MujocoWorld") -> Iterator[Reading]:
    """Check that the gripper holds the block at the goal ball."""
    yield near_ball("block", world, world.position("obj"), TOLERANCE)
    yield holds("two fingers touch the block", world.grips("obj"))


REACHED = Stage(
    "reach",
    "The tip is within 1 cm of the ball's centre.",
    Measured(lambda world: [near_ball("tip", world, world.site("tip"), 0.01)]),
    category="pose",
    precise=True,
    dwell=KEEP,
)
HELD_AT_GOAL = Stage(
    "carry",
    f"The block is between the fingers, with its centre within {cm(TOLERANCE)} of the ball's.",
    held_at_goal,
    category="relation",
    target="obj",
    dwell=KEEP,
)


def reach(robot: Robot) -> None:
    """Move the tip to the ball, and wait there."""
    arm = Handler(robot, height=0.52)
    arm.move(arm.body("goal")[0], rest=KEEP + 0.2)


def carry(robot: Robot) -> None:
    """Pick up the block, and hold it at the ball."""
    arm = Handler(robot, height=0.52)
    arm.pick(arm.body("obj")[0], 0, math.pi / 2)
    arm.shift(arm.body("goal")[0] - arm.body("obj")[0], rest=KEEP + 0.2)


def line_up(arm: Handler, direction: Floats, back: float) -> None:
    """Come down `back` metres behind the object, with the fingers' broad side facing along `direction`."""
    behind = arm.body("obj")[0] - back * direction
    arm.over(behind, nearest(math.atan2(direction[1], direction[0]) + math.pi / 2, arm.neutral, math.pi))
    arm.move((*behind[:2], PUSH_HEIGHT))


def push(robot: Robot) -> None:
    """Push the block to the goal along one of its own axes at a time, so that it does not spin away."""
    arm = Handler(robot, height=0.5)
    for _ in range(6):
        position, quaternion = arm.body("obj")
        axes, remaining = rotations.as_matrix(quaternion), (arm.body("goal")[0] - position) * (1, 1, 0)
        if np.linalg.norm(remaining) < TOLERANCE / 2:
            break
        direction = max((*axes.T, *-axes.T), key=lambda axis: float(axis @ remaining))
        line_up(arm, direction, 0.055)
        arm.shift(direction * (direction @ remaining + 0.055 - 0.0385), speed=0.1)
    arm.rise()


def strike(robot: Robot) -> None:
    """Try a stroke, see where the puck stops, and `load` to try a better one."""
    arm = Handler(robot, height=0.5)
    start, saved, row = arm.body("obj")[0], robot.save(), arm.row
    wanted = complex(*(arm.body("goal")[0] - start)[:2])
    aim = wanted  # As complex numbers, a ratio holds both the shortfall and the angle missed.
    for _ in range(60):
        direction = np.array([aim.real, aim.imag, 0]) / abs(aim)
        line_up(arm, direction, 0.07)
        stroke = 0.36 * math.sqrt(abs(aim))
        arm.shift(stroke * direction, speed=stroke / 0.35, rest=2)
        travelled = complex(*(arm.body("obj")[0] - start)[:2])
        if abs(travelled - wanted) < 0.8 * SLIDE_TOLERANCE:
            return
        # Strokes scatter, and one that all but missed says little, so corrections are small.
        size, angle = cmath.polar(wanted / travelled) if travelled else (1, 0.1)
        aim *= cmath.rect(min(max(size, 0.5), 2), min(max(angle, -0.3), 0.3)) ** 0.3
        robot.load(saved)
        arm.row = row


def make_task(
    kind: str, instruction: str, stages: Sequence[Stage], reference: Callable[[Robot], None]
) -> Task:
    """Build one of Fetch's tasks. `kind` is a key of `REGIONS`."""

    def scene(seed: int, version: int = 2) -> World:
        from roboproctor.suites.gymnasium_robotics.fetch_world import FetchWorld  # Only a worker has MuJoCo.

        generator = np.random.default_rng(seed)
        regions, longest = (REGIONS, LONGEST_SLIDE) if version > 1 else (V1_REGIONS, math.inf)
        while True:
            start, goal = generator.uniform(*regions[kind][:2]), generator.uniform(*regions[kind][2:])
            if 0.1 < math.dist(start[:2], goal[:2]) < longest and math.dist(goal, TIP_START) > 0.1:
                return FetchWorld(kind, start, goal)

    return Task(
        id=f"gymnasium-robotics/fetch-{kind}",
        robot="Fetch",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
        version=1 if kind == "push" else 2,
        earlier_scenes={1: partial(scene, version=1)} if kind == "slide" else {},
    )


TASKS = [
    make_task("reach", "Bring the tip to the green ball, and keep it there.", [REACHED], reach),
    make_task(
        "push",
        "Push the block, 5 cm a side and 2 kg, onto the green disc.",
        [shifted("block"), place_stage("block", TOLERANCE, "relation")],
        push,
    ),
    make_task(
        "pick-place",
        "Pick up the block, 5 cm a side and 2 kg, and hold it at the green ball.",
        [grasp("block"), lift("block"), HELD_AT_GOAL],
        carry,
    ),
    make_task(
        "slide",
        "Strike the puck so that it stops on the green disc, which is out of reach. The puck is 5 cm "
        "across and 2 kg, and its coefficient of friction on the table is 0.1.",
        [shifted("puck"), place_stage("puck", SLIDE_TOLERANCE, "dynamic")],
        strike,
    ),
]
