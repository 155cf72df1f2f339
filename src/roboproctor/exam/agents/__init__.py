"""Examinees: users' programs, coding agents' harnesses, and those that we ship.

To add a kind of agent, publish a function under the entry-point group `roboproctor.agents`. For
`-a NAME[:ARGUMENT]` it is called with an `AgentRequest`, and returns an `Agent`, usually a `Program`:

    def my_policy(request: AgentRequest) -> Agent:
        return Program(request, ["python", "main.py", request.argument], files={"main.py": MAIN})

Each name in `__all__` is imported on first use, so that commands which run no agent stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roboproctor.exam.agents.program import Program as Program
    from roboproctor.exam.agents.request import AgentRequest as AgentRequest
    from roboproctor.exam.attempt.agent import Agent as Agent
    from roboproctor.exam.attempt.agent import AttemptContext as AttemptContext
    from roboproctor.exam.attempt.agent import Exit as Exit
    from roboproctor.exam.attempt.agent import RunningAgent as RunningAgent

_HOMES = {
    "Agent": "attempt.agent",
    "AgentRequest": "agents.request",
    "AttemptContext": "attempt.agent",
    "Exit": "attempt.agent",
    "Program": "agents.program",
    "RunningAgent": "attempt.agent",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"roboproctor.exam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
