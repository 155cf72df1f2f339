"""An agent that is a program: started in its workspace, within limits, perhaps with a line to a model."""

import json
import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roboproctor.agents import gpu
from roboproctor.agents.conditions import Conditions, Line
from roboproctor.agents.examinee_python import added_packages, examinee_python, package_hashes
from roboproctor.agents.guarded import Guarded
from roboproctor.agents.isolation import Isolation, Needs, Room
from roboproctor.agents.syscalls import filter_order
from roboproctor.errors import HostError
from roboproctor.exam.agent import Agent, Desk, Exit, Running
from roboproctor.exam.settings import Setting
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.environments import Environment

if TYPE_CHECKING:
    from roboproctor.gateway.server import Gateway

DUMMY_KEY = "dummy"
GATEWAY_PORT = 18080
"""Where the sandbox has a loopback of its own."""


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    home: Mapping[str, str] = field(default_factory=dict)
    """Text by path, relative to the agent's home folder."""


class Program(Agent):
    """Runs `command` in the workspace, after `files` (content by name) have been put there."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        files: Mapping[str, bytes],
        walls: Isolation,
        conditions: Conditions,
        line: Line | None = None,
    ) -> None:
        self.name, self.isolation, self.line = name, walls.name, line
        self._command, self._files, self._walls, self._conditions = command, files, walls, conditions
        self._devices = gpu.devices() if conditions.gpu else []
        limits = conditions.limits
        self.facts = {
            "gpu": gpu.describe() if conditions.gpu else None,
            "memory_limit": limits.memory_mb,
            "process_limit": limits.processes,
            **(line.facts if line else {}),
        }
        notes = [
            conditions.packages and f"You also have: {', '.join(conditions.package_names)}.",
            conditions.gpu and "You may use the GPU.",
            f"You may use {limits.memory_mb} MB of memory and {limits.processes} processes or threads",
            line and line.attempt_budget and f"and ${line.attempt_budget:g} of model calls",
        ]
        self.limits_note = (
            f"{' '.join(map(str, filter(None, notes)))}; going over ends the attempt. {walls.note}".strip()
        )

    def prepare(self, entry: Entry, setting: Setting) -> None:
        added_packages(self._python(entry, "practice" in setting.allowed))
        if self.line:
            self.line.endpoint.require_key()

    def _python(self, entry: Entry, practice: bool) -> Environment:
        conditions = self._conditions
        return examinee_python(entry.suite, practice, conditions.packages, conditions.local_sources)

    def obstacle(self) -> str | None:
        return self.line.purse.shortfall if self.line else None

    def programs(self) -> Sequence[Path]:
        """What it needs of the host besides the system's programs and its Python."""
        return ()

    def launch(self, room: Room, gateway_url: str | None) -> Launch:
        """The makers' SDKs find the gateway by the variables that they read anyway."""
        if not (self.line and gateway_url):
            return Launch(self._command)
        endpoint = self.line.endpoint
        url = f"{gateway_url}/v1" if endpoint.provider.maker == "openai" else gateway_url
        keys = dict.fromkeys(endpoint.provider.key_variables, DUMMY_KEY)
        return Launch(self._command, {endpoint.provider.url_variable: url, "MODEL": endpoint.model, **keys})

    def conclude(self, exit_: Exit, gateway: "Gateway", desk: Desk) -> Exit:
        """Add what the gateway saw."""
        meter = gateway.meter
        efforts = gateway.efforts.most_common(1)
        facts = {**exit_.facts, **meter.totals(), **({"effort": efforts[0][0]} if efforts else {})}
        if exit_.broke or not (ending := meter.ending):
            return replace(exit_, facts=facts)
        return replace(
            exit_, facts=facts, broke=ending.cause, fault=None if ending.cause == "budget" else ending.reason
        )

    def start(self, desk: Desk) -> Running:
        conditions = self._conditions
        for name, content in self._files.items():
            (desk.workspace / name).write_bytes(content)
        environment = self._python(desk.entry, desk.practice is not None)
        (home := desk.workspace.with_name("home")).mkdir()
        gateway = self.line.open(desk) if self.line else None
        with ExitStack() as on_failure:
            listener, port = None, GATEWAY_PORT if gateway else None
            if gateway and not self._walls.own_network:
                listener = on_failure.enter_context(socket.create_server(("127.0.0.1", 0)))
                port = listener.getsockname()[1]
            needs = Needs(
                python=environment.build(),
                home=home,
                limits=conditions.limits,
                programs=self.programs(),
                devices=self._devices,
                port=port,
            )
            room = self._walls.furnish(desk, needs)
            launch = self.launch(room, f"http://127.0.0.1:{port}{gateway.prefix}" if gateway else None)
            for path, text in launch.home.items():
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_text(text)
            variables = room.variables() | gpu.variables(conditions.gpu) | dict(launch.variables)
            if desk.practice:
                variables["MUJOCO_GL"] = desk.workers.backend(desk.entry.suite)
            command = [*room.entrance, *self._launcher(room, None if listener else port), *launch.command]
            guarded = Guarded(command, variables, desk, conditions.limits, room)
            on_failure.pop_all()
        if gateway and (listener := listener or guarded.listener):
            gateway.serve(listener, guarded.interrupt)
        facts = {"packages": added_packages(environment), "package_hashes": package_hashes(needs.python)}
        return _AtWork(self, guarded, gateway, desk, facts)

    def _launcher(self, room: Room, listen_on: int | None) -> list[str]:
        limits = self._conditions.limits
        rlimits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.disk_mb << 20}
        if room.own_user:  # A backstop between two looks of the warden, so it lies above the warden's limit.
            rlimits["RLIMIT_NPROC"] = 2 * limits.processes
        order = {"copies": room.copies, "rlimits": rlimits, "port": listen_on, "filter": filter_order()}
        source = Path(__file__).with_name("launcher.py").read_text()
        return [str(room.python / "bin" / "python"), "-I", "-S", "-c", source, json.dumps(order)]


class _AtWork(Running):
    def __init__(
        self, program: Program, guarded: Guarded, gateway: "Gateway | None", desk: Desk, facts: dict[str, Any]
    ) -> None:
        self.workspace, self.pid, self.guards = guarded.workspace, guarded.pid, guarded.guards
        self._program, self._guarded, self._gateway, self._desk, self._facts = (
            program,
            guarded,
            gateway,
            desk,
            facts,
        )

    def fileno(self) -> int:
        return self._guarded.fileno()

    def stop(self) -> Exit:
        gateway = self._gateway
        try:
            exit_ = replace(self._guarded.stop(), facts=self._facts)
        finally:
            if gateway:
                gateway.close(patient=not self._desk.workers.closed)
        if not gateway:
            return exit_
        if gateway.fault:
            raise HostError(f"the gateway failed: {gateway.fault!r}")
        facts = self._program.facts
        who = {
            "name": facts.get("harness") or self._program.name,
            "version": facts.get("harness_version") or "unknown",
        }
        gateway.write_transcript(who)
        return self._program.conclude(exit_, gateway, self._desk)
