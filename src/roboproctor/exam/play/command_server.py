"""A script that runs a player's commands inside the sandbox, until the runner closes its standard input.

That input is a socket, on which the runner passes one connection from `command_client.py` for each command.
The command is given the client's own standard streams. What this script prints is the attempt's log.
"""

import contextlib
import json
import os
import select
import shlex
import signal
import socket
import subprocess
import threading
import time
from typing import TypedDict

MAX_REQUEST_BYTES = 2**17
_START = time.monotonic()


class CommandRequest(TypedDict):
    """One command: its words, and the folder to run it in, relative to the workspace."""

    words: list[str]
    folder: str


def run(client: socket.socket) -> None:
    """Run the command that a client sends, and answer with its exit status."""
    with client, contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as streams:
        message, descriptors, _, _ = socket.recv_fds(client, MAX_REQUEST_BYTES, 3, socket.MSG_CMSG_CLOEXEC)
        for descriptor in descriptors:
            streams.callback(os.close, descriptor)
        stdin, stdout, stderr = descriptors
        request: CommandRequest = json.loads(message)
        log(f"$ {shlex.join(request['words'])}")
        try:
            process = subprocess.Popen(
                request["words"],
                cwd=request["folder"],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            os.write(stderr, f"{error}\n".encode(errors="replace"))
            status = 127
        else:
            streams.close()  # Or a reader of the client's output would wait for us.
            status = wait(process, client)
        if status:
            log(f"exit status {status}")
        client.send(str(status).encode())


def wait(process: "subprocess.Popen[bytes]", client: socket.socket) -> int:
    """Return a command's exit status as a shell would. It is killed if its client goes first."""
    exited = os.pidfd_open(process.pid)
    if exited not in select.select([exited, client.fileno()], [], [])[0]:
        os.killpg(process.pid, signal.SIGKILL)
    os.close(exited)
    status = process.wait()
    return status if status >= 0 else 128 - status


def log(line: str) -> None:
    """Add a line to the attempt's output, with the seconds since the sandbox started."""
    os.write(1, f"[{time.monotonic() - _START:7.1f} s] {line}\n".encode(errors="replace"))


def main() -> None:
    """Serve each connection in a thread, so that commands can run side by side."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # So that `pkill python` does not end the attempt.
    runner = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(runner, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
        threading.Thread(target=run, args=[socket.socket(fileno=descriptors[0])], daemon=True).start()


if __name__ == "__main__":
    main()
