"""An agent that is a program: started in its workspace, behind a warden, within limits."""

import json
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from roboproctor.agents.examinee_python import examinee_python
from roboproctor.agents.isolation import Isolation, Limits, Room
from roboproctor.errors import HostError
from roboproctor.exam.agent import Agent, Desk, Exit, Running
from roboproctor.exam.settings import Setting
from roboproctor.suites.catalogue import Entry

PATIENCE = 120.0
"""Seconds for the sandbox to start."""


class Program(Agent):
    """Runs `command` in the workspace, after `files` (content by name) have been put there."""

    def __init__(
        self, name: str, command: Sequence[str], files: Mapping[str, bytes], walls: Isolation, limits: Limits
    ) -> None:
        self.name, self.isolation = name, walls.name
        self.limits_note = (
            f"You may use {limits.memory_mb} MB of memory and {limits.processes} processes or threads; "
            f"going over ends the attempt. {walls.note}"
        ).strip()
        self._command, self._files, self._walls, self._limits = command, files, walls, limits

    def prepare(self, entry: Entry, setting: Setting) -> None:
        examinee_python(entry.suite, "practice" in setting.allowed).build()

    def start(self, desk: Desk) -> Running:
        for name, content in self._files.items():
            (desk.workspace / name).write_bytes(content)
        python = examinee_python(desk.entry.suite, desk.practice is not None).build()
        room = self._walls.furnish(desk, python, self._limits)
        variables = room.variables()
        if desk.practice:
            variables["MUJOCO_GL"] = desk.workers.backend(desk.entry.suite)
        return _Guarded(
            [*room.entrance, *self._launcher(room), *self._command], variables, desk, self._limits
        )

    def _launcher(self, room: Room) -> list[str]:
        limits = self._limits
        rlimits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.disk_mb << 20}
        if room.own_user:  # A backstop between two looks of the warden, so it lies above the warden's limit.
            rlimits["RLIMIT_NPROC"] = 2 * limits.processes
        order = {"papers": room.papers and str(room.papers), "rlimits": rlimits}
        source = Path(__file__).with_name("launcher.py").read_text()
        return [str(room.python / "bin" / "python"), "-I", "-S", "-c", source, json.dumps(order)]


class _Guarded(Running):
    def __init__(self, command: list[str], variables: dict[str, str], desk: Desk, limits: Limits) -> None:
        doorbell, theirs = socket.socketpair()
        with doorbell:
            with theirs:
                order = {
                    **vars(limits),
                    "command": command,
                    "variables": variables,
                    "folder": str(desk.workspace),
                    "output": str(desk.output),
                    "doorbell": theirs.fileno(),
                }
                self._warden = subprocess.Popen(
                    [sys.executable, "-I", "-S", Path(__file__).with_name("warden.py")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # It must outlive a signal to the runner's group, to clean up.
                )
            assert self._warden.stdin
            doorbell.settimeout(PATIENCE)
            with suppress(OSError, ValueError):
                self._warden.stdin.write(json.dumps(order).encode() + b"\n")
                self._warden.stdin.flush()
                (self.workspace,) = socket.recv_fds(doorbell, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        if self.workspace is None:
            self.stop()
            raise HostError(f"the agent could not be started: {_last_line(desk.output.read_bytes())}")

    def fileno(self) -> int:
        assert self._warden.stdout
        return self._warden.stdout.fileno()

    def stop(self) -> Exit:
        report = self._warden.communicate()[0]
        try:
            return Exit(**json.loads(report))
        except ValueError:
            raise HostError(f"the agent's warden died: {_last_line(report)}") from None


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2] or "no message"
