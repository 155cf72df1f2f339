"""The first program inside the sandbox: `python -c LAUNCHER ORDER COMMAND...`.

It fills the workspace, sets the limits, and becomes the agent. Just before, it sends the runner the open
workspace over standard input. That tells a sandbox that failed from an agent that did, and keeps
the workspace readable after the sandbox has gone. With it may go a socket that listens on the sandbox's own
loopback, on which the gateway then accepts from outside, and the listener of the filter in `syscalls.py`.
"""

import json
import os
import resource
import shutil
import signal
import socket
import sys


def report_calls(seccomp: int, code: str) -> list[int]:
    """Install a seccomp filter, and return its listener. With no sandbox, the kernel allows only root to."""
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


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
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

    doorbell = socket.socket(fileno=0)
    listeners = [socket.create_server(("127.0.0.1", order["port"]))] if order["port"] else []
    watch = report_calls(*order["filter"]) if order["filter"] else []
    descriptors = [os.open(".", os.O_RDONLY), *(one.fileno() for one in listeners), *watch]
    socket.send_fds(doorbell, [b"w" if watch else b"!"], descriptors)
    doorbell.detach()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execvp(sys.argv[2], sys.argv[2:])
