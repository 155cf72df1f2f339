"""A harness and a model, as one agent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from roboproctor.exam.agents.conditions import Conditions, ModelConnection
from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import HarnessInstall
from roboproctor.exam.agents.program import Launch, Program
from roboproctor.exam.attempt.agent import AttemptContext, Exit
from roboproctor.exam.sandbox.isolation import Isolation, SandboxPaths
from roboproctor.exam.sandbox.supervisor import last_line

if TYPE_CHECKING:
    from roboproctor.exam.gateway.server import Gateway

# Short, and not the brief itself: an agent's `pkill -f python` would otherwise match its own harness.
PROMPT = (
    "Read TASK.md in the current folder, and do the task that it describes. "
    "You are on your own: nobody will answer questions, and the attempt is over when you end your turn."
)


class HarnessAgent(Program):
    grace = 10.0  # For its last word to the model.
    connection: ModelConnection

    def __init__(
        self,
        name: str,
        harness: Harness,
        sandbox: Isolation,
        conditions: Conditions,
        connection: ModelConnection,
    ) -> None:
        super().__init__(name, (), {}, sandbox, conditions, connection)
        self._harness = harness
        self.facts = {**self.facts, "harness": harness.name, "harness_version": self._kit.version}
        self.fingerprint = self._kit.version

    @cached_property
    def _kit(self) -> HarnessInstall:
        return self._harness.require()

    def programs(self) -> Sequence[Path]:
        return self._kit.paths

    def launch(self, room: SandboxPaths, gateway_url: str | None) -> Launch:
        endpoint = self.connection.endpoint
        to_model = Connection(gateway_url or "", endpoint.provider.wire, endpoint.model, endpoint.effort)
        launch = self._harness.launch(PROMPT, to_model, room)
        return replace(launch, command=[*self._kit.command, *launch.command])

    def conclude(self, exit_: Exit, gateway: "Gateway", context: AttemptContext) -> Exit:
        """If the model never answered, there was no agent to judge."""
        exit_, meter = super().conclude(exit_, gateway, context), gateway.meter
        if meter.calls or meter.unmetered or exit_.fault:
            return exit_
        cause = meter.last_refusal or last_line(context.output.read_bytes())
        return replace(
            exit_, broke="harness", fault=f"{self._harness.name} never got an answer from its model: {cause}"
        )
