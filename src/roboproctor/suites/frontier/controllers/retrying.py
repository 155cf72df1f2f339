"""Play a task leg by leg, and go back on the private copy for another try at a leg that fails."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from roboproctor.sim.task import Stage
from roboproctor.sim.world import Diverged, Floats, World

_TRIES_IN_A_ROW = 3
"""After this many failures of one leg, the leg before it is played again too, since it left a bad start."""


@dataclass(frozen=True)
class Leg:
    """A part of a solution, which ends when a stage is met.

    Attributes:
        rows: Given a seed that is new at each try, yields rows. Each is played before the next is asked for.
        stage: What it must meet, for that stage's dwell. A state must also outlast holding still.
        seconds: After how long a try is given up.
    """

    rows: Callable[[int], Iterable[Floats]]
    stage: Stage
    seconds: float


def with_retries(
    world: World, legs: Sequence[Leg], lost: Callable[[Any], object], failures: int = 12, settle: float = 1.0
) -> list[Floats]:
    """Return rows that play the legs in order, or as many legs as it could. The world is left as it was.

    Args:
        lost: Whether a try has failed for good, as when a rule is broken.
        failures: After how many failed tries in all it gives up.
        settle: The task's settling time, in seconds.
    """
    starts, played = [world.save()], list[list[Floats]]()
    failed, tries = [0] * len(legs), 0
    while (index := len(played)) < len(legs) and failures:
        world.load(starts[index])
        rows, tries = _try(world, legs[index], tries, lost, settle), tries + 1
        if rows is not None:
            played.append(rows)
            starts.append(world.save())
            continue
        failures, failed[index] = failures - 1, failed[index] + 1
        if index and failed[index] % _TRIES_IN_A_ROW == 0:
            del played[-1], starts[-1]
    world.load(starts[0])
    return [row for rows in played for row in rows]


def _try(
    world: World, leg: Leg, seed: int, lost: Callable[[Any], object], settle: float
) -> list[Floats] | None:
    """Play one try, and return its rows if it met the stage."""
    low, high = np.array([(column.low, column.high) for column in world.columns]).T
    rows, run = [], 0
    with suppress(Diverged):
        for row in islice(leg.rows(seed), round(leg.seconds * world.control_hz)):
            rows.append(np.clip(row, low, high))
            world.step(rows[-1])
            if lost(world):
                break
            run = run + 1 if leg.stage.check(world) else 0
            if run > round(leg.stage.dwell * world.control_hz) and (
                leg.stage.kind == "event" or _outlasts_holding(world, leg.stage, lost, settle)
            ):
                return rows
    return None


def _outlasts_holding(world: World, stage: Stage, lost: Callable[[Any], object], seconds: float) -> bool:
    now = world.save()
    try:
        for _ in range(round(seconds * world.control_hz)):
            world.step(world.hold())
            if lost(world) or not stage.check(world):
                return False
        return True
    finally:
        world.load(now)
