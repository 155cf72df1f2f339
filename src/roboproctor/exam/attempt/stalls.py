"""Measure the time that the host keeps from an attempt, and decide whether that made a failure unfair.

Two things count: *stops*, in which processes were stopped or frozen, and *waits*, in which threads waited
for a core that other programs held. Whatever the agent could have brought about itself is left out, so that
it cannot earn a retry. All times are in seconds, on the monotonic clock.
"""

import math
import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from roboproctor.exam.attempt.agent import Exit, RunningAgent
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.session.clocks import WORST_LAG, was_crowded
from roboproctor.host.threads import RUNNABLE, STOPPED, ThreadTimes, stopped_by_sigstop, threads_below
from roboproctor.host.waiting import Waitable, first_ready

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 1.0
"""Seconds between two samples of the threads."""
MAX_THREADS = 2000
"""How many threads one sample reads, so that an agent that forks without end cannot hold up the runner."""

STOPPED_SHARE, STOPPED_SECONDS = 0.01, 0.25
"""An attempt that ran out of time has no verdict if stops took over this share of its limit and this long."""
LOST_SHARE, LOST_SECONDS = 0.1, 1.0
"""The same for stops and waits together."""
REALTIME_SHARE = 0.25
"""The share of the time for which a real-time clock ran that may go in waits."""
NEAR_THE_LIMIT = 0.9
"""An agent that ends after this share of its time limit may have given up for lack of time."""
LONG_STOP = 5.0
"""Seconds of stops after which an agent's crash may come from a time-out, such as the robot socket's."""


class Stall(NamedTuple):
    """A span from `start` to `end`, of which `seconds` were lost."""

    start: float
    end: float
    seconds: float


class Stalls(NamedTuple):
    """All the time that the host took from an attempt."""

    stops: Sequence[Stall] = ()
    waits: Sequence[Stall] = ()

    def since(self, start: float) -> tuple[float, float]:
        """Return the seconds of stops and the seconds of waits from `start` on."""
        stopped, waited = (
            sum(min(stall.seconds, stall.end - start) for stall in stalls if stall.end > start)
            for stalls in self
        )
        return stopped, waited


