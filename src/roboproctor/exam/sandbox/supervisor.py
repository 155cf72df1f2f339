"""A program at work behind its warden."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roboproctor.errors import HostError
from roboproctor.exam.attempt.agent import AttemptContext, Exit, RunningAgent
from roboproctor.exam.sandbox.isolation import Limits, SandboxPaths
from roboproctor.exam.sandbox.syscalls import SyscallWatch

PATIENCE = 120.0
"""Seconds for the sandbox to start."""


class Supervisor(RunningAgent):
    listener: socket.socket | None = None
    """Made on the sandbox's own loopback, if the launcher was told to."""

    def __init__(
        self,
        command: list[str],
        variables: dict[str, str],
        context: AttemptContext,
        limits: Limits,
        room: SandboxPaths,
    ) -> None:
        self._walled, self._oom_kills = room.own_user, _oom_kills()
        self._calls: SyscallWatch | None = None
        doorbell, theirs = socket.socketpair()
        with doorbell:
            with theirs:
                order = {
                    **vars(limits),
                    "time_limit": context.time_limit,
                    "memory_folders": list(map(str, room.in_memory)),
                    "command": command,
                    "variables": variables,
                    "folder": str(context.workspace),
                    "output": str(context.output),
                    "doorbell": theirs.fileno(),
                }
                self._supervisor = subprocess.Popen(
                    [sys.executable, "-I", "-S", Path(__file__).with_name("supervisor_process.py")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # It must outlive a signal to the runner's group, to clean up.
                )
            self.pid, self.guards = self._supervisor.pid, 2 if self._walled else 1
            doorbell.settimeout(PATIENCE)
            self._tell(json.dumps(order))
            with suppress(OSError, ValueError):
                said, (self.workspace, *sockets), *_ = socket.recv_fds(
                    doorbell, 1, 3, socket.MSG_CMSG_CLOEXEC
                )
                self._calls = SyscallWatch(sockets.pop()) if said == b"w" else None
                self.listener = socket.socket(fileno=sockets[0]) if sockets else None
        if self.workspace is None:
            self.stop()
            raise HostError(f"the agent could not be started: {last_line(context.output.read_bytes())}")

    def fileno(self) -> int:
        assert self._supervisor.stdout
        return self._supervisor.stdout.fileno()

    def interrupt(self) -> None:
        """Have it end as if it had exited. Any thread may call this."""
        self._tell("")

    def _tell(self, line: str) -> None:
        assert self._supervisor.stdin
        with suppress(OSError, ValueError):  # The warden has gone.
            self._supervisor.stdin.write(f"{line}\n".encode())
            self._supervisor.stdin.flush()

    def stop(self) -> Exit:
        report = self._supervisor.communicate()[0]
        if calls := self._calls:
            calls.close()
        try:
            exit_ = Exit(**json.loads(report))
        except ValueError:
            raise HostError(f"the agent's warden died: {last_line(report)}") from None
        if (
            code := exit_.code or 0
        ) < 0 and self._walled:  # The agent cannot reach its sandbox's own process.
            raise HostError(f"the agent's sandbox was killed from outside, by signal {-code}")
        exit_ = replace(exit_, code=128 - code) if code < 0 else exit_
        if exit_.code == 128 + signal.SIGKILL and not exit_.broke and _oom_kills() > self._oom_kills:
            raise HostError("the host ran out of memory, and killed the agent within its limit. Lower -j")
        if calls:
            return replace(exit_, may_stop_from=calls.may_stop_from, gave_way_at=calls.gave_way_at)
        return exit_


def _oom_kills() -> int:
    """How many processes the kernel has killed for lack of memory since it started."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:300] or "no message"
