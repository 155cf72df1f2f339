"""The kinds of agent that we ship, other than harnesses. Each is an `AgentFactory`, as a plug-in is."""

import hashlib
import sys
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.agents.program import Program
from roboproctor.exam.agents.reference import Reference, SensorReference
from roboproctor.exam.agents.request import AgentRequest

MAX_COMMAND_BYTES = 100_000
_IMPORTABLE = {*sys.stdlib_module_names, "robot", "numpy", "scipy", "PIL", "mujoco"}
"""The modules that a file of the same name in the workspace would hide."""


def reference(request: AgentRequest) -> Reference:
    """Make the agent of `-a reference`, which plays each task's own solution."""
    _refuse_argument(request)
    return Reference()


def sensor_reference(request: AgentRequest) -> SensorReference:
    """Make the agent of `-a sensor-reference`, which plays each task's solution from sensors alone."""
    _refuse_argument(request)
    return SensorReference()


class Noop(Program):
    """`-a noop`: a program that exits at once, and so must fail every task."""

    shipped = True
    uses_cameras = False

    def __init__(self, request: AgentRequest) -> None:
        _refuse_argument(request)
        super().__init__(request, ["true"])

    def _fingerprint(self) -> str:
        return ""


class ShellCommand(Program):
    """`-a cmd:COMMAND`: a command that `sh` runs in the workspace."""

    def __init__(self, request: AgentRequest) -> None:
        if not request.argument.strip() or len(request.argument.encode()) > MAX_COMMAND_BYTES:
            raise BadInput(f"cmd: must be followed by a shell command of at most {MAX_COMMAND_BYTES} bytes.")
        super().__init__(request, ["sh", "-c", request.argument])

    def _fingerprint(self) -> str:
        return ""  # Its name is the whole command.


class PythonFile(Program):
    """`-a FILE.py`: a file that is copied into the workspace and run there. It is named after the file."""

    def __init__(self, request: AgentRequest, path: Path, name: str | None = None) -> None:
        self._source = request.read_file(path)
        copy = f"agent_{path.name}" if path.stem in _IMPORTABLE else path.name
        super().__init__(request, ["python", f"./{copy}"], files={copy: self._source}, name=name or path.name)

    def _fingerprint(self) -> str:
        return hashlib.sha256(self._source).hexdigest()[:16]


class Example(PythonFile):
    """`-a example`: the program in `example.py`."""

    shipped = True

    def __init__(self, request: AgentRequest) -> None:
        _refuse_argument(request)
        super().__init__(request, Path(__file__).with_name("example.py"), request.spec)


def _refuse_argument(request: AgentRequest) -> None:
    name, colon, _ = request.spec.partition(":")
    if colon:
        raise BadInput(f"The agent {name} takes no argument. Use -a {name}.")