class StallMonitor:
    """Samples the simulator's threads and the agent's while it waits for the attempt to end.

    Args:
        simulator: The process id of the worker that hosts the scene.
        agent: The agent at work.
        time_limit: The attempt's. On the paused clock, a longer one is sampled less often.
        realtime: Whether the attempt is on the real-time clock.
    """

    def __init__(self, simulator: int, agent: RunningAgent, time_limit: float, realtime: bool) -> None:
        self._simulator, self._agent = simulator, agent
        self._interval = SHORTEST_INTERVAL
        if not realtime:
            self._interval = min(max(STOPPED_SHARE * time_limit, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        self._stops: list[Stall] = []
        self._agent_stops: list[Stall] = []
        self._waits: list[Stall] = []
        self._sampled_at, self._runner_cpu = time.monotonic(), time.process_time()
        self._threads = self._read_threads()[0]

    def wait(self, watched: Sequence[Waitable], seconds: float) -> Waitable | None:
        """Keep sampling until one of `watched` can be read, and return it. Return None after `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            ready = first_ready(watched, max(0.0, min(self._interval, deadline - time.monotonic())))
            self._sample()
            if ready or self._sampled_at >= deadline:
                return ready

    def stalls(self, exit_: Exit, blocked: Sequence[tuple[float, float, float]]) -> Stalls:
        """Return the stalls that were seen, without those that the agent may have caused.

        Args:
            exit_: How the agent stopped, which tells when it loaded the cores or signalled its processes.
            blocked: The worker's `Clock.blocked`.
        """
        stops = self._stops + [stall for stall in self._agent_stops if stall.end < exit_.may_stop_from]
        waits = [stall for stall in self._waits if stall.end < exit_.reprioritised_at]
        idle = [Stall(*span) for span in blocked]
        waits, idle = (
            [stall for stall in stalls if not was_crowded(stall.start, stall.end, exit_.crowded_at)]
            for stalls in (waits, idle)
        )
        # A simulator that is stopped in mid-step shows as blocked too, so the two are not added.
        if sum(stall.seconds for stall in idle) > sum(stall.seconds for stall in (*stops, *waits)):
            waits = idle
        return Stalls(sorted(stops), waits)

    def _read_threads(self) -> tuple[dict[int, ThreadTimes], set[int]]:
        """Return all the attempt's threads by id, and the ids of those that the agent can signal."""
        agent_tree = dict(islice(threads_below(self._agent.pid), MAX_THREADS)) if self._agent.pid else {}
        in_reach = {tid for tid, thread in agent_tree.items() if thread.depth >= self._agent.wrapper_depth}
        return dict(threads_below(self._simulator)) | agent_tree, in_reach

    def _sample(self) -> None:
        threads, in_reach = self._read_threads()
        before, now, runner_cpu = self._sampled_at, time.monotonic(), time.process_time()
        span = now - before
        ran, waited = time_without_a_core(self._threads, threads, span)
        # If the runner was held up itself, and nothing else of the run got a core either, all was frozen.
        frozen = span - self._interval - ran - (runner_cpu - self._runner_cpu)
        stopped = {tid: thread.process for tid, thread in threads.items() if thread.state == STOPPED}
        if stopped.keys() - in_reach:
            self._stops.append(Stall(before, now, span))
        elif frozen > WORST_LAG:
            self._stops.append(Stall(before, now, frozen + self._interval))
        # Other stop signals also come from terminals, which an agent can make.
        elif any(map(stopped_by_sigstop, set(stopped.values()))):
            self._agent_stops.append(Stall(before, now, span))
        elif waited > 0:
            self._waits.append(Stall(before, now, waited))
        self._sampled_at, self._runner_cpu, self._threads = now, runner_cpu, threads


def time_without_a_core(
    before: dict[int, ThreadTimes], after: dict[int, ThreadTimes], span: float
) -> tuple[float, float]:
    """Compare two samples of an attempt's threads, taken `span` seconds apart.

    An attempt is owed one core. A thread's wait counts only as far as the attempt's other threads did not
    run, so more load of its own can only make the second figure smaller.

    Returns:
        The CPU seconds that the threads got, and the seconds for which other programs kept them off a core.
    """
    total, longest = 0.0, 0.0
    for tid, now in after.items():
        if (then := before.get(tid)) is None:
            # Others like it may have come and gone unseen.
            total += max(now.ran, span * (now.state == RUNNABLE))
            continue
        ran, waited = now.ran - then.ran, now.waited - then.waited
        if not ran and now.state == then.state == RUNNABLE:  # The kernel counts a wait only when it is over.
            waited = span
        total += ran
        longest = max(longest, ran + waited)
    return total, max(0.0, min(longest, span) - total)


def host_fault(record: Record, stalls: Stalls, clock: tuple[float, float] | None) -> str | None:
    """Return why a failure may be the host's doing, or None if the failure stands.

    Args:
        record: The failed attempt.
        stalls: What the host took from it.
        clock: In real time, when the clock started and when the attempt ended.
    """
    seconds, time_limit = record.seconds or 0.0, record.time_limit
    out_of_time = record.ended_by == "time_limit"
    if clock:
        stopped, waited = stalls.since(clock[0])
        if stopped:
            return f"the host stopped the attempt for {stopped:.1f} s while its clock ran"
        if waited > max(WORST_LAG, REALTIME_SHARE * (clock[1] - clock[0])):
            return (
                f"the host kept the attempt waiting for {waited:.1f} s while its clock ran. "
                "Lower -j, or use --slowdown"
            )
    stopped, waited = stalls.since(-math.inf)
    if record.ended_by == "exit" and record.exit_code and stopped > LONG_STOP:
        return f"the host stopped the attempt for {stopped:.1f} s, and then the agent crashed"
    if not out_of_time and seconds < NEAR_THE_LIMIT * time_limit:
        return None
    if out_of_time:  # The agent's supervisor counts from before the sandbox starts, and ended it early.
        stopped += max(0.0, time_limit - seconds)
    if stopped > max(STOPPED_SECONDS, STOPPED_SHARE * time_limit):
        return f"the time ran out, and the host had stopped the attempt for {stopped:.1f} s"
    if stopped + waited > max(LOST_SECONDS, LOST_SHARE * time_limit):
        return f"the time ran out, and the host had kept the attempt waiting for {waited:.1f} s. Lower -j"
    return None
