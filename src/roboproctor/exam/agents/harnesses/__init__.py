"""Coding agents' command lines, one module each. Others plug in by entry point."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Any

from roboproctor.errors import BadInput
from roboproctor.exam.agents.harnesses.basic import Basic
from roboproctor.exam.agents.harnesses.claude_code import ClaudeCode
from roboproctor.exam.agents.harnesses.codex import Codex
from roboproctor.exam.agents.harnesses.gemini import Gemini
from roboproctor.exam.agents.harnesses.harness import Connection, Harness
from roboproctor.exam.agents.harnesses.installs import HarnessInstall, NpmPackage, Package, PythonPackage
from roboproctor.exam.agents.harnesses.mini_swe_agent import MiniSweAgent
from roboproctor.exam.agents.harnesses.opencode import Opencode
from roboproctor.exam.agents.program import Launch

__all__ = ["Connection", "Harness", "HarnessInstall", "Launch", "NpmPackage", "Package", "PythonPackage"]

GROUP = "roboproctor.harnesses"
SHIPPED = {one.name: one for one in (Codex(), ClaudeCode(), Gemini(), Opencode(), MiniSweAgent(), Basic())}


def harness_names() -> list[str]:
    return list(dict.fromkeys([*SHIPPED, *sorted(entry_points(group=GROUP).names)]))


def find_harness(name: str) -> Harness:
    if name in SHIPPED:
        return SHIPPED[name]
    if name not in harness_names():
        raise BadInput(f"There is no harness {name!r}. Choose from: {', '.join(harness_names())}.")
    try:
        harness: Harness = entry_points(group=GROUP)[name].load()()
    except Exception as error:
        raise BadInput(f"The plug-in {name} cannot be loaded ({error!r}). Mend or uninstall it.") from error
    harness.name = name
    return harness


def survey(names: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """What `roboproctor agents --json` prints."""
    rows = []
    for name in names or harness_names():
        try:
            rows.append(find_harness(name).describe())
        except BadInput as error:
            rows.append({"name": name, "version": None, "origin": None, "wires": [], "lacks": [str(error)]})
    return rows
