"""An ant and a humanoid find their way through mazes, and the ant dribbles a ball."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.readings import Measured, at_most
from roboproctor.sim.stages import apart, shifted
from roboproctor.sim.task import Rehearsal, Rule, Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.ogbench.maze_world import MazeWorld

TOLERANCE = 0.5
STEPS_PER_STRIDE = 10
CORNER_CLEARANCE = 0.3
OVER_A_WALL = Rule(
    "over-a-wall",
    f"The torso's centre is above a wall, or horizontally within {CORNER_CLEARANCE} m of a point at "
    "which two walls meet corner to corner.",
    lambda world: world.above_wall() or world.distance_to_wall_corner() < CORNER_CLEARANCE,
    example=lambda world: world.put_on_a_wall(),
)


def arrive_stage(body: str, noun: str) -> Stage:
    """Return the stage in which a body reaches the goal disc."""
    return Stage(
        "arrive",
        f"The {noun} is within {TOLERANCE} m of the goal's centre, measured horizontally.",
        Measured(
            lambda world: [
                at_most(f"the {noun}'s distance from the goal", apart(world, body, "goal"), TOLERANCE)
            ]
        ),
        kind="event",
        category="body",
    )


def progress_stage(name: str, cells: int) -> Stage:
    """Return the stage in which the torso is at most `cells` cells from the goal."""
    return Stage(
        name,
        f"The torso is in a cell at most {cells} from the goal's, counted along the shortest way.",
        Measured(lambda world: [at_most("cells left", world.cells_left(), cells, "")]),
        kind="event",
        category="body",
    )


def trot(world: "MazeWorld", done: Stage) -> Iterator[Floats]:
    """Yield joint torques that trot the ant along the shortest way, until the stage `done` is met.

    Diagonal legs swing together. The ant is the same from all four sides, so it never needs to turn.
    """
    for step in count():
        if done.check(world):
            return
        direction = np.append(world.waypoint() - world.position("torso")[:2], 0) @ rotations.as_matrix(
            world.orientation("torso")
        )
        direction = direction[:2] / max(np.linalg.norm(direction[:2]), 0.5)
        torques = {}
        for leg, (x, y) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1)), 1):
            phase = math.tau * (step / STEPS_PER_STRIDE + leg % 2 / 2)
            hip = 0.5 * (x * direction[1] - y * direction[0]) * math.sin(phase)
            for name, target in ((f"hip_{leg}", hip), (f"ankle_{leg}", x * (0.85 - 0.3 * math.cos(phase)))):
                joint = world.data.joint(name)
                torques[name] = 1.8 * (target - joint.qpos[0]) - 0.2 * joint.qvel[0]
        yield np.array([torques[column.name] for column in world.columns])


def make_task(
    name: str,
    maze: str,
    distance: int,
    instruction: str,
    stages: Sequence[Stage],
    reference: Rehearsal | None,
    **fields: Any,
) -> Task:
    """Build a task in a maze. `name` starts with the walker, and `fields` are further fields of `Task`."""
    walker = name.partition("-")[0]

    def scene(seed: int) -> World:
        from roboproctor.suites.ogbench.maze_world import MazeWorld  # Only a worker has the simulator.

        return MazeWorld(walker, maze, distance, "soccer" in name, seed)

    return Task(
        id=f"ogbench/{name}",
        robot=walker.title(),
        embodiment="quadruped" if walker == "ant" else "humanoid",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
        horizon=240,
        **fields,
    )


def maze_task(walker: str, maze: str, distance: int, level: int) -> Task:
    """Build the task of walking to a goal that is `distance` cells away."""
    stages = [
        progress_stage("set-out", distance - 1),
        progress_stage("half-way", distance // 2),
        arrive_stage("torso", "torso"),
    ]
    reference = Rehearsal(partial(trot, done=stages[-1])) if walker == "ant" else None
    instruction = f"Get to the goal, which is {distance} cells away through the maze. Any gait will do."
    return make_task(
        f"{walker}-maze-{maze}",
        maze,
        distance,
        instruction,
        stages,
        reference,
        rules=[OVER_A_WALL],
        family="ogbench/maze",
        level=level,
        version=2,
    )


TASKS = [
    maze_task("ant", "medium", 6, level=1),
    maze_task("ant", "large", 12, level=2),
    make_task(
        "ant-soccer",
        "arena",
        2,
        "Bring the ball, 50 cm across, to the goal.",
        [shifted("ball", "ball", 0.5), arrive_stage("ball", "ball")],
        None,
    ),
    maze_task("humanoid", "medium", 4, level=1),
]
