"""The script behind a player's commands: `command_client.py FOLDER next`, or `... FOLDER run WORD...`.

It runs on the host, with only the standard library. It first sends the runner one of the two verbs. The
runner either gives a `RunnerReply` that ends the matter, or lets it go on and hands it to
`command_server.py`.
"""

import json
import signal
import socket
import sys
from pathlib import Path

TYPE_CHECKING = False  # Importing `typing` would slow every command.
if TYPE_CHECKING:
    from typing import TypedDict

    from roboproctor.exam.play.command_server import CommandRequest

    class RunnerReply(TypedDict):
        """Text to show, and the status to exit with. A status of None lets a command go on."""

        text: str
        status: int | None


NEXT, RUN = "next", "run"
SOCKET, WORKSPACE = "socket", "workspace"
"""Their names in the sitting's folder."""
MAX_COMMAND_BYTES = 100_000


def run_in_sandbox(connection: socket.socket, workspace: Path, words: list[str]) -> int:
    """Send a command with our standard streams, and return its exit status."""
    try:
        folder = str(Path.cwd().relative_to(workspace))
    except (ValueError, OSError):
        folder = "."
    request: CommandRequest = {"words": words if words[1:] else ["sh", "-c", *words], "folder": folder}
    if len(message := json.dumps(request).encode()) > MAX_COMMAND_BYTES:
        sys.exit(f"A command has at most {MAX_COMMAND_BYTES} bytes. Put it in a file in the workspace.")
    socket.send_fds(connection, [message], [0, 1, 2])
    if not (status := connection.recv(16)):
        raise ConnectionResetError
    return int(status)


def main(folder: str, verb: str, *words: str) -> int:
    """Carry out one verb, and return the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if (verb == RUN) != bool(words):
        sys.exit("Usage: sandbox 'SHELL COMMAND', or sandbox PROGRAM ARGUMENT..., or next-task")
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        connection.connect(str(Path(folder, SOCKET)))
        connection.send(verb.encode())
        reply: RunnerReply = json.loads(connection.recv(2**16))
    except (OSError, ValueError):
        sys.exit("The sitting is over. No task is left.")
    if reply["status"] is not None:
        print(reply["text"], file=sys.stderr if reply["status"] else sys.stdout)
        return reply["status"]
    try:
        return run_in_sandbox(connection, Path(folder, WORKSPACE), list(words))
    except OSError:
        sys.exit("The attempt has ended, and this command with it. Run next-task.")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
