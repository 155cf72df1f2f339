"""A player whose commands run in the sandbox, and who asks for one task after another."""

import json
import queue
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.program import Program, RunningProgram
from roboproctor.exam.agents.request import AgentRequest
from roboproctor.exam.attempt.agent import AttemptContext, Exit, RunningAgent
from roboproctor.exam.attempt.attempt import BRIEF
from roboproctor.exam.play import command_server
from roboproctor.exam.play.command_client import NEXT
from roboproctor.exam.play.folder import PlayerFolder
from roboproctor.exam.play.player import require_name
from roboproctor.exam.sandbox.choice import choose_isolation
from roboproctor.exam.sandbox.isolation import COMMANDS_ONLY, COMMANDS_ONLY_NOTE

if TYPE_CHECKING:
    from roboproctor.exam.play.command_client import RunnerReply

_STOP_SECONDS = 2.0
"""How long, beyond the agent's grace, `next-task` waits for an attempt that may be ending."""


class SandboxedPlayer(Program):
    """An agent of the user's own. It runs on the host, and sends its commands to the sandbox.

    The main thread calls `wait_for_player` before each attempt. Other threads serve the player's commands.

    Args:
        name: The agent's name in the records.
        conditions: The sandbox and its limits.

    Raises:
        BadInput: If no sandbox works.
    """

    folder: PlayerFolder
    """Where the player works, inside `serving`."""

    def __init__(self, name: str, conditions: Conditions) -> None:
        sandbox, problem = choose_isolation(conditions.isolation)
        if problem:
            raise BadInput(f"{problem} To play with no sandbox, leave out --sandbox.")
        server = ["python", "-I", "-S", "-c", Path(command_server.__file__).read_text()]
        super().__init__(AgentRequest(require_name(name), "", conditions, sandbox), server)
        self.conditions = conditions
        self.isolation += COMMANDS_ONLY
        self.limits_note += f" {COMMANDS_ONLY_NOTE}"
        self._asking: queue.SimpleQueue[socket.socket | None] = queue.SimpleQueue()
        self._asker: socket.socket | None = None
        self._title = ""
        self._running: RunningProgram | None = None
        self._task_open = threading.Lock()
        """Held from a `next-task` until that attempt has stopped."""
        self._leaving = False

    @contextmanager
    def serving(self) -> Iterator[PlayerFolder]:
        """Make the player's folder, and answer its commands until the block ends."""
        self.folder = folder = PlayerFolder()
        folder.add_commands()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(str(folder.socket))
            listener.listen()
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            try:
                yield folder
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                folder.socket.unlink(missing_ok=True)
                folder.reset("The sitting is over. No task is left.\n")

    def wait_for_player(self, title: str) -> bool:
        """Wait until the player asks for the next task, and return False if `leave` is called first.

        Args:
            title: What the player is told that it is, such as "Task 1 of 4".
        """
        self._asker, self._title = self._asking.get(), title
        return not self._leaving

    def leave(self) -> None:
        """End the sitting. An attempt that is under way ends as if the agent had exited."""
        self._leaving = True
        self._asking.put(None)
        if (running := self._running) and running.input:
            with suppress(OSError):  # It has just stopped.
                running.input.shutdown(socket.SHUT_WR)

    def report_failed_start(self, reason: str) -> None:
        """Tell the player, if it is still waiting for a task, that this one could not be started."""
        if self._asker:
            self._task_open.release()
            self._answer_asker(f"{self._title} could not be started: {reason}. Run next-task.", 1)

    def start(self, context: AttemptContext) -> RunningAgent:
        self.folder.reset((context.workspace / BRIEF).read_text(encoding="utf-8"))
        self._running = running = self._start(context, self.folder.workspace)
        if self._leaving:
            self.leave()
        brief = self.folder.workspace / BRIEF
        self._answer_asker(f"{self._title} has begun, and you have {context.time_limit:g} s. Read {brief}", 0)
        return _PlayersAttempt(running, self)

    def note_stopped(self) -> None:
        """Refuse commands from now on, and accept `next-task`."""
        self._running = None
        self._task_open.release()

    def _fingerprint(self) -> str:
        return ""  # The command server is ours, and says nothing of the player.

    def _answer_asker(self, text: str, status: int) -> None:
        assert self._asker
        with self._asker:
            _reply(self._asker, text, status)
        self._asker = None

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            if client.recv(16) == NEXT.encode():
                if self._task_open.acquire(timeout=self.grace_seconds + _STOP_SECONDS):
                    self._asking.put(client.dup())
                else:
                    _reply(client, "This task is still open. To end it, run: sandbox robot finish", 1)
            elif running := self._running:
                _reply(client, "", None)
                if running.input:
                    socket.send_fds(running.input, [b"!"], [client.fileno()])
            else:
                _reply(client, "No task is open. Run next-task.", 1)


class _PlayersAttempt(RunningAgent):
    """The command server during one attempt. It tells the player when it has stopped."""

    def __init__(self, running: RunningProgram, player: SandboxedPlayer) -> None:
        self.workspace, self.pid, self.wrapper_depth = running.workspace, running.pid, running.wrapper_depth
        self._running, self._player = running, player

    def fileno(self) -> int:
        return self._running.fileno()

    def stop(self) -> Exit:
        try:
            return self._running.stop()
        finally:
            self._player.note_stopped()


def _reply(client: socket.socket, text: str, status: int | None) -> None:
    reply: RunnerReply = {"text": text, "status": status}
    with suppress(OSError):  # The client has gone.
        client.send(json.dumps(reply).encode())
