"""Stop a run that can only go on failing, or that has no money left."""

import logging
import threading
from collections import Counter

from roboproctor.exam.attempt.agent import FAULTS, Agent
from roboproctor.exam.attempt.record import Record

log = logging.getLogger(__name__)

FAULTS_IN_A_ROW = 3


class CircuitBreaker:
    """Trips when a run's budget is spent, a provider's fault will last, or attempts keep ending in faults.

    It stops all agents, so that they are still compared on the same scenes. Threads share one.
    """

    def __init__(self) -> None:
        self._cause: str | None = None
        self._streaks: Counter[str] = Counter()
        self._lock = threading.Lock()

    def check(self, agent: Agent) -> str | None:
        """Return why the run has stopped, or None if `agent` may make its next attempt."""
        with self._lock:
            if stop_reason := agent.stop_reason():
                self._stop(stop_reason)
            return self._cause

    def count(self, record: Record) -> None:
        """Take account of a finished attempt, which may trip the breaker."""
        with self._lock:
            self._streaks[record.agent] = self._streaks[record.agent] + 1 if record.ended_by in FAULTS else 0
            if record.ended_by == "run_budget" or (record.lasting_fault and record.ended_by == "provider"):
                self._stop(record.reason)
            elif self._streaks[record.agent] >= FAULTS_IN_A_ROW:
                self._stop(
                    f"{FAULTS_IN_A_ROW} attempts in a row of {record.agent} had no verdict: {record.reason}"
                )

    def _stop(self, cause: str) -> None:
        if not self._cause:
            self._cause = cause
            log.warning("Stopping, because %s.", cause)
