"""Start a command in a sandbox, and learn how it ended.

Each of these starts the next: the supervisor (`supervisor_process.py`), the sandbox, the launcher
(`launcher.py`), and the agent's command. This module is the runner's end of the messages to both scripts.
"""

import json
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from roboproctor.errors import HostError
from roboproctor.exam.attempt.agent import AttemptContext, Exit, RunningAgent
from roboproctor.exam.sandbox import launcher, supervisor_process
from roboproctor.exam.sandbox.isolation import Limits, SandboxPaths
from roboproctor.exam.sandbox.supervisor_process import SupervisorOrder, SupervisorReport
from roboproctor.exam.sandbox.syscalls import SyscallWatch, syscall_filter

START_TIMEOUT = 120.0
"""Seconds for the sandbox to start."""


class Supervisor(RunningAgent):
    """A command that runs in a sandbox, below the process that enforces its limits.

    Args:
        command: The agent's own command.
        variables: Its whole environment.
        paths: The sandbox, as `Isolation.set_up` returned it.
        listen_on: A port to listen on inside the sandbox, for the gateway.
        shared_workspace: For a player, the host's folder in which the command starts. It then has an `input`.

    Attributes:
        input: The other end of the command's standard input, if that is a socket.
        listener: The socket that listens on that port, if one was given.

    Raises:
        HostError: If the sandbox does not start.
    """

    listener: socket.socket | None = None
    input: socket.socket | None = None

    def __init__(
        self,
        command: Sequence[str],
        variables: dict[str, str],
        context: AttemptContext,
        limits: Limits,
        paths: SandboxPaths,
        listen_on: int | None,
        shared_workspace: Path | None = None,
    ) -> None:
        self._in_namespace, self._oom_kills = paths.own_user, _oom_kills()
        self._syscalls: SyscallWatch | None = None
        launch = _launcher_command(paths, limits, listen_on, keep_input=bool(shared_workspace))
        our_end, launchers_end = socket.socketpair()
        with our_end:
            with launchers_end:
                order = SupervisorOrder(
                    command=[*paths.command_prefix, *launch, *command],
                    variables=variables,
                    folder=str(shared_workspace or context.workspace),
                    output=str(context.output),
                    launcher_socket=launchers_end.fileno(),
                    time_limit=context.time_limit,
                    memory_mb=limits.memory_mb,
                    processes=limits.processes,
                    output_bytes=limits.output_bytes,
                    memory_folders=list(map(str, paths.in_memory)),
                )
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", supervisor_process.__file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[launchers_end.fileno()],
                    start_new_session=True,  # It must outlive a signal to the runner's group, to clean up.
                )
            self.pid, self.wrapper_depth = self._process.pid, 2 if self._in_namespace else 1
            self._send(json.dumps(order))
            self._wait_for_launcher(our_end)
            self.input = our_end.dup() if shared_workspace else None
        if self.workspace is None:
            self.stop()
            raise HostError(f"the agent could not be started: {last_line(context.output.read_bytes())}")

    def _wait_for_launcher(self, connection: socket.socket) -> None:
        """Take the descriptors that come with the launcher's report. If none comes, there is no workspace."""
        connection.settimeout(START_TIMEOUT)
        with suppress(OSError, ValueError):
            report, (self.workspace, *others), *_ = socket.recv_fds(connection, 1, 3, socket.MSG_CMSG_CLOEXEC)
            self._syscalls = SyscallWatch(others.pop()) if report == launcher.READY_WITH_FILTER else None
            self.listener = socket.socket(fileno=others[0]) if others else None

    def fileno(self) -> int:
        assert self._process.stdout
        return self._process.stdout.fileno()

    def interrupt(self) -> None:
        """End the agent as if it had exited. Any thread may call this."""
        self._send("")

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # The supervisor has gone.
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def stop(self) -> Exit:
        printed = self._process.communicate()[0]
        if self.input:
            self.input.close()
        if syscalls := self._syscalls:
            syscalls.close()
        try:
            report: SupervisorReport = json.loads(printed)
        except ValueError:
            raise HostError(f"the agent's supervisor died: {last_line(printed)}") from None
        if (code := report["code"]) is not None and code < 0:
            if self._in_namespace:  # The agent cannot signal its sandbox's own process.
                raise HostError(f"the agent's sandbox was killed from outside, by signal {-code}")
            code = 128 - code
        if code == 128 + signal.SIGKILL and not report["exceeded"] and _oom_kills() > self._oom_kills:
            raise HostError("the host ran out of memory, and killed the agent within its limit. Lower -j")
        return Exit(
            code=code,
            ended_by=report["exceeded"],
            crowded_at=report["crowded_at"],
            may_stop_from=syscalls.may_stop_from if syscalls else Exit.may_stop_from,
            reprioritised_at=syscalls.reprioritised_at if syscalls else Exit.reprioritised_at,
        )


def _launcher_command(
    paths: SandboxPaths, limits: Limits, listen_on: int | None, keep_input: bool
) -> list[str]:
    """Return the words that start the launcher. They hold its source, since the sandbox hides our files."""
    rlimits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.disk_mb << 20}
    if paths.own_user:  # A backstop between two of the supervisor's checks, so it lies above the real limit.
        rlimits["RLIMIT_NPROC"] = 2 * limits.processes
    order: launcher.LauncherOrder = {
        "copies": list(paths.copies),
        "rlimits": rlimits,
        "port": listen_on,
        "syscall_filter": syscall_filter(),
        "keep_input": keep_input,
    }
    source = Path(launcher.__file__).read_text()
    return [str(paths.python / "bin" / "python"), "-I", "-S", "-c", source, json.dumps(order)]


def _oom_kills() -> int:
    """Count the processes that the kernel has killed for lack of memory since it started."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0


def last_line(output: bytes) -> str:
    """Return the last line that a process printed, cut to 300 characters, to quote in an error."""
    return output.decode(errors="replace").strip().rpartition("\n")[2][:300] or "no message"
