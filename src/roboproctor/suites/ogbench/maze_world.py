"""OGBench's ant and humanoid in mazes. The maps are parsed from upstream's source, which is never run."""

import ast
import math
from functools import cache
from importlib import metadata
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, add_marker, set_pose, upstream_spec
from roboproctor.sim.mujoco.state import describe
from roboproctor.sim.mujoco.world import IMU, MujocoWorld
from roboproctor.sim.world import Column, Floats

CELL, WALL_HEIGHT, GOAL_RADIUS = 4.0, 1.0, 0.5
MAPS = ("arena", "medium", "large")
"""The mazes that we use, in the order in which upstream's source defines them."""
CONTROL_HZ = {"ant": 10, "humanoid": 40}
Cell = tuple[int, int]


@cache
def wall_grid(maze: str) -> NDArray[np.bool_]:
    """Return a maze's map, which is True at [i, j] for a wall centred on (i, j) * `CELL`."""
    source = metadata.distribution("ogbench").locate_file("ogbench/locomaze/maze.py").read_text()
    assigned = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign)]
    maps = sorted(
        (node for node in assigned if ast.unparse(node.targets[0]) == "maze_map"), key=lambda n: n.lineno
    )
    return np.array(ast.literal_eval(maps[MAPS.index(maze)].value), bool).T


def cell_distances(goal: Cell, blocked: NDArray[np.bool_]) -> dict[Cell, int]:
    """Return, for each cell from which `goal` can be reached, the number of cells on the shortest way."""
    steps, frontier = {goal: 0}, [goal]
    for i, j in frontier:
        for cell in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
            if not blocked[cell] and cell not in steps:
                steps[cell] = steps[i, j] + 1
                frontier.append(cell)
    return steps


