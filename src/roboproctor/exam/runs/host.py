"""Where attempts are sat: on this machine, or anywhere else that does as it does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from roboproctor.exam.attempt.attempt import Attempt, sit, unjudged
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.executor import prepare_each
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host import scratch
from roboproctor.host.cores import usable_cores
from roboproctor.suites.suite import Suite


def seats(cores: float, jobs: int | None, slowdown: float | None) -> int:
    """How many attempts a machine takes at once. `slowdown` is None on the paused clock.

    An attempt is a simulator and an agent, so in real time it needs two cores, whatever `jobs` asks for.
    """
    held = max(1, int(cores / 2 * (slowdown or 1)))
    return min(jobs or max(1, int(cores / 2)), held) if slowdown else jobs or held


def need_cameras(attempts: Sequence[Attempt]) -> bool:
    """A user's own reference may well look."""
    return any(a.agent.looks or (a.agent.ceiling and not a.entry.suite.shipped) for a in attempts)


class Host(ABC):
    """Threads share one. Closing it ends the attempts that are under way."""

    closed = False

    @abstractmethod
    def prepare(self, attempts: Sequence[Attempt]) -> None:
        """Build what they need, or raise an error that says why none of them can be sat."""

    @abstractmethod
    def seats(self, slowdown: float | None) -> int:
        """How many to sit at once."""

    @abstractmethod
    def sit(self, attempt: Attempt, draft: Path) -> Record:
        """Leave its files in the empty folder `draft`."""

    @abstractmethod
    def close(self) -> None: ...


class ThisMachine(Host):
    def __init__(self, jobs: int | None, cameras: bool) -> None:
        self._jobs, self._workers = jobs, WorkerPool(cameras=cameras)

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        scratch.sweep()
        kinds = {(a.agent, a.entry.task.id, a.setting): a for a in attempts}.values()

        def prepare(suite: Suite) -> None:
            for attempt in kinds:
                if attempt.entry.suite == suite:
                    attempt.agent.prepare(attempt.entry, attempt.granted)
            self._workers.prepare(suite)

        self._workers.unusable |= prepare_each((attempt.entry.suite for attempt in kinds), prepare)

    def seats(self, slowdown: float | None) -> int:
        return seats(usable_cores(), self._jobs, slowdown)

    def sit(self, attempt: Attempt, draft: Path) -> Record:
        if fault := self._workers.unusable.get(attempt.entry.suite):
            return unjudged(attempt, fault)
        return sit(attempt, self._workers, draft)

    def close(self) -> None:
        self.closed = True
        self._workers.close()
