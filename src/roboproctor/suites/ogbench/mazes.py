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

CLOSE = 0.5
STEPS_A_STRIDE = 10
PINCH = 0.3
OVER_A_WALL = Rule(
    "over-a-wall",
    f"The torso's centre is above a wall, or horizontally within {PINCH} m of a point at which two walls "
    "meet corner to corner.",
    lambda world: world.above_wall() or world.distance_to_pinch() < PINCH,
    example=lambda world: world.put_on_a_wall(),
)


def within(body: str, noun: str) -> Stage:
    return Stage(
        "arrive",
        f"The {noun} is within {CLOSE} m of the goal's centre, measured horizontally.",
        Measured(
            lambda world: [at_most(f"the {noun}'s distance from the goal", apart(world, body, "goal"), CLOSE)]
        ),
        kind="event",
        category="body",
    )


def nearer(name: str, cells: int) -> Stage:
    return Stage(
        name,
        f"The torso is in a cell at most {cells} from the goal's, counted along the shortest way.",
        Measured(lambda world: [at_most("cells left", world.cells_left(), cells, "")]),
        kind="event",
        category="body",
    )


def trot(world: "MazeWorld", done: Stage) -> Iterator[Floats]:
    """Diagonal legs swing together. The ant is alike from four sides, so it never needs to turn."""
    for step in count():
        if done.check(world):
            return
        way = np.append(world.waypoint() - world.position("torso")[:2], 0) @ rotations.as_matrix(
            world.orientation("torso")
        )
        way = way[:2] / max(np.linalg.norm(way[:2]), 0.5)
        torques = {}
        for leg, (x, y) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1)), 1):
            phase = math.tau * (step / STEPS_A_STRIDE + leg % 2 / 2)
            hip = 0.5 * (x * way[1] - y * way[0]) * math.sin(phase)
            for name, target in ((f"hip_{leg}", hip), (f"ankle_{leg}", x * (0.85 - 0.3 * math.cos(phase)))):
                joint = world.data.joint(name)
                torques[name] = 1.8 * (target - joint.qpos[0]) - 0.2 * joint.qvel[0]
        yield np.array([torques[column.name] for column in world.columns])


def task(
    name: str,
    maze: str,
    route: int,
    instruction: str,
    stages: Sequence[Stage],
    reference: Rehearsal | None,
    **rest: Any,
) -> Task:
    walker = name.partition("-")[0]

    def scene(seed: int) -> World:
        from roboproctor.suites.ogbench.maze_world import MazeWorld  # Only a worker has the simulator.

        return MazeWorld(walker, maze, route, "soccer" in name, seed)

    return Task(
        id=f"ogbench/{name}",
        robot=walker.title(),
        embodiment="quadruped" if walker == "ant" else "humanoid",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
        horizon=240,
        **rest,
    )


def maze_task(walker: str, maze: str, route: int, level: int) -> Task:
    stages = [nearer("set-out", route - 1), nearer("half-way", route // 2), within("torso", "torso")]
    reference = Rehearsal(partial(trot, done=stages[-1])) if walker == "ant" else None
    instruction = f"Get to the goal, which is {route} cells away through the maze. Any gait will do."
    return task(
        f"{walker}-maze-{maze}",
        maze,
        route,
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
    task(
        "ant-soccer",
        "arena",
        2,
        "Bring the ball, 50 cm across, to the goal.",
        [shifted("ball", "ball", 0.5), within("ball", "ball")],
        None,
    ),
    maze_task("humanoid", "medium", 4, level=1),
]
