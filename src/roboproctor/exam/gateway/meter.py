"""One attempt's tokens, dollars and outages, and the decision that it must end."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from roboproctor.exam.gateway.run_budget import Payment, RunBudget
from roboproctor.llm.budget import POLL, Budget, BudgetExhausted
from roboproctor.llm.prices import Price, Usage

OUTAGE_SHARE = 0.1
"""Of the time limit, how much a provider's faults may take before the attempt is not a fair one."""


class Halt(NamedTuple):
    """Why an attempt must end."""

    cause: str
    """"budget", after which the world is judged; or "provider" or "run_budget", which give no verdict.

    A call that comes after the attempt's end is refused with "over".
    """
    reason: str


@dataclass
class Meter:
    """Counts one attempt's model calls, and decides when a budget or a provider ends it.

    Times are on the monotonic clock, and `began` is when a call went out.

    Attributes:
        model: The model's name, for the ledger.
        price: What a call costs, if that is known.
        budget: The attempt's own limit, in US dollars.
        run_budget: The limit that all the run's attempts share.
        time_limit: The attempt's, in seconds.
    """

    model: str
    price: Price | None
    budget: float | None
    run_budget: RunBudget
    time_limit: float

    def __post_init__(self) -> None:
        self.halt: Halt | None = None
        self.calls = self.unmetered = 0
        self.last_refusal: str | None = None
        """What the provider last said of a request that it would not take."""
        self._usage: list[Usage] = []
        self._cost = self._lost_seconds = 0.0
        self._own_budget = Budget(math.inf if self.budget is None else self.budget, strict=False)
        self._admitting, self._in_flight = asyncio.Lock(), 0
        self._outage: str | None = None
        self._outage_since = 0.0

    @asynccontextmanager
    async def admit(self, estimate: Usage, is_over: Callable[[], bool]) -> AsyncIterator[Halt | None]:
        """Reserve money for one call until the block ends. Gives None if it may be made, or else why not.

        A budget ends an attempt only here, so that the last reply that was paid for is acted on.

        Args:
            estimate: The call's likely tokens.
            is_over: Whether the attempt has ended. A call that is still waiting then is dropped, and has no
                bearing on the verdict.
        """
        self.run_budget.reserve_space()
        has_limit = self.budget is not None or self.run_budget.limit is not None
        async with AsyncExitStack() as reservations:
            if has_limit and self.price:
                async with self._admitting:  # One at a time, so that no wait is counted twice.
                    await self._reserve(self.price(estimate), reservations, is_over)
            if refusal := Halt("over", "the attempt is over") if is_over() else self.halt:
                yield refusal
                return
            self._in_flight += 1
            try:
                yield None
            finally:
                self._in_flight -= 1

    async def _reserve(self, cost: float, reservations: AsyncExitStack, is_over: Callable[[], bool]) -> None:
        """Wait until both budgets have reserved `cost`, or the attempt has halted or ended."""
        due = [self._own_budget, self.run_budget.budget]
        while due and not (self.halt or is_over()):
            try:
                reserved = due[0].try_reserve(cost)
            except BudgetExhausted:
                if due[0] is self._own_budget:
                    self.halt = Halt("budget", f"the attempt's budget of ${self.budget:g} is used up")
                else:
                    self.halt = Halt("run_budget", self.run_budget.shortfall or "")
                return
            if reserved:
                reservations.callback(due.pop(0).release, cost)
            else:
                await self._wait()

    async def _wait(self) -> None:
        """Wait a moment for calls in flight to end.

        Waiting for its own calls is the agent's doing. Waiting only for other attempts' is not, so that is
        limited as an outage is.
        """
        began, for_others = time.monotonic(), not self._in_flight
        if for_others and self._lost_seconds > OUTAGE_SHARE * self.time_limit:
            reason = "the rest of the run's budget is reserved for other attempts. Raise --budget to go on"
            self.halt = Halt("run_budget", reason)
            return
        await asyncio.sleep(POLL)
        if for_others:
            self._lost_seconds += time.monotonic() - began

    def charge(self, usage: Usage | None, guess: Usage) -> float | None:
        """Count a call's tokens, and return its cost if that is known.

        Where the provider gave no `usage`, `guess` goes against the budgets and into no record.
        """
        cost = self.price(usage or guess) if self.price else None
        self._own_budget.charge(cost or 0.0)
        self.run_budget.pay(Payment(self.model, usage or guess, cost, estimated=usage is None))
        if usage is None:
            self.unmetered += 1
            return None
        self._usage.append(usage)
        self._cost += cost or 0.0
        return cost

    def answered(self, began: float) -> None:
        """Record that the model answered."""
        self.calls += 1
        self._recover(began)

    def refused(self, began: float, said: str) -> None:
        """Record that the provider works, and found fault with the request."""
        self.last_refusal = said
        self._recover(began)

    def _recover(self, began: float) -> None:
        if self._outage:
            self._lost_seconds += max(0.0, began - self._outage_since)
            self._outage = None

    def failed(self, began: float, reason: str, *, fatal: bool = False) -> None:
        """Record a fault of the provider's. Unless it is `fatal`, the agent may wait it out for a while."""
        if not self._outage:
            self._outage_since = began
        self._outage = reason
        lost = self._lost_seconds + time.monotonic() - self._outage_since
        if fatal or lost > OUTAGE_SHARE * self.time_limit:
            self.halt = self.halt or Halt("provider", reason)

    @property
    def ending(self) -> Halt | None:
        """What stopped the agent, if the model did: a halt, or a provider that was still failing."""
        return self.halt or (Halt("provider", self._outage) if self._outage else None)

    def totals(self) -> dict[str, Any]:
        """Return the record's fields for tokens, cost and calls.

        Tokens and cost leave out unmetered calls, and are None if every call was unmetered.
        """
        known = bool(self._usage) or not self.unmetered
        sums = {name: sum(getattr(used, name) for used in self._usage) for name in Usage._fields}
        return {
            **{name: total if known else None for name, total in sums.items()},
            "cost_usd": self._cost if known and self.price else None,
            "model_calls": self.calls,
            "unmetered_calls": self.unmetered,
        }
