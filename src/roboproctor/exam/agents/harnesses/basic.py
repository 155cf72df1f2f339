"""Our own minimal harness, which takes any model and needs no Node.

Its whole program is `basic_loop.py`. A hash of that file is part of the recorded version, so any edit to
it, even to a comment, makes `basic` another agent.
"""

import hashlib
from importlib import metadata
from pathlib import Path

from roboproctor import __version__
from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import HarnessInstall, PythonPackage
from roboproctor.exam.agents.program import Launch
from roboproctor.exam.sandbox.isolation import SandboxPaths
from roboproctor.host.environments import Environment


class _BasicPackage(PythonPackage):
    """`basic_loop.py` with pydantic-ai, at the version installed here, in an environment of its own."""

    @property
    def environment(self) -> Environment:
        library = f"{self.name}[anthropic,google,openai]=={metadata.version(self.name)}"
        return Environment(self.executable, [library], {f"bin/{self.executable}": _SOURCE}, resolve=True)

    def on_path(self) -> None:
        return None


_SOURCE = Path(__file__).with_name("basic_loop.py").read_text()


class Basic(Harness):
    """A loop that gives a model a shell and a way to look at pictures."""

    name = "basic"
    package = _BasicPackage(
        "pydantic-ai-slim", f"{__version__}+{hashlib.sha256(_SOURCE.encode()).hexdigest()[:8]}", "basic"
    )

    def require(self) -> HarnessInstall:
        """Install it if need be, without being asked, and return that copy."""
        self.package.install()
        return super().require()

    def describe(self) -> dict[str, object]:
        known = {"name": self.name, "version": self.package.version, "origin": "built in"}
        return known | {"wires": list(self.wires), "lacks": self.missing_key()}

    def launch(self, prompt: str, model: Connection, room: SandboxPaths) -> Launch:
        url = f"{model.url}/v1" if model.wire.startswith("openai") else model.url
        return Launch([model.wire, model.model, prompt], {"MODEL_URL": url, "MODEL_KEY": model.key})
