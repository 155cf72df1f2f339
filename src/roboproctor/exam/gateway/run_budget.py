"""All that a run has spent. Each call is written down as it ends, so a killed attempt still counts."""

import json
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.host.storage import append_line, make_room
from roboproctor.llm.prices import Usage

LEDGER = "spending.jsonl"
ROOM = 2**18


class Payment(NamedTuple):
    model: str
    usage: Usage
    cost_usd: float | None
    estimated: bool


class RunBudget:
    """Threads share it. It reads the run folder `run` on first use, when that folder has been claimed."""

    def __init__(self, run: Path, limit: float | None) -> None:
        self.limit = limit
        self._path = run / LEDGER
        self._added = 0.0
        self._lock = threading.Lock()

    @cached_property
    def _earlier(self) -> float:
        return spent_in(self._path.parent)

    @property
    def shortfall(self) -> str | None:
        """Why no more may be spent, if that is so."""
        with self._lock:
            spent = self._earlier + self._added
        if self.limit is None or spent < self.limit:
            return None
        return f"the run's budget of ${self.limit:g} is used up. Raise --budget to go on"

    def make_room(self) -> None:
        """Before a call is made, so that a full disk stops it and does not hide its cost."""
        make_room(self._path, ROOM)

    def pay(self, payment: Payment) -> None:
        model, usage, cost, estimated = payment
        row = {"model": model, **usage._asdict(), "cost_usd": cost, "estimated": estimated}
        with self._lock:
            _ = self._earlier
            self._added += cost or 0.0
            append_line(self._path, json.dumps(row))


def spent_in(run: Path) -> float:
    total = 0.0
    for line in (run / LEDGER).read_bytes().splitlines() if (run / LEDGER).exists() else ():
        with suppress(*MALFORMED):
            total += json.loads(line)["cost_usd"] or 0.0
    return total
