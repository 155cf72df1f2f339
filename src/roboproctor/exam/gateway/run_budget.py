"""A run's budget, and its ledger. Each call is written down as it ends, so a killed attempt still counts."""

import json
import math
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.host.storage import append_line, reserve_space
from roboproctor.llm.budget import Budget
from roboproctor.llm.prices import Usage

LEDGER = "spending.jsonl"
_SPARE_BYTES = 2**18


class Payment(NamedTuple):
    """One line of the ledger. It is `estimated` if the provider gave no token counts."""

    model: str
    usage: Usage
    cost_usd: float | None
    estimated: bool


class RunBudget:
    """All that a run has spent, and may spend. Threads share it.

    Args:
        run: The run folder. Its ledger is read on first use, by when the folder has been claimed.
        limit: In US dollars, or None for no limit.
    """

    def __init__(self, run: Path, limit: float | None) -> None:
        self.limit = limit
        self._run = run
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

    def pay(self, payment: Payment) -> None:
        """Count a call against the budget, and write it in the ledger."""
        self.budget.charge(payment.cost_usd or 0.0)
        self._record(payment)

    def _earlier_costs(self) -> list[float]:
        return costs_in(self._run)

    def _record(self, payment: Payment) -> None:
        model, usage, cost, estimated = payment
        row = {"model": model, **usage._asdict(), "cost_usd": cost, "estimated": estimated}
        with self._lock:
            append_line(self._run / LEDGER, json.dumps(row))


def costs_in(run: Path) -> list[float]:
    """Read the cost of each call from a run's ledger, in US dollars. Damaged lines are skipped."""
    costs = []
    for line in (run / LEDGER).read_bytes().splitlines() if (run / LEDGER).exists() else ():
        with suppress(*MALFORMED):
            costs.append(0.0 + (json.loads(line)["cost_usd"] or 0.0))
    return costs
