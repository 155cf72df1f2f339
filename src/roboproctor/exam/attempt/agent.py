"""What an attempt needs of an agent."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roboproctor.exam.session.settings import Setting
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.suites.catalogue import Entry

FAULTS = ("provider", "harness", "run_budget")
"""Endings that are not the agent's doing, and so give no verdict."""


@dataclass(frozen=True)
class AttemptContext:
    """What is laid out for an agent, as paths on the host."""

    entry: Entry
    seed: int
    workers: WorkerPool
    run: Path
    """The run folder, which the agent must not see."""
    workspace: Path
    """Holds TASK.md. Its parent is the attempt's own scratch folder."""
    socket: Path
    practice: Path | None
    output: Path
    """The file for what the agent prints, in the attempt's own folder."""
    time_limit: float
    started_at: float = 0.0
    """The Unix time from which robot calls are timed."""


@dataclass(frozen=True)
class Exit:
    """How an agent stopped."""

    code: int | None = None
    """Its exit status, or None if it had to be stopped."""
    broke: str | None = None
    """What ended it, if not itself: "memory_limit", "process_limit" or "budget", or one of `FAULTS`."""
    fault: str | None = None
    """For one of `FAULTS`, the reason in words."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the record, such as tokens."""
    crowded_at: Sequence[float] = ()
    """When, on the monotonic clock, it had more threads ready to run than the host has cores."""
    may_stop_from: float = -math.inf
    """From when on it may have stopped its own processes. By default that cannot be ruled out."""
    gave_way_at: float = math.inf
    """When it first changed the priority or the cores of its own processes."""


class RunningAgent(ABC):
    """An agent at work."""

    workspace: int | None = None
    """An open descriptor of the workspace, where that is not the desk's own folder. The attempt closes it."""
    pid: int | None = None
    """The process below which are all of its own, if it runs on this machine."""
    guards: int = 1
    """How many levels of that tree, from the top, are ours and not the agent's."""

    @abstractmethod
    def fileno(self) -> int:
        """Becomes readable when the agent has exited."""

    @abstractmethod
    def stop(self) -> Exit:
        """End every process of the agent. Called exactly once."""


class Agent(ABC):
    """An examinee. Threads share one for all its attempts, so it keeps no state."""

    name: str
    isolation: str = "none"
    fingerprint: str = ""
    """Changes whenever the same name would stand for a different agent."""
    shipped: bool = False
    """Ours, and so trusted to run without a sandbox."""
    ceiling: bool = False
    """Gets every switch, and so shows what can be reached, without being a contestant."""
    looks: bool = True
    """May use the cameras."""
    limits_note: str = ""
    """A sentence for the brief on the resources that it may use."""
    facts: Mapping[str, Any] = {}
    """Fields of the record, such as its harness and model."""
    grace: float = 2.0
    """Seconds that it gets, once the robot has stopped for good, to write its last output and exit."""

    def prepare(self, entry: Entry, setting: Setting) -> None:  # noqa: B027 (optional)
        """Before any attempt, build what this one needs, or raise an error that says why it cannot run."""

    def obstacle(self) -> str | None:
        """Why it can make no more attempts, if that is so."""
        return None

    @abstractmethod
    def start(self, context: AttemptContext) -> RunningAgent:
        """Return once the agent has begun, or raise `HostError`."""
