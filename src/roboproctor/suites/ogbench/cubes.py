"""Move, swap, stack and unstack up to eight cubes."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, at_most, holds
from roboproctor.sim.stages import apart, cm, grasp, lift, one_by_one
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.ogbench.common import AT_GOAL, at_goal, make_task

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

SIDE = 0.04
COLOUR_NAMES = ("red", "blue", "orange", "green", "purple", "white", "cyan", "brown")
COUNTS = (1, 2, 3, 4, 8)
"""The number of cubes at each level."""
SPOTS = np.array([(x, y, SIDE / 2) for x in (0.31, 0.43, 0.55) for y in np.linspace(-0.3, 0.3, 6)])
"""A grid of positions at which cubes and goals can stand, (18, 3) in the world frame."""
JITTER = 0.01
NOTES = (
    "The cubes are 4 cm a side. Each one's goal is a see-through cube on a disc, both of its own colour, "
    "with which nothing collides. A goal may lie where another cube stands, or on top of another goal."
)


def sample_scene(kind: str, count: int, generator: np.random.Generator) -> dict[str, Any]:
    """Sample the starts and goals of `count` cubes. `kind` is "move", "cycle", "stack" or "unstack"."""
    spots = generator.permutation(SPOTS) + generator.uniform(-JITTER, JITTER, SPOTS.shape) * (1, 1, 0)
    starts, goals = spots[:count], spots[count : 2 * count]
    tower = np.outer(generator.permutation(count), (0, 0, SIDE))
    if kind == "cycle":
        goals = np.roll(starts, 1, axis=0)
    elif kind == "stack":
        goals = goals[0] + tower
    elif kind == "unstack":
        starts = starts[0] + tower
    return {"notes": NOTES, "starts": list(starts), "goals": list(goals)}


def next_move(cubes: Floats, goals: Floats) -> tuple[int, Floats] | None:
    """Choose the next cube to move, from the centres of the cubes and of their goals, both (n, 3).

    Returns:
        The index of a cube and where to put it: its goal, or a free spot if all are in each other's way. None
            once every cube is at its goal.
    """
    misplaced = [i for i in np.argsort(-cubes[:, 2]) if np.linalg.norm(cubes[i] - goals[i]) > 0.015]
    for i in misplaced:
        covered = np.linalg.norm(cubes - cubes[i] - (0, 0, SIDE), axis=1).min() < SIDE / 2
        taken = np.linalg.norm(np.delete(cubes, i, axis=0) - goals[i], axis=1).min(initial=1) < 0.03
        supported = (
            goals[i, 2] < SIDE or np.linalg.norm(cubes - goals[i] + (0, 0, SIDE), axis=1).min() < 0.015
        )
        if supported and not covered and not taken:
            return i, goals[i]
    if not misplaced:
        return None
    return misplaced[0], max(
        SPOTS, key=lambda spot: np.linalg.norm(np.vstack([cubes, goals]) - spot, axis=1).min()
    )


def move_cubes(count: int, robot: Robot) -> None:
    """Pick and place cubes until all are at their goals, in at most `count` + 2 moves."""
    arm = Handler(robot, height=0.12, speed=0.5)
    goals = np.array([arm.body(f"goal{index}")[0] for index in range(count)])
    for _ in range(count + 2):
        cubes = np.array([arm.body(f"cube{index}")[0] for index in range(count)])
        if not (move := next_move(cubes, goals)):
            return
        index, goal = move
        arm.height = max(cubes[:, 2].max(), goal[2]) + 0.08
        arm.pick(cubes[index], rotations.heading(arm.body(f"cube{index}")[1]), math.pi / 2, opening=0.8)
        arm.place(f"cube{index}", goal + (0, 0, 0.002), nearest(0, arm.neutral, math.pi / 2), opening=0.8)


@Measured
def carried(world: "MujocoWorld") -> Iterator[Reading]:
    """Check that the gripper holds the first cube over its goal."""
    yield holds("two fingers touch the cube", world.grips("cube0"))
    yield at_most("the cube's distance from its goal, seen from above", apart(world, "cube0", "goal0"), SIDE)


SINGLE = [
    grasp("cube", "cube0"),
    lift("cube", "cube0"),
    Stage(
        "carry",
        f"The cube is between the fingers and within {cm(SIDE)} of its goal, measured horizontally.",
        carried,
        kind="event",
        category="relation",
        target="cube0",
    ),
    Stage(
        "place",
        f"The cube is {AT_GOAL}.",
        at_goal(0),
        category="relation",
        target="cube0",
        while_settling=True,
    ),
]


def cube_task(name: str, kind: str, count: int, instruction: str) -> Task:
    """Build a task with `count` cubes. `kind` is as `sample_scene` takes it."""
    checks = [at_goal(index, f"{colour} cube") for index, colour in enumerate(COLOUR_NAMES[:count])]
    stages = one_by_one("place", "cubes", AT_GOAL, checks, precise=kind == "stack", while_settling=True)
    return make_task(
        f"cube-{name}",
        instruction,
        SINGLE if count == 1 else stages,
        partial(move_cubes, count),
        partial(sample_scene, kind, count),
        family="ogbench/cubes",
        level=COUNTS.index(count) + 1,
    )


TASKS = [
    cube_task("single", "move", 1, "Pick up the cube, and put it down at its goal."),
    cube_task("double-move", "move", 2, "Put each of the two cubes at its goal."),
    cube_task("double-swap", "cycle", 2, "Make the two cubes change places."),
    cube_task("double-stack", "stack", 2, "Stack the two cubes as their goals show."),
    cube_task("triple-unstack", "unstack", 3, "Take the tower apart, and put each cube at its goal."),
    cube_task("triple-cycle", "cycle", 3, "Put each of three cubes at its goal, where another now stands."),
    cube_task("triple-stack", "stack", 3, "Stack the three cubes as their goals show."),
    cube_task("quadruple-stack", "stack", 4, "Stack the four cubes as their goals show."),
    cube_task("octuple-move", "move", 8, "Put each of the eight cubes at its goal."),
]
