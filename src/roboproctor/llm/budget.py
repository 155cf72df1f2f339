"""A limit on dollars that holds while many calls are in flight. Both halves spend through it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from roboproctor.llm.errors import FatalModelError

POLL = 0.02
"""Seconds between a waiting call's tries. Callers on several event loops cannot share an event."""


class BudgetExhausted(FatalModelError):
    """A budget has no room for another call, and none is in flight."""


class Budget:
    """Reserves money for each call in flight, and makes further calls wait while too little is left.

    A call is expected to cost as much as the most expensive one so far. Threads may share a budget.

    Args:
        limit: In US dollars.
        earlier: What each call that was already made has cost.
        strict: If True, a call starts only if it is expected to fit, and the first goes alone, since nothing
            is known before it. If False, a call starts while anything is left after the reservations, so the
            last one may pass the limit.
    """

    def __init__(self, limit: float, earlier: Sequence[float] = (), *, strict: bool = True) -> None:
        self.limit, self.spent, self._strict = limit, sum(earlier), strict
        self._highest_cost = max(earlier, default=None)
        self._estimates: list[float] = []
        self._lock = threading.Lock()

    @asynccontextmanager
    async def reserve(self, estimate: float) -> AsyncIterator[None]:
        """Wait until a call may start, and keep its reservation until the block ends. `charge` it inside.

        Args:
            estimate: The call's likely cost, which is used only until a real cost is known.

        Raises:
            BudgetExhausted: If waiting would not help.
        """
        while not self.try_reserve(estimate):
            await asyncio.sleep(POLL)
        try:
            yield
        finally:
            self.release(estimate)

    def charge(self, cost: float) -> None:
        """Count what a call has cost."""
        with self._lock:
            self.spent += cost
            self._highest_cost = max(self._highest_cost or 0.0, cost)

    def catch_up(self, spent: float) -> None:
        """Take in the total that has been `spent`, where other machines spend from the same limit."""
        with self._lock:
            self.spent = max(self.spent, spent)

    def release(self, estimate: float) -> None:
        """End a reservation that `try_reserve` made."""
        with self._lock:
            self._estimates.remove(estimate)

    def try_reserve(self, estimate: float) -> bool:
        """Reserve as `reserve` does, but return False where that would wait."""
        with self._lock:
            known, in_flight = self._highest_cost, len(self._estimates)
            committed = self.spent + (sum(self._estimates) if known is None else in_flight * known)
            if not self._strict:
                fits = committed < self.limit
            elif known is None:
                fits = not in_flight and committed + estimate <= self.limit
            else:
                fits = committed + known <= self.limit
            if fits:
                self._estimates.append(estimate)
            elif not in_flight:
                raise BudgetExhausted(
                    f"the budget of ${self.limit:g} is used up (${self.spent:.4g} spent). Raise --budget"
                )
            return fits
