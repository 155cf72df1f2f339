"""Fetch reaches, pushes, carries and strikes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.handling import Handler, nearest
from roboproctor.sim.stages import LET_GO, apart, cm, grasp, let_go, lift, shifted
from roboproctor.sim.task import Category, Stage, Task
from roboproctor.sim.world import Floats, World

CLOSE, SLID_CLOSE = 0.03, 0.05
LOW = 0.421
"""A height of the tip at which the fingers just clear the table."""
REGIONS = {
    "reach": ((1.2, 0.6, 0.425), (1.45, 0.9, 0.425), (1.27, 0.6, 0.44), (1.45, 0.9, 0.63)),
    "push": ((1.2, 0.6, 0.425), (1.4, 0.9, 0.425), (1.2, 0.6, 0.4), (1.42, 0.9, 0.4)),
    "pick-place": ((1.2, 0.6, 0.425), (1.45, 0.9, 0.425), (1.27, 0.6, 0.5), (1.42, 0.9, 0.63)),
    "slide": ((0.84, 0.68, 0.42), (0.9, 0.82, 0.42), (1.4, 0.58, 0.4), (1.6, 0.92, 0.4)),
}
"""The corners of the region where the object starts, then of that where the goal lies."""
FIRST_TIP = (1.33, 0.75, 0.52)


def at_rest_on_goal(noun: str, within: float, category: Category) -> Stage:
    return Stage(
        "place",
        f"The {noun} is on the table, within {cm(within)} of the goal's centre measured horizontally, "
        f"{LET_GO}.",
        lambda w: apart(w, "obj", "goal") <= within and w.in_contact("obj", "table") and let_go(w, "obj"),
        category=category,
        target="obj",
    )


REACHED = Stage(
    "reach",
    "The tip is within 1 cm of the ball's centre.",
    lambda world: math.dist(world.site("tip"), world.position("goal")) <= 0.01,
    category="pose",
    precise=True,
)
HELD_AT_GOAL = Stage(
    "carry",
    f"The block is between the fingers, with its centre within {cm(CLOSE)} of the ball's.",
    lambda world: world.grips("obj") and math.dist(world.position("obj"), world.position("goal")) <= CLOSE,
    category="relation",
    target="obj",
)


def reach(robot: Robot) -> None:
    arm = Handler(robot, height=0.52)
    arm.move(arm.body("goal")[0])


def carry(robot: Robot) -> None:
    arm = Handler(robot, height=0.52)
    arm.pick(arm.body("obj")[0], 0, math.pi / 2)
    arm.shift(arm.body("goal")[0] - arm.body("obj")[0])


def line_up(arm: Handler, way: Floats, back: float) -> None:
    """Come down behind the object, with the fingers' broad side facing along `way`."""
    behind = arm.body("obj")[0] - back * way
    arm.over(behind, nearest(math.atan2(way[1], way[0]) + math.pi / 2, arm.neutral, math.pi))
    arm.move((*behind[:2], LOW))


def push(robot: Robot) -> None:
    """Along one of the block's own axes at a time, so that it does not spin away."""
    arm = Handler(robot, height=0.5)
    for _ in range(6):
        position, turned = arm.body("obj")
        axes, left = rotations.as_matrix(turned), (arm.body("goal")[0] - position) * (1, 1, 0)
        if np.linalg.norm(left) < CLOSE / 2:
            break
        way = max((*axes.T, *-axes.T), key=lambda axis: float(axis @ left))
        line_up(arm, way, 0.055)
        arm.shift(way * (way @ left + 0.055 - 0.0385), speed=0.1)
    arm.rise()


def strike(robot: Robot) -> None:
    """Try a stroke, see where the puck stops, and go back to try a better one."""
    arm = Handler(robot, height=0.5)
    start, saved, row = arm.body("obj")[0], robot.save(), arm.row
    wanted = complex(*(arm.body("goal")[0] - start)[:2])
    aim = wanted  # As complex numbers, a ratio holds both the shortfall and the angle missed.
    for _ in range(25):
        way = np.array([aim.real, aim.imag, 0]) / abs(aim)
        line_up(arm, way, 0.07)
        stroke = 0.36 * math.sqrt(abs(aim))
        arm.shift(stroke * way, speed=stroke / 0.35, rest=2)
        went = complex(*(arm.body("obj")[0] - start)[:2])
        if abs(went - wanted) < 0.8 * SLID_CLOSE:
            return
        aim *= (wanted / went) ** 0.5
        robot.load(saved)
        arm.row = row


def task(kind: str, instruction: str, stages: Sequence[Stage], reference: Callable[[Robot], None]) -> Task:
    def scene(seed: int) -> World:
        from roboproctor.suites.gymnasium_robotics.fetch_world import FetchWorld  # Only a worker has MuJoCo.

        generator = np.random.default_rng(seed)
        while True:
            start, goal = generator.uniform(*REGIONS[kind][:2]), generator.uniform(*REGIONS[kind][2:])
            if math.dist(start[:2], goal[:2]) > 0.1 and math.dist(goal, FIRST_TIP) > 0.1:
                return FetchWorld(kind, start, goal)

    return Task(
        id=f"gymnasium-robotics/fetch-{kind}",
        robot="Fetch",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
    )


TASKS = [
    task("reach", "Bring the tip to the green ball, and keep it there.", [REACHED], reach),
    task(
        "push",
        "Push the block, 5 cm a side and 2 kg, onto the green disc.",
        [shifted("block"), at_rest_on_goal("block", CLOSE, "relation")],
        push,
    ),
    task(
        "pick-place",
        "Pick up the block, 5 cm a side and 2 kg, and hold it at the green ball.",
        [grasp("block"), lift("block"), HELD_AT_GOAL],
        carry,
    ),
    task(
        "slide",
        "Strike the puck so that it stops on the green disc, which is out of reach. The puck is 5 cm "
        "across and 2 kg, and its coefficient of friction on the table is 0.1.",
        [shifted("puck"), at_rest_on_goal("puck", SLID_CLOSE, "dynamic")],
        strike,
    ),
]
