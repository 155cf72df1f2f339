"""The reference for loaded-stack: it pushes loose bars out slowly, and searches for strikes at the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import polar
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.planner import Search
from roboproctor.suites.frontier.controllers.poking import FOLLOW_THROUGH, RUN_UP, Poker
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.tasks.loaded_stack.scene import WIDTH, StackLevel, bars

_STRIKE, _SPREAD = (RUN_UP, 0.9, 0, 0), (0.025, 0.07, 0.003, 0.0015)
"""A strike's run-up, its effort, and how far to the left of and above the bar's middle it is aimed."""
_STRIKE_STEPS, _CLEAR = 52, 0.05
_DRAGGED = 0.012
"""A bar that tips as it leaves can drag one above it. A try that moves one by this many metres is lost."""
_SEARCH = Search(samples=7, rounds=4, elite=3, enough=1)


def solve(level: StackLevel, stages: Sequence[Stage], rules: Sequence[Rule], world: Any) -> Rows:
    """Take the bars that point one way, from the top down, and then those that point the other."""
    named = [bars(world, f"{colour} loose")[0] for colour in level.choices]
    named += [bars(world, colour)[0] for colour in level.bearers]

    def rank(bar: str) -> tuple[int, float]:
        return round(world.heading(bar) - world.heading("pedestal")), -world.position(bar)[2]

    legs, struck = [], 0
    for bar in sorted(named, key=rank):
        if bar.endswith("loose"):
            rows = partial(_push_out, world, bar)
        else:
            struck += 1
            rows = partial(_strike_out, world, bar, level.shift, struck / len(level.bearers))
        legs.append(Leg(rows, stages[named.index(bar)], seconds=6))
    others = [bar for bar in bars(world) if bar not in named]

    def lost(world: Any) -> bool:
        dragged = any(np.abs(world.moved(bar)).max() > _DRAGGED for bar in others)
        return dragged or any(rule.check(world) for rule in rules)

    yield from with_retries(world, legs, lost, failures=30)
    yield from _withdraw(_poker(world))


def _poker(world: Any) -> Poker:
    chain, row = world.chains["arm"], world.hold()
    tip, pivot = chain.forward(row), world.position("pedestal")
    return Poker(
        lambda *goal: chain.inverse(*goal)[0], pivot, row, tip.position, rotations.heading(tip.quaternion)
    )


def _withdraw(poker: Poker) -> Rows:
    ahead = polar(1, poker.heading)
    if (depth := (poker.position - poker.pivot) @ ahead + WIDTH / 2 + _CLEAR) > 0:
        yield from poker.move(poker.position - depth * ahead, speed=0.35)


def _near_end(world: Any, bar: str) -> Floats:
    return np.asarray(world.position(bar) - polar(WIDTH / 2, world.heading(bar)))


def _face(world: Any, poker: Poker, bar: str, short: float) -> Rows:
    yield from _withdraw(poker)
    yield from poker.move(_near_end(world, bar) - polar(short, world.heading(bar)), world.heading(bar))


def _push_out(world: Any, bar: str, seed: int) -> Rows:
    poker = _poker(world)
    yield from _face(world, poker, bar, _CLEAR)
    speed = np.random.default_rng(seed).uniform(0.08, 0.14 + 0.05 * min(seed, 6))
    yield from poker.move(_near_end(world, bar) + polar(WIDTH, poker.heading), speed=speed)
    yield from wait(world, 0.5)


def _strike_out(world: Any, bar: str, limit: float, share: float, seed: int) -> Rows:
    """Search for a strike that keeps the pillar within `limit` metres, and leaves it within a `share`."""
    poker = _poker(world)
    yield from _face(world, poker, bar, RUN_UP)
    end, home = _near_end(world, bar), world.position("pillar") - world.moved("pillar")

    def cost(rollouts: Any) -> Floats:
        shift = np.linalg.norm((rollouts.pose("pillar")[0] - home)[..., :2], axis=-1) / limit
        stayed = rollouts.pose(bar)[0][:, -1, 2] > end[2] - 0.05
        lasting = shift[:, -8:].max(axis=1) / (0.1 + 0.8 * share)
        return np.asarray(np.maximum(shift.max(axis=1) / 0.97, lasting) + 10 * stayed)

    def rows_of(strikes: Floats) -> Floats:
        return np.array([_strike(replace(poker), end, strike) for strike in strikes])

    best, _ = _SEARCH.best(world, rows_of, cost, _STRIKE, _SPREAD, np.random.default_rng(seed))
    yield from _strike(poker, end, best)


def _strike(poker: Poker, end: Floats, strike: Floats) -> Floats:
    """Return `_STRIKE_STEPS` rows that strike the bar whose near end is at `end`."""
    run_up, effort, left, up = np.clip(strike, (0.02, 0.5, -0.006, -0.003), (0.12, 1, 0.006, 0.003))
    start = end - polar(run_up, poker.heading) + polar(left, poker.heading + np.pi / 2, up)
    rows = np.vstack([poker.move(start, speed=1), poker.strike(run_up + FOLLOW_THROUGH, effort)])
    return np.asarray(rows[np.minimum(np.arange(_STRIKE_STEPS), len(rows) - 1)])
