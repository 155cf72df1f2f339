"""The two clocks: the paused one plays rows as they are given, and the real-time one by the wall clock.

A clock's methods are called with the session's lock held.
"""

import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from roboproctor.host.threads import seconds_waited_for_a_core
from roboproctor.sim.world import Floats

Tick = Callable[[Floats | None], bool]
"""Plays one row, or holds still for None, and says whether the attempt goes on."""

WORST_LAG = 0.5
"""Seconds by which one tick may be late before the clock counts as lost."""
LATE_SHARE, LATE_TICKS = 0.05, 20
"""The clock is also lost when more than this share, and this number, of ticks were over a period late."""
SERVING_SHARE = 0.3
"""A late tick is put down to the examinee's own calls if serving them took this share of its lag."""
CROWD_MARGIN = 0.5
"""Seconds before and after a span within which the agent's overloading the cores still counts for it."""
NOTICEABLE = 0.002
"""Seconds for which one `act` must be blocked before that is noted."""


@dataclass
class Timing:
    """How well the real-time clock was kept.

    Attributes:
        ticks: How many control steps it played.
        late_ticks: How many of them were over a period late.
        worst_lag: Seconds by which the worst of them was late.
        excused_ticks: How many of the late ones the agent caused, by its calls or by overloading the cores.
    """

    ticks: int = 0
    late_ticks: int = 0
    worst_lag: float = 0.0
    excused_ticks: int = 0

    @property
    def kept(self) -> bool:
        """Whether the ticks were punctual enough for the attempt to count as real time."""
        return self.worst_lag <= WORST_LAG and self.late_ticks <= max(LATE_TICKS, LATE_SHARE * self.ticks)


def was_crowded(start: float, end: float, crowded_at: Sequence[float]) -> bool:
    """Return whether the agent overloaded the cores between `start` and `end`, or near that span.

    Args:
        crowded_at: The sorted times at which it had more threads ready to run than the host has cores.
    """
    return bisect_left(crowded_at, start - CROWD_MARGIN) < bisect_left(crowded_at, end + CROWD_MARGIN)


def timing_due_to_host(
    ticks: int,
    late: Sequence[Sequence[float]],
    crowded_at: Sequence[float],
    stops: Sequence[Sequence[float]] = (),
) -> Timing:
    """Return the timing with only those late ticks that the agent did not cause by overloading the cores.

    Only they can cost an attempt its verdict, so that an agent cannot earn another try.

    Args:
        ticks: How many ticks there were in all.
        late: (due, lag) of each late tick.
        crowded_at: As for `was_crowded`.
        stops: (start, end, ...) of each span in which the host stopped the attempt. A tick that fell due in
            one is the host's, however busy the agent was.
    """
    lags = [
        lag
        for due, lag in late
        if not was_crowded(due, due + lag, crowded_at) or any(stop[0] <= due <= stop[1] for stop in stops)
    ]
    return Timing(ticks, len(lags), max(lags, default=0.0))


class Clock(ABC):
    """Decides when a session's rows are played. Its times are seconds on the machine's monotonic clock.

    Attributes:
        timing: How well the wall clock was kept. None on the paused clock.
        late: (due, lag) of each late tick, except those that the examinee's own calls held up.
        serving_time: Returns the CPU seconds spent on serving the examinee's calls so far.
        helping_time: Returns the CPU seconds of the threads that render and solve kinematics.
        blocked: On the paused clock, (start, end, seconds) of each `act` in which the worker spent `seconds`
            neither running nor waiting for a core.
        started: When the wall clock began to drive the world, if it has.
    """

    timing: Timing | None = None
    late: Sequence[tuple[float, float]] = ()
    serving_time: Callable[[], float] = staticmethod(lambda: 0.0)
    helping_time: Callable[[], float] = staticmethod(lambda: 0.0)
    blocked: Sequence[tuple[float, float, float]] = ()
    started: float | None = None

    @abstractmethod
    def schedule(self, rows: Floats, delay: int) -> None:
        """Play `rows` after `delay` more steps, in place of whatever was planned from then on."""

    @abstractmethod
    def after(self, steps: int) -> "Future[None]":
        """Return a future that is done once the next `steps` steps are over, or will never be played."""

    @abstractmethod
    def clear(self) -> None:
        """Forget the rows that are planned."""


