"""Turn what follows `-a` into agents."""

import hashlib
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from roboproctor.agents.bubblewrap import Bubblewrap
from roboproctor.agents.conditions import Conditions, Line
from roboproctor.agents.harnessed import Harnessed
from roboproctor.agents.harnesses import find_harness, harness_names
from roboproctor.agents.harnesses.harness import Harness
from roboproctor.agents.isolation import Isolation, NoIsolation
from roboproctor.agents.landlock import Landlock
from roboproctor.agents.program import Program
from roboproctor.agents.reference import Reference
from roboproctor.errors import BadInput
from roboproctor.exam.agent import Agent
from roboproctor.paths import user_path
from roboproctor.providers import EFFORTS, PROVIDERS, Endpoint

log = logging.getLogger(__name__)

SANDBOXES = (Bubblewrap(), Landlock())
"""Strongest first."""
ISOLATIONS: dict[str, Isolation] = {isolation.name: isolation for isolation in (*SANDBOXES, NoIsolation())}
MAX_COMMAND_BYTES = 100_000
MAX_FILE_BYTES = 50 * 2**20
_OPT_OUT = "To run without a sandbox, and with your own rights, pass --isolation none."
_FAMILIES = {"claude": "anthropic", "gemini": "google", "gpt": "openai"}


def find_agents(specs: Iterable[str | os.PathLike[str]], conditions: Conditions) -> list[Agent]:
    """The agents, each once. With no isolation chosen, only ours may run where no sandbox can."""
    walls, problem = choose_isolation(conditions.isolation)
    agents: dict[str, Agent] = {}
    for spec in specs:
        agent = _agent(os.fspath(spec), walls, conditions)
        if problem and (conditions.isolation or not agent.shipped):
            raise BadInput(f"{problem} {_OPT_OUT}")
        if agents.setdefault(agent.name, agent).fingerprint != agent.fingerprint:
            raise BadInput(f"Two different agents are called {agent.name}. Rename one of the files.")
    if not agents:
        raise BadInput("No agent was named. Try -a example.")
    conditions.refuse_unused([agent.facts["model"] for agent in agents.values() if "model" in agent.facts])
    return list(agents.values())


def choose_isolation(name: str | None) -> tuple[Isolation, str | None]:
    """The one named, or the strongest that works. Failing that, none, and why."""
    if name is not None and name not in ISOLATIONS:
        raise BadInput(f"There is no isolation {name!r}. Choose from: {', '.join(ISOLATIONS)}.")
    problems: list[str] = []
    for walls in [ISOLATIONS[name]] if name else SANDBOXES:
        if not (problem := walls.problem()):
            if problems:
                log.warning("%s Using %s, which stops less.", problems[0], walls.name)
            return walls, None
        problems.append(problem)
    return NoIsolation(), " ".join(problems)


def _agent(spec: str, walls: Isolation, conditions: Conditions) -> Agent:
    if not spec.replace("\n", " ").replace("\t", " ").isprintable():
        raise BadInput(f"The agent {spec!a} has characters that are not text. Put them in a file.")
    if spec == "reference":
        return Reference()
    if spec == "noop":
        noop = Program(spec, ["true"], {}, walls, conditions)
        noop.shipped, noop.looks = True, False
        return noop
    if spec == "example":
        example = _python_file(Path(__file__).with_name("example.py"), walls, conditions, None)
        example.name, example.shipped = spec, True
        return example
    name, _, model = spec.partition(":")
    if name != "cmd" and name in harness_names():
        return _harnessed(find_harness(name), model, walls, conditions)
    if name != "cmd" and not spec.endswith(".py"):
        raise BadInput(
            f"There is no agent {spec!r}. Use reference, noop, example, FILE.py, cmd:COMMAND, "
            f"or HARNESS:MODEL with one of: {', '.join(harness_names())}."
        )
    line = _line(conditions.model, None, conditions) if conditions.model else None
    if name != "cmd":
        return _python_file(user_path(spec), walls, conditions, line)
    if not model.strip() or len(model.encode()) > MAX_COMMAND_BYTES:
        raise BadInput(f"cmd: must be followed by a shell command of at most {MAX_COMMAND_BYTES} bytes.")
    return Program(spec, ["sh", "-c", model], {}, walls, conditions, line)


def _harnessed(harness: Harness, model: str, walls: Isolation, conditions: Conditions) -> Harnessed:
    if not (model := model or conditions.model or ""):
        raise BadInput(f"{harness.name} needs a model. Use -a {harness.name}:MODEL, or -m MODEL.")
    line = _line(model, harness.wires[0] if len(harness.wires) == 1 else None, conditions)
    endpoint = line.endpoint
    if endpoint.provider.wire not in harness.wires:
        raise BadInput(
            f"{harness.name} speaks only {' and '.join(harness.wires)}, so it cannot use {model}. "
            "opencode, mini-swe-agent and basic take any model."
        )
    name = f"{harness.name}:{endpoint.model}{f'@{endpoint.effort}' if endpoint.effort else ''}"
    return Harnessed(name, harness, walls, conditions, line)


def _line(model: str, only_wire: str | None, conditions: Conditions) -> Line:
    """From [PROVIDER:]NAME[@EFFORT]. The provider can be left out where the harness or the name tells it."""
    name, _, effort = model.rpartition("@")
    name, effort = (name, effort) if effort in EFFORTS else (model, conditions.effort or "")
    if name.partition(":")[0] not in PROVIDERS:
        family = next((maker for start, maker in _FAMILIES.items() if name.startswith(start)), None)
        if provider := only_wire or family or (conditions.base_url and "openai-chat"):
            name = f"{provider}:{name}"
    return conditions.line(Endpoint.find(name, conditions.base_url, effort or None))


def _python_file(path: Path, walls: Isolation, conditions: Conditions, line: Line | None) -> Program:
    if not path.is_file():
        raise BadInput(f"There is no agent file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for an agent file.")
    source = path.read_bytes()  # Once, so that editing the file during a run changes nothing.
    hides_a_module = path.stem in {*sys.stdlib_module_names, "robot", "numpy", "scipy", "PIL", "mujoco"}
    copy = f"agent_{path.name}" if hides_a_module else path.name
    program = Program(path.name, ["python", f"./{copy}"], {copy: source}, walls, conditions, line)
    program.fingerprint = hashlib.sha256(source).hexdigest()[:16]
    program.facts = {**program.facts, "program_hash": program.fingerprint}
    return program
