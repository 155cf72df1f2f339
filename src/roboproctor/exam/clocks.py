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


def hosts_share(ticks: int, late: Sequence[Sequence[float]], crowded_at: Sequence[float]) -> Timing:
    """Of `late` ticks, each (due, lag), those at which the agent was not swamping the cores.

    Only they can cost an attempt its verdict, so that an agent cannot earn another try.
    """
    lags = [
        lag
        for due, lag in late
        if bisect_left(crowded_at, due - CROWD_MARGIN) == bisect_left(crowded_at, due + lag + CROWD_MARGIN)
    ]
    return Timing(ticks, len(lags), max(lags, default=0.0))


class Clock(ABC):
    timing: Timing | None = None
    late: Sequence[tuple[float, float]] = ()
    """When each late tick was due, and its lag, but for those that the examinee's calls held up."""
    serving_time: Callable[[], float] = staticmethod(lambda: 0.0)
    """CPU seconds spent on the examinee's calls so far."""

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

    def __init__(self, tick: Tick) -> None:
        self._tick = tick

    def schedule(self, rows: Floats, delay: int) -> None:
        for row in [*[None] * delay, *rows]:
            if not self._tick(row):
                break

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

    def _run(self) -> None:
        timing, start = self.timing, time.monotonic()
        served = self.serving_time()
        while True:
            due = start + timing.ticks * self._period
            time.sleep(max(0.0, due - time.monotonic()))
            with self._lock:
                lag = time.monotonic() - due
                timing.ticks += 1
                if lag <= self._period:
                    served = self.serving_time()
                else:
                    timing.late_ticks += 1
                    if self.serving_time() - served < SERVING_SHARE * lag:
                        self.late.append((due, lag))
                timing.worst_lag = max(timing.worst_lag, lag)
                if not self._tick(self._plan.pop(0) if self._plan else None):
                    self.clear()
                    return
                self._wake(timing.ticks)
