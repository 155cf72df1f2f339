"""Let a person, or an agent of their own, sit a task from a shell."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.agent import Agent, AttemptContext, Exit, RunningAgent
from roboproctor.exam.attempt.attempt import BRIEF
from roboproctor.exam.play.folder import PlayerFolder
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
        self.name = require_name(name)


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
        folder = PlayerFolder()
        folder.reset((context.workspace / BRIEF).read_text(encoding="utf-8"))
        variables = {"ROBOT_SOCKET": context.socket, "ROBOT_PRACTICE": context.practice}
        script = folder.write_activate(context.run, python / "bin", variables)
        player = RunningPlayer()
        player.cleanup.callback(script.unlink, missing_ok=True)
        player.workspace = os.open(folder.workspace, os.O_RDONLY)
        player.cleanup.enter_context(on_interrupt(player.leave))
        self._on_ready(script, folder.workspace)
        return player


def require_name(name: str) -> str:
    """Return a player's name, or raise `BadInput` if it is empty or not printable."""
    if not name.strip() or not name.isprintable():
        raise BadInput("--name must be printable text.")
    return name


@contextmanager
def on_interrupt(call: Callable[[], None]) -> Iterator[None]:
    """Make Ctrl-C, SIGTERM and SIGHUP do nothing but `call`, inside a block in the main thread."""
    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            restore.callback(signal.signal, number, signal.signal(number, lambda *_: call()))
        yield
