"""Planning by the cross-entropy method, over rollouts that MuJoCo runs in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.suites.frontier.robots.world import RealWorld, Rollouts

Cost = Callable[["Rollouts"], Floats]
"""Gives the cost of each plan in a batch, (plans,)."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """Finds the parameters of a motion, such as a jump or a throw, that cost least from the present state.

    It costs `rounds * samples` rollouts, or fewer if it finds one that is good enough.

    Attributes:
        samples: How many are tried in a round.
        rounds: How many rounds refine them.
        elite: How many of the best give the next round's mean and spread.
        enough: A cost at which it stops.
    """

    samples: int = 24
    rounds: int = 4
    elite: int = 5
    enough: float = -np.inf

    def best(
        self,
        world: "RealWorld",
        rows_of: Callable[[Floats], Floats],
        cost: Cost,
        mean: ArrayLike,
        spread: ArrayLike,
        random: np.random.Generator,
    ) -> tuple[Floats, float]:
        """Return the best parameters that were tried, and their cost. The world is left as it was.

        Args:
            rows_of: Turns a batch of parameters, (plans, ...), into rows, (plans, steps, columns).
            mean: The parameters to start from. They are tried first.
            spread: The standard deviation of each.
        """
        low, high = np.array([(column.low, column.high) for column in world.columns]).T
        centre = best = np.asarray(mean, float)
        deviation, least = np.broadcast_to(np.asarray(spread, float), centre.shape), np.inf
        for _ in range(self.rounds):
            noise = random.normal(size=(self.samples, *centre.shape))
            noise[0] = 0
            tried = centre + noise * deviation
            rollouts = world.rollouts(np.clip(rows_of(tried), low, high))
            costs = np.where(rollouts.diverged, np.inf, cost(rollouts))
            order = np.argsort(costs, kind="stable")
            if costs[order[0]] < least:
                best, least = tried[order[0]], float(costs[order[0]])
            if least <= self.enough:
                break
            elite = tried[order[: self.elite]]
            # Half of the old spread is kept, since a few samples understate it.
            centre, deviation = elite.mean(axis=0), (deviation + elite.std(axis=0)) / 2
        return best, least


@dataclass(frozen=True, kw_only=True)
class BatchPlanner:
    """Model-predictive control. Times are in control steps.

    Each row that it gives costs `search.rounds * search.samples * horizon / commit` simulated steps.

    Attributes:
        cost: Of a plan.
        horizon: How many steps a plan looks ahead.
        knots: A plan is this many rows, joined by straight lines.
        spread: The standard deviation of a knot, as a share of each column's range.
        commit: How many rows are played before it plans again.
        search: How a plan is refined.
    """

    cost: Cost
    horizon: int = 10
    knots: int = 2
    spread: float | Floats = 0.25
    commit: int = 4
    search: Search = Search(samples=16, rounds=1)

    def rows(self, world: "RealWorld", seed: int = 0) -> Iterator[Floats]:
        """Yield action rows without end. Play each on `world` before asking for the next."""
        random = np.random.default_rng(seed)
        low, high = np.array([(column.low, column.high) for column in world.columns]).T
        places = np.linspace(0, self.horizon - 1, self.knots)
        blend, onward = (interpolation(at, places) for at in (np.arange(self.horizon), places + self.commit))
        plan = np.tile(world.hold(), (self.knots, 1))

        def rows_of(knots: Floats) -> Floats:
            return np.asarray(blend @ np.clip(knots, low, high))

        while True:
            plan, _ = self.search.best(world, rows_of, self.cost, plan, self.spread * (high - low), random)
            yield from np.clip(rows_of(plan)[: self.commit], low, high)
            plan = onward @ np.clip(plan, low, high)


def interpolation(at: ArrayLike, knots: ArrayLike) -> Floats:
    """Return the matrix, (len(at), len(knots)), that joins values at the times `knots` by straight lines."""
    return np.column_stack([np.interp(at, knots, one) for one in np.eye(np.size(knots))])  # type: ignore[arg-type]
