"""A run's budget, and its ledger. Each call is noted as it goes out, so one that a kill cuts off counts."""

import json
import math
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.host.storage import append_line, reserve_space
from roboproctor.llm.budget import Budget
from roboproctor.llm.in_flight import CallsInFlight
from roboproctor.llm.prices import Usage

LEDGER = "spending.jsonl"
_SPARE_BYTES = 2**18


class Payment(NamedTuple):
    """What one call cost, which is a line of the ledger once it is paid.

    Attributes:
        estimated: Whether the tokens are our guess, since the provider gave no whole count.
        call: The call's id.
        served_by: The model that the reply names.
        state: "sent" as the call goes out, and then "paid", or "free" if it was refused.
    """

    model: str
    usage: Usage
    cost_usd: float | None
    estimated: bool
    call: str
    served_by: str | None = None
    state: Literal["sent", "paid", "free"] = "paid"

    def as_line(self) -> str:
        cost = {"cost_usd": self.cost_usd, "estimated": self.estimated}
        names = {"served_by": self.served_by, "call": self.call}
        return json.dumps({"model": self.model, **self.usage.tokens(), **cost, **names})


class RunBudget:
    """All that a run has spent, and may spend. Threads share it.

    Args:
        run: The run folder. Its ledger is read on first use, by when the folder has been claimed.
        limit: In US dollars, or None for no limit.
    """

    def __init__(self, run: Path, limit: float | None) -> None:
        self.limit = limit
        self._run, self._in_flight = run, CallsInFlight(run)
        self._budget: Budget | None = None
        self._lock = threading.Lock()

    @property
    def budget(self) -> Budget:
        """What calls reserve their money from."""
        with self._lock:
            if self._budget is None:
                limit = math.inf if self.limit is None else self.limit
                self._budget = Budget(limit, self._earlier_costs(), strict=False)
            return self._budget

    @property
    def shortfall(self) -> str | None:
        """Why no more may be spent, or None if more may."""
        if self.budget.spent < self.budget.limit:
            return None
        return f"the run's budget of ${self.limit:g} is used up. Raise --budget to go on"

    def reserve_space(self) -> None:
        """Set disk space aside before a call, so that a full disk stops it and cannot hide its cost."""
        reserve_space(self._run / LEDGER, _SPARE_BYTES)

    def enter(self, payment: Payment) -> None:
        """Note a call that is going out or was free; or count a paid one, and write it in the ledger."""
        budget = self.budget  # First, so that this call is not taken for one that a kill left behind.
        if payment.state == "paid":
            budget.charge(payment.cost_usd or 0.0)
        self._record(payment)

    def _earlier_costs(self) -> list[float]:
        """Read the ledger, after adding the calls that an earlier command left in flight."""
        for call, line in _unsettled(self._run):
            if line:
                append_line(self._run / LEDGER, line)
            self._in_flight.end(call)
        return costs_in(self._run)

    def _record(self, payment: Payment) -> None:
        if payment.state == "sent":
            self._in_flight.begin(payment.call, payment.as_line())
            return
        if payment.state == "paid":
            with self._lock:
                append_line(self._run / LEDGER, payment.as_line())
        self._in_flight.end(payment.call)


def costs_in(run: Path) -> list[float]:
    """Read the cost of each call that a run has made, in US dollars. Damaged lines are skipped."""
    costs = []
    for line in (*_ledger(run), *(line for _, line in _unsettled(run) if line)):
        with suppress(*MALFORMED):
            costs.append(0.0 + (json.loads(line)["cost_usd"] or 0.0))
    return costs


def _ledger(run: Path) -> list[str]:
    return (run / LEDGER).read_text("utf-8", "replace").splitlines() if (run / LEDGER).exists() else []


def _unsettled(run: Path) -> list[tuple[str, str | None]]:
    """List the calls that were left in flight, each with its line unless the ledger has that call."""
    left = list(CallsInFlight(run).left())
    paid = _ledger(run) if left else []
    return [(call, None if any(one.endswith(f'"{call}"}}') for one in paid) else line) for call, line in left]