class PausedClock(Clock):
    """Plays rows as soon as they are given. The world waits in between, so no plan is ever left over."""

    blocked: list[tuple[float, float, float]]

    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._waited = 0.0
        self.blocked = []

    def schedule(self, rows: Floats, delay: int) -> None:
        start, cpu = time.monotonic(), time.process_time()
        for row in [*[None] * delay, *rows]:
            if not self._tick(row):
                break
        end = time.monotonic()
        if (idle := end - start - (time.process_time() - cpu)) > NOTICEABLE:
            before, self._waited = self._waited, seconds_waited_for_a_core()
            if (idle := idle - max(0.0, self._waited - before)) > NOTICEABLE:
                self.blocked.append((start, end, idle))

    def after(self, steps: int) -> "Future[None]":
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def clear(self) -> None:
        pass


class RealtimeClock(Clock):
    """Plays one step every `period` seconds from the first action on, whether or not a row is planned."""

    timing: Timing
    late: list[tuple[float, float]]

    def __init__(self, tick: Tick, period: float, lock: threading.RLock) -> None:
        self._tick, self._period, self._lock = tick, period, lock
        self._plan: list[Floats | None] = []
        self._waiting: list[tuple[int, Future[None]]] = []
        self._thread: threading.Thread | None = None
        self.timing, self.late = Timing(), []

    def schedule(self, rows: Floats, delay: int) -> None:
        self._plan += [None] * (delay - len(self._plan))
        self._plan[delay:] = rows
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="clock", daemon=True)
            self._thread.start()

    def after(self, steps: int) -> "Future[None]":
        done: Future[None] = Future()
        self._waiting.append((self.timing.ticks + steps, done))
        return done

    def clear(self) -> None:
        self._plan = []
        self._wake(float("inf"))

    def _wake(self, ticks: float) -> None:
        due = [done for tick, done in self._waiting if tick <= ticks]
        self._waiting = [(tick, done) for tick, done in self._waiting if tick > ticks]
        for done in due:
            done.set_result(None)

    def _costs(self) -> tuple[float, float, float]:
        """Return the seconds so far of serving calls, of the helper threads, and of this thread's sleep."""
        asleep = time.monotonic() - time.thread_time() - seconds_waited_for_a_core()
        return self.serving_time(), self.helping_time(), asleep

    def _held_up_by_calls(self, on_time: tuple[float, float, float]) -> float:
        """Return the seconds that the examinee's calls have taken since `_costs` were `on_time`.

        Pictures and kinematics count only as far as they kept the interpreter from this thread.
        """
        served, helped, asleep = (now - then for now, then in zip(self._costs(), on_time, strict=True))
        return served + max(0.0, min(helped, asleep - self._period))

    def _run(self) -> None:
        timing, start = self.timing, time.monotonic()
        self.started, on_time = start, self._costs()
        while True:
            due = start + timing.ticks * self._period
            time.sleep(max(0.0, due - time.monotonic()))
            with self._lock:
                lag = time.monotonic() - due
                timing.ticks += 1
                if lag <= self._period:
                    on_time = self._costs()
                else:
                    timing.late_ticks += 1
                    if self._held_up_by_calls(on_time) < SERVING_SHARE * lag:
                        self.late.append((due, lag))
                timing.worst_lag = max(timing.worst_lag, lag)
                if not self._tick(self._plan.pop(0) if self._plan else None):
                    self.clear()
                    return
                self._wake(timing.ticks)
