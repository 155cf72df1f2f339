"""The supervisor: a script that keeps one agent's processes within limits, and ends them with the attempt.

It reads its order, one line of JSON, from standard input, and kills everything at a second line or when that
closes. So it also cleans up after a runner that was killed. Its report is one line of JSON on standard
output. It is the reaper of all that the agent starts, so a daemon cannot slip away.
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
from typing import Any, BinaryIO

PR_SET_CHILD_SUBREAPER = 36
INTERVAL = 0.1
OVERTIME = 1.0
SANDBOX_PROCESSES = 2
"""Bubblewrap's own, which do not count against the agent."""


def read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:  # The process has gone.
        return b""


def threads() -> Iterator[tuple[int, str]]:
    """The process id and /proc folder of each thread below this process, parents first."""
    processes = [os.getpid()]
    for pid in processes:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                processes += map(int, read(f"{thread}/children").split())
                if pid != processes[0]:
                    yield pid, str(thread)


def kilobytes(path: str, *fields: bytes) -> int:
    return sum(int(line.split()[1]) for line in read(path).split(b"\n") if line.startswith(fields))


def inspect(order: dict[str, Any], report: dict[str, Any]) -> None:
    """Note in `report` whether the agent is over a limit, or swamps the cores."""
    living: dict[int, str] = {}
    runnable = 0
    for count, (pid, thread) in enumerate(threads(), 1):
        if count > order["processes"] + SANDBOX_PROCESSES:
            report["broke"] = "process_limit"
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
        return bool(own + max(mapped, in_files) > order["memory_mb"] << 10)

    # Forks share pages, so the quick sum is too high; the exact one is slow, and a process can hide it.
    if over("status", (b"RssAnon:", b"VmSwap:"), b"RssShmem:") and over(
        "smaps_rollup", (b"Pss_Anon:", b"SwapPss:"), b"Pss_Shmem:"
    ):
        report["broke"] = "memory_limit"


def kilobytes_in_files(living: list[str], folders: list[str]) -> int:
    """Memory that no process need map: the sandbox's `folders`, and files made by memfd_create."""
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


def relay(source: int, output: BinaryIO, limit: int) -> bool:
    """Move what is waiting to `output`, up to `limit` bytes in all. False once nobody writes any more."""
    chunk = os.read(source, 2**16)
    if (room := limit - output.tell()) >= 0:
        output.write(chunk[:room])
        if len(chunk) > room:
            output.write(f"\n[output cut at {limit} bytes]\n".encode())
    return bool(chunk)


def exit_code(agent: int) -> int | None:
    """Reap what has exited, orphans included.

    The agent's status if it is among them: for a signal, negative.
    """
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == agent:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    alarm, bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # As a scheduler sends it to a whole job.
    report: dict[str, Any] = {"code": None, "broke": None, "crowded_at": []}
    printed, sink = os.pipe()

    with Path(order["output"]).open("wb", buffering=0) as output:
        try:
            agent = subprocess.Popen(
                order["command"],
                cwd=order["folder"],
                env=order["variables"],
                stdin=order["doorbell"],
                stdout=sink,
                stderr=sink,
                process_group=0,
            )
            os.close(sink)
            os.close(order["doorbell"])
            watched, due = [sys.stdin.fileno(), alarm, printed], 0.0
            # The runner keeps the time limit. This is for when it cannot, as after Ctrl-Z.
            deadline = time.monotonic() + order["time_limit"] + OVERTIME
            while report["code"] is None and not report["broke"]:
                ready = select.select(watched, [], [], INTERVAL)[0]
                if printed in ready and not relay(printed, output, order["output_bytes"]):
                    watched.remove(printed)
                if alarm in ready:
                    os.read(alarm, 4096)
                    report["code"] = exit_code(agent.pid)
                if time.monotonic() > due:
                    inspect(order, report)
                    due = time.monotonic() + INTERVAL
                if sys.stdin.fileno() in ready:
                    break
                if time.monotonic() > deadline:
                    report["broke"] = "time_limit"
        finally:
            kill_all()
        while select.select([printed], [], [], 0)[0] and relay(printed, output, order["output_bytes"]):
            pass
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(report).encode())


if __name__ == "__main__":
    main()
