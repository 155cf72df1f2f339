"""An agent that is a program: started in its workspace, within limits, perhaps with a line to a model."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roboproctor.errors import HostError
from roboproctor.exam.agents.conditions import Conditions, ModelConnection
from roboproctor.exam.attempt.agent import Agent, AttemptContext, Exit, RunningAgent
from roboproctor.exam.sandbox.examinee_python import added_packages, examinee_python, package_hashes
from roboproctor.exam.sandbox.isolation import Isolation, SandboxNeeds, SandboxPaths
from roboproctor.exam.sandbox.supervisor import Supervisor
from roboproctor.exam.session.settings import Setting
from roboproctor.host import gpu
from roboproctor.host.environments import Environment
from roboproctor.suites.catalogue import Entry

if TYPE_CHECKING:
    from roboproctor.exam.gateway.server import Gateway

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
        sandbox: Isolation,
        conditions: Conditions,
        connection: ModelConnection | None = None,
    ) -> None:
        self.name, self.isolation, self.connection = name, sandbox.name, connection
        self._command, self._files, self._sandbox, self._conditions = command, files, sandbox, conditions
        self._devices = gpu.devices() if conditions.gpu else []
        limits = conditions.limits
        self.facts = {
            "gpu": gpu.describe() if conditions.gpu else None,
            "memory_limit": limits.memory_mb,
            "process_limit": limits.processes,
            **(connection.facts if connection else {}),
        }
        notes = [
            conditions.packages and f"You also have: {', '.join(conditions.package_names)}.",
            conditions.gpu and "You may use the GPU.",
            f"You may use {limits.memory_mb} MB of memory and {limits.processes} processes or threads",
            connection and connection.attempt_budget and f"and ${connection.attempt_budget:g} of model calls",
        ]
        self.limits_note = (
            f"{' '.join(map(str, filter(None, notes)))}; going over ends the attempt. {sandbox.note}".strip()
        )

    def prepare(self, entry: Entry, setting: Setting) -> None:
        added_packages(self._python(entry, "practice" in setting.allowed))
        if self.connection:
            self.connection.endpoint.require_key()

    def _python(self, entry: Entry, practice: bool) -> Environment:
        conditions = self._conditions
        return examinee_python(entry.suite, practice, conditions.packages, conditions.local_sources)

    def obstacle(self) -> str | None:
        return self.connection.run_budget.shortfall if self.connection else None

    def programs(self) -> Sequence[Path]:
        """What it needs of the host besides the system's programs and its Python."""
        return ()

    def launch(self, room: SandboxPaths, gateway_url: str | None) -> Launch:
        """The makers' SDKs find the gateway by the variables that they read anyway."""
        if not (self.connection and gateway_url):
            return Launch(self._command)
        endpoint = self.connection.endpoint
        url = f"{gateway_url}/v1" if endpoint.provider.maker == "openai" else gateway_url
        keys = dict.fromkeys(endpoint.provider.key_variables, DUMMY_KEY)
        return Launch(self._command, {endpoint.provider.url_variable: url, "MODEL": endpoint.model, **keys})

    def conclude(self, exit_: Exit, gateway: "Gateway", context: AttemptContext) -> Exit:
        """Add what the gateway saw."""
        meter = gateway.meter
        efforts = gateway.efforts.most_common(1)
        facts = {**exit_.facts, **meter.totals(), **({"effort": efforts[0][0]} if efforts else {})}
        if exit_.broke or not (ending := meter.ending):
            return replace(exit_, facts=facts)
        return replace(
            exit_, facts=facts, broke=ending.cause, fault=None if ending.cause == "budget" else ending.reason
        )

    def start(self, context: AttemptContext) -> RunningAgent:
        conditions = self._conditions
        for name, content in self._files.items():
            (context.workspace / name).write_bytes(content)
        environment = self._python(context.entry, context.practice is not None)
        (home := context.workspace.with_name("home")).mkdir()
        gateway = self.connection.open(context) if self.connection else None
        with ExitStack() as on_failure:
            listener, port = None, GATEWAY_PORT if gateway else None
            if gateway and not self._sandbox.own_network:
                listener = on_failure.enter_context(socket.create_server(("127.0.0.1", 0)))
                port = listener.getsockname()[1]
            needs = SandboxNeeds(
                python=environment.build(),
                home=home,
                limits=conditions.limits,
                programs=self.programs(),
                devices=self._devices,
                port=port,
            )
            room = self._sandbox.set_up(context, needs)
            launch = self.launch(room, f"http://127.0.0.1:{port}{gateway.prefix}" if gateway else None)
            for path, text in launch.home.items():
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_text(text)
            variables = room.variables() | gpu.variables(conditions.gpu) | dict(launch.variables)
            if context.practice:
                variables["MUJOCO_GL"] = context.workers.backend(context.entry.suite)
            guarded = Supervisor(
                launch.command, variables, context, conditions.limits, room, None if listener else port
            )
            on_failure.pop_all()
        if gateway and (listener := listener or guarded.listener):
            gateway.serve(listener, guarded.interrupt)
        facts = {"packages": added_packages(environment), "package_hashes": package_hashes(needs.python)}
        return _AtWork(self, guarded, gateway, context, facts)


class _AtWork(RunningAgent):
    def __init__(
        self,
        program: Program,
        guarded: Supervisor,
        gateway: "Gateway | None",
        context: AttemptContext,
        facts: dict[str, Any],
    ) -> None:
        self.workspace, self.pid, self.guards = guarded.workspace, guarded.pid, guarded.guards
        self._program, self._guarded, self._gateway, self._desk, self._facts = (
            program,
            guarded,
            gateway,
            context,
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
