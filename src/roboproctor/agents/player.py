"""A person, or an agent of their own, sitting the exam from a shell that we did not start."""

import os
import shlex
import signal
from collections.abc import Callable
from pathlib import Path

from roboproctor.agents.examinee_python import examinee_python
from roboproctor.exam.agent import Agent, Desk, Exit, Running
from roboproctor.exam.settings import Setting
from roboproctor.suites.catalogue import Entry


class Player(Agent):
    """Writes a shell script that leads to the desk, and waits. Runs in the main thread, to hear Ctrl-C.

    Args:
        on_ready: Called with that script and the workspace, once the robot answers.
    """

    grace = 0.2  # For the reply to `finish` to arrive.

    def __init__(self, name: str, on_ready: Callable[[Path, Path], None]) -> None:
        self.name, self._on_ready = name, on_ready

    def prepare(self, entry: Entry, setting: Setting) -> None:
        examinee_python(entry.suite, "practice" in setting.allowed).build()

    def start(self, desk: Desk) -> Running:
        python = examinee_python(desk.entry.suite, desk.practice is not None).build()
        variables = {"ROBOT_SOCKET": desk.socket, "ROBOT_PRACTICE": desk.practice}
        script = desk.run / "activate"
        script.write_text(
            f'export PATH={shlex.quote(str(python / "bin"))}:"$PATH"\n'
            + "".join(f"export {name}={shlex.quote(str(path))}\n" for name, path in variables.items() if path)
            + f"cd {shlex.quote(str(desk.workspace))}\n"
        )
        seated = _Seated(script)
        self._on_ready(script, desk.workspace)
        return seated


class _Seated(Running):
    """Ctrl-C is this agent's way to exit, so the attempt is judged and kept like any other."""

    def __init__(self, script: Path) -> None:
        self._script = script
        self._left, self._leave = os.pipe()
        self._handler = signal.signal(signal.SIGINT, lambda *_: os.write(self._leave, b"!"))

    def fileno(self) -> int:
        return self._left

    def stop(self) -> Exit:
        signal.signal(signal.SIGINT, self._handler)
        os.close(self._left)
        os.close(self._leave)
        self._script.unlink(missing_ok=True)
        return Exit()
