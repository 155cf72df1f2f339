"""The harness for Google's Gemini CLI."""

import json

from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import NpmPackage
from roboproctor.exam.agents.program import Launch
from roboproctor.exam.sandbox.isolation import SandboxPaths

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
    "tools": {"exclude": ["google_web_search", "web_fetch"]},
}


class Gemini(Harness):
    """Gemini CLI without its tools for the web."""

    name = "gemini"
    package = NpmPackage("@google/gemini-cli", "0.72.0", "gemini")
    wires = ("google",)

    def launch(self, prompt: str, model: Connection, room: SandboxPaths) -> Launch:
        return Launch(
            ["-p", prompt, "--yolo", "-m", model.model, "-o", "stream-json"],
            {
                "GEMINI_API_KEY": model.key,
                "GOOGLE_GEMINI_BASE_URL": model.url,
                "GEMINI_CLI_TRUST_WORKSPACE": "true",
            },
            {".gemini/settings.json": json.dumps(SETTINGS)},
        )
