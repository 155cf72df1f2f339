"""Lights Out, on grids of up to 24 buttons."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.readings import Measured, at_least, at_most
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.ogbench.common import BUTTONS, make_task, press

STAGES = [
    Stage(
        "press",
        "Some lamp has changed its colour.",
        Measured(
            lambda world: [at_least("lamps changed", (world.white_lamps() != world.first_white).sum(), 1, "")]
        ),
        kind="event",
        category="mechanism",
    ),
    Stage(
        "solve",
        "Every lamp is white.",
        Measured(lambda world: [at_most("red lamps", (~world.white_lamps()).sum(), 0, "")]),
        category="mechanism",
    ),
]


def flips(rows: int, columns: int) -> Floats:
    """Return the matrix (buttons, lamps) that is 1 where a button flips a lamp. Both count row by row."""
    cells = np.array(list(product(range(rows), range(columns))))
    return np.asarray(np.abs(cells[:, None] - cells).sum(axis=2) <= 1, float)


def sample_scene(rows: int, columns: int, generator: np.random.Generator) -> dict[str, Any]:
    """Sample a pattern by pressing random buttons of the solved grid, so that it can always be solved."""
    effects, red = flips(rows, columns), np.zeros(rows * columns)
    while not red.any():
        red = effects[generator.choice(len(red), len(red) // 2, replace=False)].sum(axis=0) % 2
    places = product(
        0.425 + 0.1 * (np.arange(rows) - (rows - 1) / 2), 0.1 * (np.arange(columns) - (columns - 1) / 2)
    )
    notes = f"{BUTTONS} They are 10 cm apart, in {rows} rows of {columns} around (0.425, 0)."
    return {"notes": notes, "buttons": tuple(places), "white": red == 0, "flips": effects}


def fewest_presses(red: Floats, rows: int, columns: int) -> list[int]:
    """Return the indices of the fewest buttons that turn every lamp white. `red` is 1 for each red lamp.

    It tries every choice for the first row. That decides the rest, since a lamp that is still red can then be
    flipped only from the row below.
    """
    effects, solutions = flips(rows, columns), []
    for first in product((0, 1), repeat=columns):
        chosen = np.concatenate([first, np.zeros(len(red) - columns)])
        for below in range(columns, len(red)):
            chosen[below] = (red + chosen @ effects)[below - columns] % 2
        if not ((red + chosen @ effects) % 2).any():
            solutions.append(np.flatnonzero(chosen).tolist())
    return min(solutions, key=len)


def solve(rows: int, columns: int, robot: Robot) -> None:
    """Read the lamps, and press the fewest buttons that solve the puzzle."""
    arm = Handler(robot, height=0.16, speed=0.4)
    red = np.array([arm.body(f"lamp{index}")[1][0] < 0.5 for index in range(rows * columns)], float)
    for index in fewest_presses(red, rows, columns):
        press(arm, index)


def puzzle_task(level: int, rows: int, columns: int) -> Task:
    """Build the task for a grid of one size."""
    return make_task(
        f"puzzle-{rows}x{columns}",
        "Turn every lamp white. Pressing a button flips its own lamp between red and white, and those of the "
        "buttons next to it along x and y.",
        STAGES,
        partial(solve, rows, columns),
        partial(sample_scene, rows, columns),
        family="ogbench/puzzle",
        level=level,
    )


TASKS = [puzzle_task(1, 3, 3), puzzle_task(2, 4, 4), puzzle_task(3, 4, 6)]