@cache
def compile_model(walker: str, maze: str, ball: bool) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile a walker in a maze, with a goal disc and perhaps a ball. Seeds share the result.

    Returns:
        The model, and what each of its cameras shows.
    """
    spec = upstream_spec("ogbench", f"ogbench/locomaze/assets/{walker}.xml")
    for i, j in np.argwhere(wall_grid(maze)):
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=(i * CELL, j * CELL, WALL_HEIGHT / 2),
            size=(CELL / 2, CELL / 2, WALL_HEIGHT / 2),
            rgba=(0.4, 0.4, 0.43, 1),
            contype=1,
            conaffinity=1,
        )
    add_marker(spec, "goal", "cylinder", (GOAL_RADIUS, 0.02))
    if ball:
        body = spec.worldbody.add_body(name="ball")
        body.add_freejoint()
        body.add_geom(size=(0.25, 0, 0), material="ball", priority=1, conaffinity=1, condim=6)
    x, y = (np.array(wall_grid(maze).shape) - 1) * CELL / 2
    spec.stat.extent, spec.visual.map.znear, spec.visual.map.zfar = 10, 0.02, 20
    cameras = {
        "follow": Camera(
            "Goes along with the robot without turning, above it on the -y side: +x is right.",
            position=(0, -3.5, 5),
            target=(0, 0.5, 0),
            fovy=60,
            body="torso",
            follows=True,
        ),
        "map": Camera(
            "Fixed, looking straight down at the whole maze: +x is right and +y is up.",
            position=(x, y, 2.45 * max(x, y)),
            target=(x, y, 0),
            up=(0, 1, 0),
        ),
    }
    camera_notes = add_cameras(spec, cameras)
    return spec.compile(), camera_notes


class MazeWorld(MujocoWorld):
    """An ant or a humanoid in a maze, driven by joint torques.

    Args:
        walker: "ant" or "humanoid".
        maze: One of `MAPS`.
        distance: How many cells the start is from the goal, along the shortest way.
        ball: Whether there is a ball, which starts one cell along that way.
        seed: Decides the start and the goal.

    Attributes:
        steps: For each open cell, its distance from the goal's, in cells.
    """

    hold_notes = "It is all zeros, so the robot goes limp, and coasts or falls."

    def __init__(self, walker: str, maze: str, distance: int, ball: bool, seed: int) -> None:
        model, cameras = compile_model(walker, maze, ball)
        data = mujoco.MjData(model)
        self._walls = wall_grid(maze)
        generator = np.random.default_rng(seed)
        starts: list[Cell] = []
        while not starts:
            i, j = generator.choice(np.argwhere(~wall_grid(maze))).tolist()
            self.steps = cell_distances((i, j), wall_grid(maze))
            starts = [cell for cell, steps in self.steps.items() if steps == distance]
        start = starts[generator.integers(len(starts))]

        def near(cell: Cell, height: float) -> Floats:
            return np.array([*(np.multiply(cell, CELL) + generator.uniform(-0.8, 0.8, 2)), height])

        set_pose(data, "goal", near((i, j), 0))
        set_pose(
            data,
            "torso",
            near(start, data.qpos[2]),
            rotations.from_rotvec((0, 0, generator.uniform(0, math.tau))),
        )
        if ball:
            set_pose(data, "ball", near(self.next_cell(start), 0.25))
        joints = [model.joint(joint) for joint in model.actuator_trnid[:, 0]]
        for joint in joints:
            data.qpos[joint.qposadr] = np.clip(0, *joint.range)
        columns = [
            Column(joint.name, "effort", -1.0, 1.0, f"Torque that raises `{joint.name}`; 1 is {gear:g} N m.")
            for joint, gear in zip(joints, model.actuator_gear[:, 0], strict=True)
        ]
        super().__init__(
            model,
            data,
            robot="torso",
            control_hz=CONTROL_HZ[walker],
            columns=columns,
            cameras=cameras,
            notes=f"The {walker} is driven by joint torques, and with none it goes limp. In "
            f"the world frame +z is up, and lengths are in metres. The maze is a grid of {CELL:g} m cells, "
            "centred on whole multiples of that. The goal is the green disc.",
        )
        self.senses = {**self.senses, **IMU}

    def proprio(self) -> dict[str, Any]:
        return super().proprio() | self.imu("torso")

    def state(self) -> dict[str, Any]:
        """Describe the scene, including the torso, whose position the robot cannot sense."""
        return describe(
            self.model, self.data, [b for b in range(self.model.nbody) if not self.model.body_parentid[b]]
        )

    def cell(self, body: str = "torso") -> Cell:
        """Return the cell (i, j) that a body is in."""
        x, y, _ = self.data.body(body).xpos
        return round(x / CELL), round(y / CELL)

    def cells_left(self) -> float:
        """Return the torso's distance from the goal, in cells. It is infinite above a wall."""
        return self.steps.get(self.cell(), math.inf)

    def above_wall(self) -> bool:
        """Return whether the torso's cell is a wall, or lies outside the maze."""
        return self.cell() not in self.steps

    def put_on_a_wall(self) -> None:
        """Move the robot on to a wall, as an example of breaking the rule against that."""
        set_pose(self.data, "torso", (0, 0, WALL_HEIGHT + self.data.qpos[2]))
        self._refresh()

    def distance_to_wall_corner(self) -> float:
        """Return the horizontal distance from the torso to a point where two walls meet diagonally.

        Only the nearest corner of the torso's cell is looked at. The result is in metres, and is infinite
        unless two walls meet there corner to corner, between two open cells.
        """
        place = self.position("torso")[:2]
        i, j = np.floor(place / CELL).astype(int)
        (a, b), (c, d) = self._walls[i : i + 2, j : j + 2]
        return math.dist(place, ((i + 0.5) * CELL, (j + 0.5) * CELL)) if a == d != b == c else math.inf

    def next_cell(self, cell: Cell) -> Cell:
        """Return the cell that follows `cell` on a shortest way to the goal."""
        i, j = cell
        around = (cell, (i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1))
        return min(around, key=lambda other: self.steps.get(other, math.inf))

    def waypoint(self) -> Floats:
        """Return the point (x, y) to head for: the next cell's middle, or the goal if that is in it."""
        next_cell = self.next_cell(self.cell())
        return np.multiply(next_cell, CELL) if self.steps[next_cell] else self.position("goal")[:2]
