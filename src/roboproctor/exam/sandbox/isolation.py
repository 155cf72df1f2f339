"""How far a program is kept from the host, and what it may use up."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roboproctor.exam.attempt.agent import AttemptContext
from roboproctor.host.cores import usable_cores


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 4096
    processes: int = 512
    """Threads count too, as they do for the kernel."""
    disk_mb: int = 1024
    output_bytes: int = 8 * 2**20


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What one agent is to have besides its desk, as paths on the host."""

    python: Path
    """The root of its environment."""
    home: Path
    """The files that its home folder starts with."""
    limits: Limits
    programs: Sequence[Path] = ()
    """To be readable, under the same paths."""
    devices: Sequence[Path] = ()
    port: int | None = None
    """The gateway's, on loopback."""


@dataclass(frozen=True)
class SandboxPaths:
    """Where things are, as the agent sees them, and how to get it there."""

    python: Path
    home: Path
    temporary: Path
    socket: Path
    practice: Path | None
    copies: Sequence[tuple[str, str]] = ()
    """Folders to copy from and to, where the agent does not work in the host's own."""
    entrance: tuple[str, ...] = ()
    """The command to put before the agent's."""
    in_memory: Sequence[Path] = ()
    """Folders whose files count as its memory."""
    own_user: bool = False
    """Whether the kernel counts its processes apart from the user's others."""

    def variables(self) -> dict[str, str]:
        """The agent's environment."""
        threads = str(min(4, usable_cores()))  # On a large host, a pool would break the limit.
        return {
            "PATH": f"{self.python}/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "OMP_NUM_THREADS": threads,
            "ROBOT_SOCKET": str(self.socket),
            **({"ROBOT_PRACTICE": str(self.practice)} if self.practice else {}),
        }


class Isolation(ABC):
    name: str
    note: str = ""
    """What the brief says of it."""
    own_network: bool = False
    """Whether the agent's loopback is not the host's."""

    @abstractmethod
    def problem(self) -> str | None:
        """Why it cannot be used on this host and how to fix that, or None if it can."""

    @abstractmethod
    def set_up(self, context: AttemptContext, needs: Needs) -> SandboxPaths:
        """Arrange for one agent."""


class NoIsolation(Isolation):
    """A clean environment and the limits, but the user's own rights: files, network and all."""

    name = "none"

    def problem(self) -> None:
        return None

    def set_up(self, context: AttemptContext, needs: Needs) -> SandboxPaths:
        return SandboxPaths(needs.python, needs.home, needs.home, context.socket, context.practice)
