"""A person, or an agent of their own, sitting the exam from outside."""

import os
import shlex
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.agent import Agent, AttemptContext, Exit, RunningAgent
from roboproctor.exam.sandbox.examinee_python import examinee_python
from roboproctor.exam.session.settings import Setting
from roboproctor.suites.catalogue import Entry


class PlayerSession(RunningAgent):
    """Taken until `leave`, after which the attempt is judged and kept like any other."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        left, leave = os.pipe()
        self._left = self.cleanup.enter_context(os.fdopen(left, "rb"))
        self._leave = self.cleanup.enter_context(os.fdopen(leave, "wb"))

    def leave(self) -> None:
        self._leave.close()

    def fileno(self) -> int:
        return self._left.fileno()

    def stop(self) -> Exit:
        self.cleanup.close()
        return Exit()


class Player(Agent):
    grace = 0.2  # For the reply to `finish` to arrive.

    def __init__(self, name: str) -> None:
        if not name.strip() or not name.isprintable():
            raise BadInput("--name must be printable text.")
        self.name = name


class ShellPlayer(Player):
    """Writes a shell script that leads to the desk, and waits. Runs in the main thread, to hear Ctrl-C.

    Args:
        on_ready: Called with that script and the workspace, once the robot answers.
    """

    def __init__(self, name: str, on_ready: Callable[[Path, Path], None]) -> None:
        super().__init__(name)
        self._on_ready = on_ready

    def prepare(self, entry: Entry, setting: Setting) -> None:
        examinee_python(entry.suite, "practice" in setting.allowed).build()

    def start(self, context: AttemptContext) -> RunningAgent:
        python = examinee_python(context.entry.suite, context.practice is not None).build()
        variables = {"ROBOT_SOCKET": context.socket, "ROBOT_PRACTICE": context.practice}
        script = context.run / "activate"
        script.write_text(
            f'export PATH={shlex.quote(str(python / "bin"))}:"$PATH"\n'
            + "".join(f"export {name}={shlex.quote(str(path))}\n" for name, path in variables.items() if path)
            + f"cd {shlex.quote(str(context.workspace))}\n"
        )
        seat = PlayerSession()
        seat.cleanup.callback(script.unlink, missing_ok=True)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            seat.cleanup.callback(signal.signal, stop, signal.signal(stop, lambda *_: seat.leave()))
        self._on_ready(script, context.workspace)
        return seat
