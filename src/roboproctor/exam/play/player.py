"""Let a person, or an agent of their own, sit a task from a shell."""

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


class RunningPlayer(RunningAgent):
    """A player's attempt, which lasts until `leave` and is then judged and stored like any other.

    Attributes:
        cleanup: Closed when the attempt ends.
    """

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        read_end, write_end = os.pipe()  # Closing one end makes the other readable.
        self._read_end = self.cleanup.enter_context(os.fdopen(read_end, "rb"))
        self._write_end = self.cleanup.enter_context(os.fdopen(write_end, "wb"))

    def leave(self) -> None:
        """End the attempt as if the agent had exited."""
        self._write_end.close()

    def fileno(self) -> int:
        return self._read_end.fileno()

    def stop(self) -> Exit:
        self.cleanup.close()
        return Exit()


class Player(Agent):
    """An agent that roboproctor does not start or sandbox, and that connects to the robot by itself."""

    grace_seconds = 0.2  # For the reply to `finish` to arrive.

    def __init__(self, name: str) -> None:
        if not name.strip() or not name.isprintable():
            raise BadInput("--name must be printable text.")
        self.name = name


class ShellPlayer(Player):
    """A player in another shell, for whom it writes a script that enters the workspace.

    It must be started in the main thread, since it handles Ctrl-C.

    Args:
        name: The agent's name in the record.
        on_ready: Called with the paths of that script and of the workspace, once the robot answers.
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
        player = RunningPlayer()
        player.cleanup.callback(script.unlink, missing_ok=True)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            player.cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: player.leave()))
        self._on_ready(script, context.workspace)
        return player
