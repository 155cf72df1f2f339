"""One attempt's tokens, dollars and outages, and the decision that it must end."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from roboproctor.exam.gateway.run_budget import Payment, RunBudget
from roboproctor.llm.prices import Price, Usage

OUTAGE_SHARE = 0.1
"""Of the time limit, how much a provider's faults may take before the attempt is not a fair one."""


class Halt(NamedTuple):
    cause: str
    """"budget", after which the world is judged; or "provider" or "run_budget", which give no verdict."""
    reason: str


@dataclass
class Meter:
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
        self._cost = self._guessed = self._lost_seconds = 0.0
        self._outage: str | None = None
        self._outage_since = 0.0

    def admit(self) -> Halt | None:
        """Before each call. A budget ends an attempt only here, so the last reply paid for is acted on."""
        self.run_budget.make_room()
        if self.budget is not None and self._cost + self._guessed >= self.budget:
            self.halt = self.halt or Halt("budget", f"the attempt's budget of ${self.budget:g} is used up")
        elif shortfall := self.run_budget.shortfall:
            self.halt = self.halt or Halt("run_budget", shortfall)
        return self.halt

    def charge(self, usage: Usage | None, guess: Usage) -> float | None:
        """Where the provider gave no counts, `guess` goes against the budgets and into no record."""
        cost = self.price(usage or guess) if self.price else None
        self.run_budget.pay(Payment(self.model, usage or guess, cost, estimated=usage is None))
        if usage is None:
            self.unmetered += 1
            self._guessed += cost or 0.0
            return None
        self._usage.append(usage)
        self._cost += cost or 0.0
        return cost

    def answered(self, began: float) -> None:
        self.calls += 1
        self._recover(began)

    def refused(self, began: float, said: str) -> None:
        """The provider is up, and found fault with the request."""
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
        """Fields of the record. They leave out `unmetered_calls`, and are None if all calls were such."""
        known = bool(self._usage) or not self.unmetered
        sums = {name: sum(getattr(used, name) for used in self._usage) for name in Usage._fields}
        return {
            **{name: total if known else None for name, total in sums.items()},
            "cost_usd": self._cost if known and self.price else None,
            "model_calls": self.calls,
            "unmetered_calls": self.unmetered,
        }
