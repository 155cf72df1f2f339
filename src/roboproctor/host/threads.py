"""Read from /proc how long threads have run, and how long they have waited for a core.

Workers import this, so it needs only the standard library.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

RUNNABLE, STOPPED = b"R", b"T"
"""Two values of `ThreadTimes.state`: running or waiting for a core, and stopped by a signal."""


class ThreadTimes(NamedTuple):
    """One thread, as the kernel's scheduler counts it.

    Attributes:
        process: The id of its process.
        depth: How many generations its process is below the top of the tree.
        state: The kernel's letter for what it is doing, such as `RUNNABLE`.
        ran: Seconds for which it has had a core.
        waited: Seconds for which it was ready to run, and had no core.
    """

    process: int
    depth: int
    state: bytes
    ran: float
    waited: float


def threads_below(top: int) -> Iterator[tuple[int, ThreadTimes]]:
    """Yield the id and times of each thread of the process `top` and of its descendants, parents first."""
    processes = [(top, 0)]
    for pid, depth in processes:
        with suppress(OSError):
            for tid in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208 (pathlib would double the cost)
                folder = f"/proc/{pid}/task/{tid}"
                processes += [(int(child), depth + 1) for child in _read(f"{folder}/children").split()]
                if state := _read(f"{folder}/stat").rpartition(b") ")[2][:1]:
                    yield int(tid), ThreadTimes(pid, depth, state, *_ran_and_waited(folder))


def seconds_waited_for_a_core() -> float:
    """Return how long the calling thread has been ready to run without a core. It is 0 if unknown."""
    return _ran_and_waited("/proc/thread-self")[1]


def stopped_by_sigstop(pid: int) -> bool:
    """Return whether SIGSTOP stopped the process, and not one of the stop signals that terminals send."""
    return _read(f"/proc/{pid}/stat").split()[-1:] == [b"%d" % signal.SIGSTOP]


def _ran_and_waited(thread_folder: str) -> tuple[float, float]:
    ran, waited, *_ = _read(f"{thread_folder}/schedstat").split() or (0, 0)
    return int(ran) / 1e9, int(waited) / 1e9


def _read(path: str) -> bytes:
    """Return the content of a file in /proc, or nothing if its process has gone."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.read(descriptor, 2**16)
    except OSError:
        return b""
    finally:
        os.close(descriptor)
