"""A script that is the first program inside the sandbox: `python -c LAUNCHER ORDER COMMAND...`.

It fills the workspace, sets the limits, reports to the runner, and then becomes the agent. The report tells
a sandbox that failed from an agent that did. It goes over standard input, which is a socket, with these
descriptors in this order:

1. The workspace, which so stays readable after the sandbox has gone.
2. If the order has a port, a socket that listens there, on which the gateway accepts from outside.
3. If it could be installed, the listener of the filter in `syscalls.py`.
"""

import json
import os
import resource
import shutil
import signal
import socket
import sys

TYPE_CHECKING = False  # Importing `typing` would slow the start of every attempt.
if TYPE_CHECKING:
    from typing import TypedDict

    class LauncherOrder(TypedDict):
        """What to do before the agent's command runs.

        Attributes:
            copies: Each (source, destination) folder to copy.
            rlimits: Resource limits, by their names in the `resource` module.
            port: The port on which to listen for the gateway, if the sandbox has a loopback of its own.
            syscall_filter: What `syscalls.syscall_filter` returns.
            keep_input: Whether the command gets the socket as its standard input, and not /dev/null.
        """

        copies: list[tuple[str, str]]
        rlimits: dict[str, int]
        port: int | None
        syscall_filter: tuple[int, str] | None
        keep_input: bool


READY, READY_WITH_FILTER = b"!", b"w"
"""The launcher's one-byte report. The second says that the last descriptor is the filter's listener."""


def install_filter(seccomp: int, code: str) -> list[int]:
    """Install a seccomp filter, and return a list of its listener, or an empty one on failure.

    With no sandbox, the kernel lets only root do so.
    """
    try:
        import ctypes
    except ImportError:
        return []
    instructions = ctypes.create_string_buffer(bytes.fromhex(code))
    program = (ctypes.c_ulong * 2)(len(instructions) // 8, ctypes.addressof(instructions))
    set_filter, with_listener, at_full_speed = 1, 8, 4
    arguments = map(ctypes.c_long, (seccomp, set_filter, with_listener | at_full_speed))
    listener = ctypes.CDLL(None).syscall(*arguments, program)
    return [listener] if listener >= 0 else []


def main() -> None:
    """Carry out the order, report to the runner, and replace this process with the command."""
    order: LauncherOrder = json.loads(sys.argv[1])
    for source, destination in order["copies"]:
        shutil.copytree(source, destination, dirs_exist_ok=True)
    for name, wanted in order["rlimits"].items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(getattr(resource, name), (limit, limit))
    os.nice(10)
    with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123 (pathlib takes 10 ms to import)
        score.write("1000")  # If the host runs out of memory, the agent goes before the simulator.
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if not shutil.which(sys.argv[2]):  # After the report, this would count as the agent's own crash.
        sys.exit(f"its sandbox has no program {sys.argv[2]}")

    runner = socket.socket(fileno=0)
    listeners = [socket.create_server(("127.0.0.1", order["port"]))] if order["port"] else []
    watch = install_filter(*order["syscall_filter"]) if order["syscall_filter"] else []
    descriptors = [os.open(".", os.O_RDONLY), *(one.fileno() for one in listeners), *watch]
    socket.send_fds(runner, [READY_WITH_FILTER if watch else READY], descriptors)
    runner.detach()
    if not order["keep_input"]:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execvp(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    main()
