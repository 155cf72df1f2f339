"""When rows are played: as they are given, or on the wall clock.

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
"""A tick is late through the examinee's own calls if serving them took this share of its lag."""
CROWD_MARGIN = 0.5
NOTICEABLE = 0.002
"""Seconds for which one `act` must be blocked before that is noted."""


@dataclass
class Timing:
    """How well the wall clock was kept."""

    ticks: int = 0
    late_ticks: int = 0
    worst_lag: float = 0.0
    excused_ticks: int = 0
    """Of the late ones, how many the agent made late itself: by its calls, or by swamping the cores."""

    @property
    def kept(self) -> bool:
        return self.worst_lag <= WORST_LAG and self.late_ticks <= max(LATE_TICKS, LATE_SHARE * self.ticks)


def was_crowded(start: float, end: float, crowded_at: Sequence[float]) -> bool:
    """Whether the agent swamped the cores at or near that time."""
    return bisect_left(crowded_at, start - CROWD_MARGIN) < bisect_left(crowded_at, end + CROWD_MARGIN)


def timing_due_to_host(
    ticks: int,
    late: Sequence[Sequence[float]],
    crowded_at: Sequence[float],
    stops: Sequence[Sequence[float]] = (),
) -> Timing:
    """Of `late` ticks, each (due, lag), those that the agent did not make late by swamping the cores.

    Only they can cost an attempt its verdict, so that an agent cannot earn another try. A tick that fell
    due during one of `stops`, each (start, end, ...), is the host's however busy the agent was.
    """
    lags = [
        lag
        for due, lag in late
        if not was_crowded(due, due + lag, crowded_at) or any(stop[0] <= due <= stop[1] for stop in stops)
    ]
    return Timing(ticks, len(lags), max(lags, default=0.0))


class Clock(ABC):
    timing: Timing | None = None
    late: Sequence[tuple[float, float]] = ()
    """When each late tick was due, and its lag, but for those that the examinee's calls held up."""
    serving_time: Callable[[], float] = staticmethod(lambda: 0.0)
    """CPU seconds spent on the examinee's calls so far."""
    helping_time: Callable[[], float] = staticmethod(lambda: 0.0)
    """The same for the threads that render and solve kinematics."""
    blocked: Sequence[tuple[float, float, float]] = ()
    """From when to when, and for how many seconds in all, stepping neither ran nor waited for a core."""
    started: float | None = None
    """When the wall clock began to drive the world."""

    @abstractmethod
    def schedule(self, rows: Floats, delay: int) -> None:
        """Play `rows` after `delay` more steps, in place of whatever was planned from then on."""

    @abstractmethod
    def after(self, steps: int) -> "Future[None]":
        """Resolves once the next `steps` steps that were scheduled are over, or will never be played."""

    @abstractmethod
    def clear(self) -> None:
        """Forget the plan."""


class PausedClock(Clock):
    """The world waits while the examinee thinks, so there is never a plan left over."""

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
    """From the first action on, a thread plays one step every `period` seconds, planned or not."""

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
        """Seconds so far: of serving calls, of helping with them, and for which this thread slept."""
        asleep = time.monotonic() - time.thread_time() - seconds_waited_for_a_core()
        return self.serving_time(), self.helping_time(), asleep

    def _held_up_by_calls(self, on_time: tuple[float, float, float]) -> float:
        """Seconds since the last tick that was `on_time`.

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
