"""The supervisor: a script that keeps one agent's processes within limits, and ends them with the attempt.

It reads a `SupervisorOrder`, as one line of JSON, from standard input. At a second line, or when that input
closes, it kills everything, so it also cleans up after a runner that was killed. Last, it writes a
`SupervisorReport` as JSON to standard output. It is the subreaper of all that the agent starts, so a daemon
cannot slip away.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, TypedDict

PR_SET_CHILD_SUBREAPER = 36
INTERVAL = 0.1
"""Seconds between two checks of the limits."""
OVERTIME = 1.0
"""Seconds past the time limit after which the supervisor ends the agent itself."""
SANDBOX_PROCESSES = 2
"""Bubblewrap's own, which do not count against the agent."""


class SupervisorOrder(TypedDict):
    """The command to run, and its limits.

    Attributes:
        variables: Its whole environment.
        folder: Its working folder.
        output: The file for what it prints.
        launcher_socket: The inherited descriptor that becomes its standard input.
        time_limit: In seconds.
        memory_folders: The folders inside the sandbox whose files count as memory.
    """

    command: list[str]
    variables: dict[str, str]
    folder: str
    output: str
    launcher_socket: int
    time_limit: float
    memory_mb: int
    processes: int
    output_bytes: int
    memory_folders: list[str]


class SupervisorReport(TypedDict):
    """How the command ended.

    Attributes:
        code: Its exit status, negative for a signal. None if it had to be killed.
        exceeded: The limit for which it was killed, if any.
        crowded_at: Each time on the monotonic clock when it had more threads ready to run than cores.
    """

    code: int | None
    exceeded: Literal["memory_limit", "process_limit", "time_limit"] | None
    crowded_at: list[float]


def read(path: str) -> bytes:
    """Return the content of a file in /proc, or nothing if its process has gone."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def threads() -> Iterator[tuple[int, str]]:
    """Yield the process id and /proc folder of each thread below this process, parents first."""
    processes = [os.getpid()]
    for pid in processes:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                processes += map(int, read(f"{thread}/children").split())
                if pid != processes[0]:
                    yield pid, str(thread)


def kilobytes(path: str, *fields: bytes) -> int:
    """Add up the named `fields` of a /proc file such as `status`."""
    return sum(int(line.split()[1]) for line in read(path).split(b"\n") if line.startswith(fields))


def check_limits(order: SupervisorOrder, report: SupervisorReport) -> None:
    """Note in `report` whether the agent is over a limit, or has more threads ready to run than cores."""
    living: dict[int, str] = {}
    runnable = 0
    for count, (pid, thread) in enumerate(threads(), 1):
        if count > order["processes"] + SANDBOX_PROCESSES:
            report["exceeded"] = "process_limit"
            report["crowded_at"].append(time.monotonic())
            return
        state = read(f"{thread}/stat").rpartition(b") ")[2][:1]
        runnable += state == b"R"
        if state != b"Z":  # A process whose first thread has left shows its memory only in the others.
            living[pid] = thread
    if runnable > len(os.sched_getaffinity(0)):
        report["crowded_at"].append(time.monotonic())
    in_files = kilobytes_in_files(list(living.values()), order["memory_folders"])

    def over(file: str, private: tuple[bytes, ...], shared: bytes) -> bool:
        own = sum(
            kilobytes(f"{t}/{file}", *private) or kilobytes(f"{t}/status", b"RssAnon:", b"VmSwap:")
            for t in living.values()
        )
        mapped = sum(kilobytes(f"{t}/{file}", shared) for t in living.values())  # Mostly those same files.
        return own + max(mapped, in_files) > order["memory_mb"] << 10

    # Forks share pages, so the quick sum is too high; the exact one is slow, and a process can hide it.
    if over("status", (b"RssAnon:", b"VmSwap:"), b"RssShmem:") and over(
        "smaps_rollup", (b"Pss_Anon:", b"SwapPss:"), b"Pss_Shmem:"
    ):
        report["exceeded"] = "memory_limit"


def kilobytes_in_files(living: list[str], folders: list[str]) -> int:
    """Measure the memory that no process need map: files in `folders`, and those made by memfd_create."""
    sizes: dict[object, int] = {}
    for folder in folders if len(living) > SANDBOX_PROCESSES else ():
        with contextlib.suppress(OSError):
            inside = os.statvfs(f"{living[-1]}/root{folder}")
            sizes[folder] = (inside.f_blocks - inside.f_bfree) * inside.f_frsize
    for thread in living:
        with contextlib.suppress(OSError):
            for file in Path(thread, "fd").iterdir():
                if str(file.readlink()).startswith("/memfd:"):
                    sizes[file.stat().st_ino] = file.stat().st_blocks * 512
    return sum(sizes.values()) >> 10


def kill_all() -> None:
    """Kill and reap every process below this one."""
    while True:
        for pid, _ in threads():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.002)


def copy_output(source: int, output: BinaryIO, limit: int) -> bool:
    """Copy what `source` has to `output`, up to `limit` bytes in all. Return False at the end of input."""
    chunk = os.read(source, 2**16)
    if (space := limit - output.tell()) >= 0:
        output.write(chunk[:space])
        if len(chunk) > space:
            output.write(f"\n[output cut at {limit} bytes]\n".encode())
    return bool(chunk)


def exit_code(agent: int) -> int | None:
    """Reap the processes that have exited, orphans included.

    Returns:
        The exit status of the process `agent` if it is among them, negative for a signal.
    """
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == agent:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def main() -> None:
    """Run the order's command until it exits, exceeds a limit or is stopped, and then report."""
    order: SupervisorOrder = json.loads(sys.stdin.buffer.readline())
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    wakeup_read, wakeup_write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup_write, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # As a scheduler sends it to a whole job.
    report: SupervisorReport = {"code": None, "exceeded": None, "crowded_at": []}
    printed, printing = os.pipe()

    with Path(order["output"]).open("wb", buffering=0) as output:
        try:
            agent = subprocess.Popen(
                order["command"],
                cwd=order["folder"],
                env=order["variables"],
                stdin=order["launcher_socket"],
                stdout=printing,
                stderr=printing,
                process_group=0,
            )
            os.close(printing)
            os.close(order["launcher_socket"])
            watched, next_check = [sys.stdin.fileno(), wakeup_read, printed], 0.0
            # The runner keeps the time limit. This is for when it cannot, as after Ctrl-Z.
            deadline = time.monotonic() + order["time_limit"] + OVERTIME
            while report["code"] is None and not report["exceeded"]:
                ready = select.select(watched, [], [], INTERVAL)[0]
                if printed in ready and not copy_output(printed, output, order["output_bytes"]):
                    watched.remove(printed)
                if wakeup_read in ready:
                    os.read(wakeup_read, 4096)
                    report["code"] = exit_code(agent.pid)
                if time.monotonic() > next_check:
                    check_limits(order, report)
                    next_check = time.monotonic() + INTERVAL
                if sys.stdin.fileno() in ready:
                    break
                if time.monotonic() > deadline:
                    report["exceeded"] = "time_limit"
        finally:
            kill_all()
        while select.select([printed], [], [], 0)[0] and copy_output(printed, output, order["output_bytes"]):
            pass
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(report).encode())


if __name__ == "__main__":
    main()
