"""What a harness module says: where its program comes from, and how to point it at the gateway."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from roboproctor.errors import BadInput
from roboproctor.exam.agents.harnesses.installs import HarnessInstall, Package
from roboproctor.exam.agents.program import DUMMY_KEY, Launch
from roboproctor.exam.sandbox.isolation import SandboxPaths
from roboproctor.llm.providers import PROVIDERS

EVERY_WIRE = ("openai-responses", "openai-chat", "anthropic", "google")


@dataclass(frozen=True)
class Connection:
    url: str
    """The gateway. OpenAI's and Anthropic's paths are under /v1, and Gemini's under /v1beta."""
    wire: str
    model: str
    effort: str | None
    """The gateway sets it on every call, so a harness need not."""
    key: str = DUMMY_KEY


class Harness(ABC):
    name: str
    package: Package
    wires: Sequence[str] = EVERY_WIRE

    @abstractmethod
    def launch(self, prompt: str, model: Connection, room: SandboxPaths) -> Launch:
        """Its arguments, variables and home files, to work on `prompt` unattended and then exit."""

    def require(self) -> HarnessInstall:
        """The copy that we installed, or else the user's own."""
        if kit := self.package.cached() or self.package.on_path():
            return kit
        raise BadInput(f"{self.name} is not installed. Run: roboproctor agents install {self.name}")

    def describe(self) -> dict[str, Any]:
        kit, lacks = None, list(self.package.lacks())
        try:
            kit = self.require()
        except BadInput as error:
            lacks.append(str(error))
        return {
            "name": self.name,
            "version": kit and kit.version,
            "origin": kit and kit.origin,
            "wires": list(self.wires),
            "lacks": lacks + self.missing_key(),
        }

    def missing_key(self) -> list[str]:
        providers = dict.fromkeys(PROVIDERS[wire] for wire in self.wires)
        if any(provider.key for provider in providers):
            return []
        return [f"Set {' or '.join(dict.fromkeys(provider.key_variables[0] for provider in providers))}."]
