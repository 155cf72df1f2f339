"""The harness for Anthropic's Claude Code."""

from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import NpmPackage
from roboproctor.exam.agents.program import Launch
from roboproctor.exam.sandbox.isolation import SandboxPaths


class ClaudeCode(Harness):
    """Claude Code with its usual prompt and tools, less those for the web."""

    name = "claude-code"
    package = NpmPackage("@anthropic-ai/claude-code", "2.1.358", "claude")
    wires = ("anthropic",)

    def launch(self, prompt: str, model: Connection, room: SandboxPaths) -> Launch:
        arguments = ["-p", prompt, "--model", model.model, "--output-format", "stream-json", "--verbose"]
        arguments += ["--dangerously-skip-permissions", "--disallowedTools", "WebSearch,WebFetch"]
        return Launch(
            arguments + (["--effort", model.effort] if model.effort else []),
            {
                "ANTHROPIC_BASE_URL": model.url,
                "ANTHROPIC_API_KEY": model.key,
                # So that its side tasks and subagents are phrased for the model that will get them.
                **{f"ANTHROPIC_DEFAULT_{size}_MODEL": model.model for size in ("HAIKU", "SONNET", "OPUS")},
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_TMPDIR": str(room.temporary),
                "IS_SANDBOX": "1",  # Or, as root, it will not skip permissions.
            },
        )
