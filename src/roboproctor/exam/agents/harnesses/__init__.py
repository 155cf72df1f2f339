"""Coding agents' command lines, one module each.

To add one, publish a subclass of `Harness` under the entry-point group `roboproctor.harnesses`.
"""

from collections.abc import Iterable
from typing import Any

from roboproctor.errors import BadInput
from roboproctor.exam.agents import plug_ins
from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import HarnessInstall, NpmPackage, Package, PythonPackage
from roboproctor.exam.agents.program import Launch
from roboproctor.registry import Registry

__all__ = ["Connection", "Harness", "HarnessInstall", "Launch", "NpmPackage", "Package", "PythonPackage"]

GROUP = "roboproctor.harnesses"
HARNESSES = Registry[type[Harness]](
    "harness",
    GROUP,
    {
        "codex": f"{__name__}.codex:Codex",
        "claude-code": f"{__name__}.claude_code:ClaudeCode",
        "gemini": f"{__name__}.gemini:Gemini",
        "opencode": f"{__name__}.opencode:Opencode",
        "mini-swe-agent": f"{__name__}.mini_swe_agent:MiniSweAgent",
        "basic": f"{__name__}.basic:Basic",
    },
)
SHIPPED = {name: HARNESSES.load(name)() for name in HARNESSES.shipped}
"""The harnesses that we ship, by name."""


def harness_names() -> list[str]:
    """List the harnesses that we ship, and then those that other packages add."""
    return HARNESSES.names()


def find_harness(name: str) -> Harness:
    """Return the harness called `name`.

    Raises:
        BadInput: If there is none, or it is a plug-in that is broken.
    """
    if name in SHIPPED:
        return SHIPPED[name]
    with plug_ins.loading(name):
        harness = HARNESSES.load(name)()
        finds_itself = getattr(type(harness), "require", None) is not Harness.require
        has_package = isinstance(getattr(harness, "package", None), Package)
        if not (isinstance(harness, Harness) and (has_package or finds_itself)):
            raise TypeError("its entry point must be a subclass of Harness that has a `package`")
        harness.name = name
    return harness


def survey(names: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """Describe the harnesses called `names`, or all of them, each as `Harness.describe` does."""
    rows = []
    for name in names or harness_names():
        try:
            with plug_ins.loading(name):
                rows.append(find_harness(name).describe())
        except BadInput as error:
            rows.append({"name": name, "version": None, "origin": None, "wires": [], "lacks": [str(error)]})
    return rows
