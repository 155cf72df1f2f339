"""Measure the time that the host keeps from an attempt, by watching its threads in /proc.

Two things count: processes that were stopped or frozen, and threads that waited for a core which other
programs held. Whatever the agent could have brought about itself is left out, so that it cannot earn a retry.
All times are on the monotonic clock.
"""

import math
import os
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from roboproctor.exam.attempt.agent import Exit, RunningAgent
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.session.clocks import WORST_LAG, was_crowded
from roboproctor.exam.worker.pool import first_ready

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 1.0
"""Seconds between two looks."""
MAX_THREADS = 2000
"""How many one look reads, so that an agent that forks without end cannot hold up the runner."""

STOPPED_SHARE, STOPPED_SECONDS = 0.01, 0.25
"""An attempt that ran out of time has no verdict if stops took over this share of its limit and this long."""
LOST_SHARE, LOST_SECONDS = 0.1, 1.0
"""The same for stops and waits for a core together."""
REALTIME_SHARE = 0.25
"""Of the time for which a real-time clock ran, how much may go in waiting for a core."""
GOOD_TIME = 0.9
"""An agent that ends after this share of the limit may have given up for lack of time."""
LONG_STOP = 5.0
"""Seconds of stops after which a crash may come from a time-out, the robot's socket's among them."""


class ThreadTimes(NamedTuple):
    """One thread, as the kernel counts it."""

    process: int
    depth: int
    """How far below the top of its tree its process is."""
    state: bytes
    ran: float
    waited: float
    """Seconds for which it was ready to run, and had no core."""


class Loss(NamedTuple):
    """Between two looks, `seconds` were lost."""

    start: float
    end: float
    seconds: float


class Lost(NamedTuple):
    """What the host took from an attempt."""

    stops: Sequence[Loss] = ()
    waits: Sequence[Loss] = ()

    def since(self, start: float) -> tuple[float, float]:
        """Seconds of stops and of waits from `start` on."""
        stopped, waited = (
            sum(min(loss.seconds, loss.end - start) for loss in losses if loss.end > start) for losses in self
        )
        return stopped, waited


