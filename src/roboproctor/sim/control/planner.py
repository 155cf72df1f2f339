"""A sampling planner, and search over `save` and `load`, for hands, muscles and legs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from roboproctor.sim.world import Diverged, Floats, World


@dataclass(frozen=True, kw_only=True)
class Planner:
    """Model-predictive control by the cross-entropy method. Times are in control steps.

    Each row that it gives costs `rounds * samples * horizon / commit` simulated steps.

    Attributes:
        cost: Gives the cost of the world after a step. A plan's cost is the sum over its steps.
        horizon: How many steps a plan looks ahead.
        knots: A plan is this many rows, joined by straight lines.
        samples: How many plans are tried in a round.
        rounds: How many rounds refine a plan.
        spread: The standard deviation of a sample, as a share of each column's range.
        elite: How many of the best samples are averaged into the next round's plan.
        commit: How many rows are played before it plans again.
    """

    cost: Callable[[Any], float]
    horizon: int = 8
    knots: int = 2
    samples: int = 24
    rounds: int = 1
    spread: float | Floats = 0.15
    elite: int = 4
    commit: int = 2

    def rows(self, world: World, seed: int = 0) -> Iterator[Floats]:
        """Yield action rows without end. Play each on `world` before asking for the next."""
        generator = np.random.default_rng(seed)
        low, high = np.array([(column.low, column.high) for column in world.columns]).T
        places = np.linspace(0, self.horizon - 1, self.knots)
        blend = np.column_stack([np.interp(range(self.horizon), places, one) for one in np.eye(self.knots)])
        onward = np.column_stack([np.interp(places + self.commit, places, one) for one in np.eye(self.knots)])
        best = np.tile(world.hold(), (self.knots, 1))
        while True:
            now, centre, least = world.save(), best, np.inf
            for round_ in range(self.rounds):
                noise = generator.normal(size=(self.samples, *best.shape)) * self.spread * (high - low)
                noise[0] = 0
                plans = np.clip(centre + noise * 0.7**round_, low, high)
                costs = np.array([self._try(world, now, blend @ plan) for plan in plans])
                order = np.argsort(costs, kind="stable")
                centre = plans[order[: self.elite]].mean(axis=0)
                if costs[order[0]] < least:
                    best, least = plans[order[0]], costs[order[0]]
            world.load(now)
            yield from (blend @ best)[: self.commit]
            best = onward @ best

    def _try(self, world: World, start: Floats, rows: Floats) -> float:
        world.load(start)
        total = 0.0
        try:
            for row in rows:
                world.step(row)
                total += self.cost(world)
        except Diverged:
            return np.inf
        return total


def until(
    world: World, rows: Iterator[Floats], done: Callable[[Any], bool], seconds: float
) -> Iterator[Floats]:
    """Yield from `rows` until `done` is true, and would still be after a second of holding still.

    It gives up after `seconds`.
    """
    next_test = 0
    for step, row in enumerate(islice(rows, round(seconds * world.control_hz))):
        yield row
        if step >= next_test and done(world):
            next_test, still = (
                step + round(world.control_hz / 5),
                (world.hold() for _ in range(round(world.control_hz))),
            )
            if not trial(world, still, lambda world: not done(world))[0]:
                return


def until_kept(
    world: World,
    rows: Iterator[Floats],
    done: Callable[[Any], bool],
    seconds: float,
    dwell: float,
    settle: float = 1.0,
) -> Iterator[Floats]:
    """Yield from `rows` until `done` has been true for `dwell` seconds, and would outlast settling.

    It changes to holding still as soon as that is enough, and gives up after `seconds`. `settle` is the
    task's settling time, in seconds.
    """
    run = 0
    for row in islice(rows, round(seconds * world.control_hz)):
        yield row
        run = run + 1 if done(world) else 0
        left = max(0, round(dwell * world.control_hz) + 1 - run)
        if run and _lasts(world, done, left + round(settle * world.control_hz)):
            yield from (world.hold() for _ in range(left))
            return


def _lasts(world: World, done: Callable[[Any], bool], steps: int) -> bool:
    """Return whether `done` would be true at each of `steps` steps of holding still."""
    now = world.save()
    try:
        for _ in range(steps):
            world.step(world.hold())
            if not done(world):
                return False
        return True
    except Diverged:
        return False
    finally:
        world.load(now)


def trial(world: World, rows: Iterable[Floats], miss: Callable[[Any], float]) -> tuple[float, list[Floats]]:
    """Try out action rows on `world`, and then restore it.

    Args:
        world: The world, which is left as it was.
        rows: What to play. A generator sees the world as its own rows move it.
        miss: Gives the cost of the world after the last row.

    Returns:
        The cost, which is infinite if the physics blew up, and the rows as they were played.
    """
    low, high = np.array([(column.low, column.high) for column in world.columns]).T
    now, played, missed = world.save(), [], np.inf
    with suppress(Diverged):
        for row in rows:
            played.append(np.clip(row, low, high))
            world.step(played[-1])
        missed = miss(world)
    world.load(now)
    return missed, played


def best_of(
    world: World, tries: Iterable[Iterable[Floats]], miss: Callable[[Any], float], enough: float = 0.0
) -> list[Floats]:
    """Try out several sequences of rows, and return the one with the least `miss`.

    It stops early at the first whose cost is `enough` or less. `world` is left as it was.
    """
    results = []
    for rows in tries:
        results.append(trial(world, rows, miss))
        if results[-1][0] <= enough:
            break
    return min(results, key=lambda result: result[0])[1]
