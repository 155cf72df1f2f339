"""Turn what follows `-a` into agents."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from roboproctor.agents.bubblewrap import Bubblewrap
from roboproctor.agents.isolation import Isolation, Limits, NoIsolation
from roboproctor.agents.program import Program
from roboproctor.agents.reference import Reference
from roboproctor.errors import BadInput
from roboproctor.exam.agent import Agent

ISOLATIONS: dict[str, Isolation] = {isolation.name: isolation for isolation in (Bubblewrap(), NoIsolation())}
MAX_COMMAND_BYTES = 100_000
MAX_FILE_BYTES = 50 * 2**20


def find_agents(
    specs: Iterable[str | os.PathLike[str]], isolation: str | None, limits: Limits
) -> list[Agent]:
    """The agents, each once. With no `isolation` chosen, only ours may run where bubblewrap cannot."""
    if isolation is not None and isolation not in ISOLATIONS:
        raise BadInput(f"There is no isolation {isolation!r}. Choose from: {', '.join(ISOLATIONS)}.")
    walls = ISOLATIONS[isolation or Bubblewrap.name]
    problem = walls.problem()
    agents: dict[str, Agent] = {}
    for spec in specs:
        agent = _agent(os.fspath(spec), NoIsolation() if problem else walls, limits)
        if problem and (isolation or not agent.shipped):
            raise BadInput(problem)
        if agents.setdefault(agent.name, agent).fingerprint != agent.fingerprint:
            raise BadInput(f"Two different agents are called {agent.name}. Rename one of the files.")
    if not agents:
        raise BadInput("No agent was named. Try -a example.")
    return list(agents.values())


def _agent(spec: str, walls: Isolation, limits: Limits) -> Agent:
    if not spec.replace("\n", " ").replace("\t", " ").isprintable():
        raise BadInput(f"The agent {spec!a} has characters that are not text. Put them in a file.")
    if spec == "reference":
        return Reference()
    if spec == "noop":
        noop = Program(spec, ["true"], {}, walls, limits)
        noop.shipped, noop.looks = True, False
        return noop
    if spec == "example":
        example = _python_file(Path(__file__).with_name("example.py"), walls, limits)
        example.name, example.shipped = spec, True
        return example
    if spec.startswith("cmd:"):
        command = spec.removeprefix("cmd:")
        if not command.strip() or len(command.encode()) > MAX_COMMAND_BYTES:
            raise BadInput(f"cmd: must be followed by a shell command of at most {MAX_COMMAND_BYTES} bytes.")
        return Program(spec, ["sh", "-c", command], {}, walls, limits)
    if spec.endswith(".py"):
        return _python_file(Path(spec).expanduser(), walls, limits)
    raise BadInput(
        f"There is no agent {spec!r}. Use reference, noop, example, a path that ends in .py, or cmd:COMMAND."
    )


def _python_file(path: Path, walls: Isolation, limits: Limits) -> Program:
    if not path.is_file():
        raise BadInput(f"There is no agent file {path}.")
    if path.name == "robot.py":
        raise BadInput(f"{path} would hide the module `robot` that it needs to import. Rename it.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for an agent file.")
    source = path.read_bytes()  # Once, so that editing the file during a run changes nothing.
    program = Program(path.name, ["python", f"./{path.name}"], {path.name: source}, walls, limits)
    program.fingerprint = hashlib.sha256(source).hexdigest()[:16]
    return program