class HostWatch:
    """Looks at the simulator's threads and the agent's, while it waits for the attempt to end."""

    def __init__(self, simulator: int, agent: RunningAgent, time_limit: float, realtime: bool) -> None:
        self._simulator, self._agent = simulator, agent
        self._interval = SHORTEST_INTERVAL
        if not realtime:
            self._interval = min(max(STOPPED_SHARE * time_limit, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        self._stops: list[Loss] = []
        self._agents_stops: list[Loss] = []
        self._waits: list[Loss] = []
        self._at, self._own_cpu = time.monotonic(), time.process_time()
        self._threads = self._read()[0]

    def first_ready(self, watched: list[Any], seconds: float) -> Any:
        """As `workers.first_ready`."""
        deadline = time.monotonic() + seconds
        while True:
            ready = first_ready(watched, max(0.0, min(self._interval, deadline - time.monotonic())))
            self._look()
            if ready or self._at >= deadline:
                return ready

    def lost(self, exit_: Exit, blocked: Sequence[Sequence[float]]) -> Lost:
        """The host's part of what was seen. `blocked` is `PausedClock.blocked`."""
        stops = self._stops + [loss for loss in self._agents_stops if loss.end < exit_.may_stop_from]
        waits = [loss for loss in self._waits if loss.end < exit_.gave_way_at]
        idle = [Loss(*loss) for loss in blocked]
        waits, idle = (
            [loss for loss in losses if not was_crowded(loss.start, loss.end, exit_.crowded_at)]
            for losses in (waits, idle)
        )
        # A simulator that is stopped in mid-step shows as blocked too, so the two are not added.
        if sum(loss.seconds for loss in idle) > sum(loss.seconds for loss in (*stops, *waits)):
            waits = idle
        return Lost(sorted(stops), waits)

    def _read(self) -> tuple[dict[int, ThreadTimes], dict[int, ThreadTimes]]:
        """All the attempt's threads by id, and of those the ones that the agent can send signals to."""
        agents = dict(islice(_tree(self._agent.pid), MAX_THREADS)) if self._agent.pid else {}
        own = {tid: usage for tid, usage in agents.items() if usage.depth >= self._agent.guards}
        return dict(_tree(self._simulator)) | agents, own

    def _look(self) -> None:
        threads, own = self._read()
        now, own_cpu = time.monotonic(), time.process_time()
        span = now - self._at
        ran, waited = time_without_a_core(self._threads, threads, span)
        # If we were held up ourselves, and nothing else of the run got a core either, all was frozen.
        frozen = span - self._interval - ran - (own_cpu - self._own_cpu)
        stopped = {tid: usage.process for tid, usage in threads.items() if usage.state == b"T"}
        if stopped.keys() - own.keys():
            self._stops.append(Loss(self._at, now, span))
        elif frozen > WORST_LAG:
            self._stops.append(Loss(self._at, now, frozen + self._interval))
        elif any(map(_got_sigstop, set(stopped.values()))):
            self._agents_stops.append(Loss(self._at, now, span))
        elif waited > 0:
            self._waits.append(Loss(self._at, now, waited))
        self._at, self._own_cpu, self._threads = now, own_cpu, threads


def time_without_a_core(
    before: dict[int, ThreadTimes], after: dict[int, ThreadTimes], span: float
) -> tuple[float, float]:
    """The CPU seconds that the threads got between two looks, and the time that other programs kept them off.

    An attempt is owed one core. A thread's wait counts only as far as the attempt's other threads did not
    run, so more load of its own can only make the second figure smaller.
    """
    total, longest = 0.0, 0.0
    for tid, now in after.items():
        if (then := before.get(tid)) is None:
            # Others like it may have come and gone unseen.
            total += max(now.ran, span * (now.state == b"R"))
            continue
        ran, waited = now.ran - then.ran, now.waited - then.waited
        if not ran and now.state == then.state == b"R":  # The kernel counts a wait only when it is over.
            waited = span
        total += ran
        longest = max(longest, ran + waited)
    return total, max(0.0, min(longest, span) - total)


def unfair(record: Record, lost: Lost, clock: tuple[float, float] | None) -> str | None:
    """Why the failure in `record` may be the host's doing, if it may.

    Args:
        clock: In real time, when the clock started and when the attempt ended.
    """
    seconds, time_limit, out_of_time = (
        record.seconds or 0.0,
        record.time_limit,
        record.ended_by == "time_limit",
    )
    if clock:
        stopped, waited = lost.since(clock[0])
        if stopped:
            return f"the host stopped the attempt for {stopped:.1f} s while its clock ran"
        if waited > max(WORST_LAG, REALTIME_SHARE * (clock[1] - clock[0])):
            return (
                f"the host kept the attempt waiting for {waited:.1f} s while its clock ran. "
                "Lower -j, or use --slowdown"
            )
    stopped, waited = lost.since(-math.inf)
    if record.ended_by == "exit" and record.exit_code and stopped > LONG_STOP:
        return f"the host stopped the attempt for {stopped:.1f} s, and then the agent crashed"
    if not out_of_time and seconds < GOOD_TIME * time_limit:
        return None
    if out_of_time:  # The agent's supervisor counts from before the sandbox starts, and ended it early.
        stopped += max(0.0, time_limit - seconds)
    if stopped > max(STOPPED_SECONDS, STOPPED_SHARE * time_limit):
        return f"the time ran out, and the host had stopped the attempt for {stopped:.1f} s"
    if stopped + waited > max(LOST_SECONDS, LOST_SHARE * time_limit):
        return f"the time ran out, and the host had kept the attempt waiting for {waited:.1f} s. Lower -j"
    return None


def _read(path: str) -> bytes:
    """Empty if the process has gone."""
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


def _tree(top: int) -> Iterator[tuple[int, ThreadTimes]]:
    """Each thread of the process `top` and of all below it."""
    processes = [(top, 0)]
    for pid, depth in processes:
        with suppress(OSError):
            for tid in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208 (pathlib would double the cost)
                folder = f"/proc/{pid}/task/{tid}"
                processes += [(int(child), depth + 1) for child in _read(f"{folder}/children").split()]
                if state := _read(f"{folder}/stat").rpartition(b") ")[2][:1]:
                    ran, waited, *_ = _read(f"{folder}/schedstat").split() or (0, 0)
                    yield int(tid), ThreadTimes(pid, depth, state, int(ran) / 1e9, int(waited) / 1e9)


def _got_sigstop(pid: int) -> bool:
    """Whether SIGSTOP stopped it. Other stop signals also come from terminals, which an agent can make."""
    return _read(f"/proc/{pid}/stat").split()[-1:] == [b"%d" % signal.SIGSTOP]
