"""What an attempt needs of an agent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from roboproctor.exam.settings import Setting
from roboproctor.exam.workers import Workers
from roboproctor.suites.catalogue import Entry


@dataclass(frozen=True)
class Desk:
    """What is laid out for an agent, as paths on the host."""

    entry: Entry
    workers: Workers
    run: Path
    """The run folder, which the agent must not see."""
    workspace: Path
    """Holds TASK.md. Its parent is the attempt's own scratch folder."""
    socket: Path
    practice: Path | None
    output: Path
    """The file for what the agent prints."""


@dataclass(frozen=True)
class Exit:
    """How an agent stopped."""

    code: int | None = None
    """Its exit status, or None if it had to be stopped."""
    broke: str | None = None
    """The limit that it broke: "memory_limit" or "process_limit"."""
    crowded: bool = False
    """Whether it ever had more threads ready to run than the host has cores."""


class Running(ABC):
    """An agent at work."""

    workspace: int | None = None
    """An open descriptor of the workspace, where that is not the desk's own folder. The attempt closes it."""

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
    grace: float = 2.0
    """Seconds that it gets, once the robot has stopped for good, to write its last output and exit."""

    @abstractmethod
    def prepare(self, entry: Entry, setting: Setting) -> None:
        """Before any attempt, build what this one needs, or raise an error that says why it cannot run."""

    @abstractmethod
    def start(self, desk: Desk) -> Running:
        """Return once the agent has begun, or raise `HostError`."""
