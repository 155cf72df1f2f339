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
from roboproctor.suites.ogbench.define import BUTTONS, press, task

STAGES = [
    Stage(
        "press",
        "Some lamp has changed its colour.",
        Measured(
            lambda world: [at_least("lamps changed", (world.white() != world.first_white).sum(), 1, "")]
        ),
        kind="event",
        category="mechanism",
    ),
    Stage(
        "solve",
        "Every lamp is white.",
        Measured(lambda world: [at_most("red lamps", (~world.white()).sum(), 0, "")]),
        category="mechanism",
    ),
]


def flips(rows: int, columns: int) -> Floats:
    """(buttons, lamps), both row by row: 1 where the one flips the other."""
    cells = np.array(list(product(range(rows), range(columns))))
    return np.asarray(np.abs(cells[:, None] - cells).sum(axis=2) <= 1, float)


def draw(rows: int, columns: int, generator: np.random.Generator) -> dict[str, Any]:
    """Pressing buttons of the solved grid makes one that can be solved."""
    effects, red = flips(rows, columns), np.zeros(rows * columns)
    while not red.any():
        red = effects[generator.choice(len(red), len(red) // 2, replace=False)].sum(axis=0) % 2
    places = product(
        0.425 + 0.1 * (np.arange(rows) - (rows - 1) / 2), 0.1 * (np.arange(columns) - (columns - 1) / 2)
    )
    notes = f"{BUTTONS} They are 10 cm apart, in {rows} rows of {columns} around (0.425, 0)."
    return {"notes": notes, "buttons": tuple(places), "white": red == 0, "flips": effects}


def presses(red: Floats, rows: int, columns: int) -> list[int]:
    """The fewest that solve it. The first row decides the rest, since only the next row can mend one."""
    effects, solutions = flips(rows, columns), []
    for first in product((0, 1), repeat=columns):
        chosen = np.concatenate([first, np.zeros(len(red) - columns)])
        for below in range(columns, len(red)):
            chosen[below] = (red + chosen @ effects)[below - columns] % 2
        if not ((red + chosen @ effects) % 2).any():
            solutions.append(np.flatnonzero(chosen).tolist())
    return min(solutions, key=len)


def solve(rows: int, columns: int, robot: Robot) -> None:
    arm = Handler(robot, height=0.16, speed=0.4)
    red = np.array([arm.body(f"lamp{index}")[1][0] < 0.5 for index in range(rows * columns)], float)
    for index in presses(red, rows, columns):
        press(arm, index)


def puzzle(level: int, rows: int, columns: int) -> Task:
    return task(
        f"puzzle-{rows}x{columns}",
        "Turn every lamp white. Pressing a button flips its own lamp between red and white, and those of the "
        "buttons next to it along x and y.",
        STAGES,
        partial(solve, rows, columns),
        partial(draw, rows, columns),
        family="ogbench/puzzle",
        level=level,
    )


TASKS = [puzzle(1, 3, 3), puzzle(2, 4, 4), puzzle(3, 4, 6)]
