"""Turn what follows `-a` into agents."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions, ModelConnection
from roboproctor.exam.agents.harnessed import HarnessAgent
from roboproctor.exam.agents.harnesses import find_harness, harness_names
from roboproctor.exam.agents.harnesses.harness import Harness
from roboproctor.exam.agents.program import Program
from roboproctor.exam.agents.reference import Reference
from roboproctor.exam.attempt.agent import Agent
from roboproctor.exam.sandbox.choice import SANDBOXES as SANDBOXES
from roboproctor.exam.sandbox.choice import choose_isolation
from roboproctor.exam.sandbox.isolation import Isolation
from roboproctor.host.paths import user_path
from roboproctor.llm.providers import EFFORTS, PROVIDERS, Endpoint

MAX_COMMAND_BYTES = 100_000
MAX_FILE_BYTES = 50 * 2**20
_OPT_OUT = "To run without a sandbox, and with your own rights, pass --isolation none."
_FAMILIES = {"claude": "anthropic", "gemini": "google", "gpt": "openai"}


def find_agents(specs: Iterable[str | os.PathLike[str]], conditions: Conditions) -> list[Agent]:
    """The agents, each once. With no isolation chosen, only ours may run where no sandbox can."""
    sandbox, problem = choose_isolation(conditions.isolation)
    agents: dict[str, Agent] = {}
    for spec in specs:
        agent = _agent(os.fspath(spec), sandbox, conditions)
        if problem and (conditions.isolation or not agent.shipped):
            raise BadInput(f"{problem} {_OPT_OUT}")
        if agents.setdefault(agent.name, agent).fingerprint != agent.fingerprint:
            raise BadInput(f"Two different agents are called {agent.name}. Rename one of the files.")
    if not agents:
        raise BadInput("No agent was named. Try -a example.")
    conditions.refuse_unused([agent.facts["model"] for agent in agents.values() if "model" in agent.facts])
    return list(agents.values())


def _agent(spec: str, sandbox: Isolation, conditions: Conditions) -> Agent:
    if not spec.replace("\n", " ").replace("\t", " ").isprintable():
        raise BadInput(f"The agent {spec!a} has characters that are not text. Put them in a file.")
    if spec == "reference":
        return Reference()
    if spec == "noop":
        noop = Program(spec, ["true"], {}, sandbox, conditions)
        noop.shipped, noop.looks = True, False
        return noop
    if spec == "example":
        example = _python_file(Path(__file__).with_name("example.py"), sandbox, conditions, None)
        example.name, example.shipped = spec, True
        return example
    name, _, model = spec.partition(":")
    if name != "cmd" and name in harness_names():
        return _harnessed(find_harness(name), model, sandbox, conditions)
    if name != "cmd" and not spec.endswith(".py"):
        raise BadInput(
            f"There is no agent {spec!r}. Use reference, noop, example, FILE.py, cmd:COMMAND, "
            f"or HARNESS:MODEL with one of: {', '.join(harness_names())}."
        )
    connection = _connection(conditions.model, None, conditions) if conditions.model else None
    if name != "cmd":
        return _python_file(user_path(spec), sandbox, conditions, connection)
    if not model.strip() or len(model.encode()) > MAX_COMMAND_BYTES:
        raise BadInput(f"cmd: must be followed by a shell command of at most {MAX_COMMAND_BYTES} bytes.")
    return Program(spec, ["sh", "-c", model], {}, sandbox, conditions, connection)


def _harnessed(harness: Harness, model: str, sandbox: Isolation, conditions: Conditions) -> HarnessAgent:
    if not (model := model or conditions.model or ""):
        raise BadInput(f"{harness.name} needs a model. Use -a {harness.name}:MODEL, or -m MODEL.")
    connection = _connection(model, harness.wires[0] if len(harness.wires) == 1 else None, conditions)
    endpoint = connection.endpoint
    if endpoint.provider.wire not in harness.wires:
        raise BadInput(
            f"{harness.name} speaks only {' and '.join(harness.wires)}, so it cannot use {model}. "
            "opencode, mini-swe-agent and basic take any model."
        )
    name = f"{harness.name}:{endpoint.model}{f'@{endpoint.effort}' if endpoint.effort else ''}"
    return HarnessAgent(name, harness, sandbox, conditions, connection)


def _connection(model: str, only_wire: str | None, conditions: Conditions) -> ModelConnection:
    """From [PROVIDER:]NAME[@EFFORT]. The provider can be left out where the harness or the name tells it."""
    name, _, effort = model.rpartition("@")
    name, effort = (name, effort) if effort in EFFORTS else (model, conditions.effort or "")
    if name.partition(":")[0] not in PROVIDERS:
        family = next((maker for start, maker in _FAMILIES.items() if name.startswith(start)), None)
        if provider := only_wire or family or (conditions.base_url and "openai-chat"):
            name = f"{provider}:{name}"
    return conditions.connection(Endpoint.find(name, conditions.base_url, effort or None))


def _python_file(
    path: Path, sandbox: Isolation, conditions: Conditions, connection: ModelConnection | None
) -> Program:
    if not path.is_file():
        raise BadInput(f"There is no agent file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for an agent file.")
    source = path.read_bytes()  # Once, so that editing the file during a run changes nothing.
    hides_a_module = path.stem in {*sys.stdlib_module_names, "robot", "numpy", "scipy", "PIL", "mujoco"}
    copy = f"agent_{path.name}" if hides_a_module else path.name
    program = Program(path.name, ["python", f"./{copy}"], {copy: source}, sandbox, conditions, connection)
    program.fingerprint = hashlib.sha256(source).hexdigest()[:16]
    program.facts = {**program.facts, "program_hash": program.fingerprint}
    return program
