"""The protocol: every verb that an examinee can call, under the switches of one setting."""

import inspect
import os
import threading
import time
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Ended, Message, Refused
from roboproctor.exam.session import arguments
from roboproctor.exam.session.clocks import Clock, PausedClock, RealtimeClock
from roboproctor.exam.session.noise import Noise
from roboproctor.exam.session.sensors import Sensors
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Moment, Timeline
from roboproctor.sim.world import Floats

VERBS = {
    "spec": None,
    "observe": None,
    "act": None,
    "kinematics": None,
    "state": "state",
    "reset": "resets",
    "save": "resets",
    "load": "resets",
    "verdict": "verdict",
    "finish": None,
}
"""Each verb, and the switch that it needs."""

MAX_SAVED_BYTES = 200 * 2**20

VerbReply = Message | Future[Message]


@dataclass
class SessionCounts:
    """What a session counts for the attempt's record.

    Attributes:
        simulated_steps: Steps that were played, those of abandoned branches included.
        resets: Calls of `reset` and `load`.
        clipped: Action values that were out of range.
        dropped: Rows that were not played, being in the past or beyond the horizon.
    """

    simulated_steps: int = 0
    resets: int = 0
    clipped: int = 0
    dropped: int = 0


def _cpu_seconds(threads: list[int]) -> float:
    return sum(map(time.clock_gettime, threads))


def _start_helper_thread(clocks: list[int], niceness: int) -> None:
    """Set the priority of a thread that works for the examinee, and add its CPU clock to `clocks`.

    It is not a method, since the thread would then keep its session alive for good.
    """
    os.nice(niceness)
    clocks.append(time.pthread_getcpuclockid(threading.get_ident()))


class Session:
    """Answers an examinee's calls. A refused call changes nothing.

    Args:
        timeline: The scene.
        setting: Which calls are allowed, and which clock plays the rows.
        slowdown: In real time, wall-clock seconds per simulated second.
        on_end: Called once, from any thread, with the cause of the attempt's end.

    Attributes:
        ended: Why the attempt has ended, or None while it goes on.
        fault: An error in our own code or the task's, after which there can be no verdict.
        claim: What the examinee passed to `finish`.
        checksum: A CRC of the rows that the latest `act` scheduled. It ties the action log to the call log.
    """

    def __init__(
        self, timeline: Timeline, setting: Setting, slowdown: float, on_end: Callable[[str], None]
    ) -> None:
        self.timeline, self.setting, self.slowdown = timeline, setting, slowdown
        self.ended: str | None = None
        self.fault: Exception | None = None
        self.claim: str | None = None
        self.checksum = 0
        self.counts = SessionCounts()
        self._world = timeline.world
        self._sensors = Sensors(timeline.world, timeline.scene, setting.noise)
        self._on_end = on_end
        self._lock = threading.RLock()
        self._ending = threading.Lock()
        self._saved: list[Moment] = []
        self._saved_bytes = 0
        self._low = np.array([column.low for column in self._world.columns])
        self._high = np.array([column.high for column in self._world.columns])
        self._parameters = {verb: inspect.signature(getattr(self, verb)).parameters for verb in VERBS}
        helper_clocks: list[int] = []
        # A GL context belongs to one thread. In real time that thread gets a lower priority than physics,
        # which on Linux affects only it and the threads that Mesa starts from it.
        self._renderer = ThreadPoolExecutor(
            1, "render", _start_helper_thread, (helper_clocks, 5 if setting.realtime else 0)
        )
        # A search runs outside the lock, since the clock needs that for every step.
        self._solver = ThreadPoolExecutor(1, "kinematics", _start_helper_thread, (helper_clocks, 0))
        self.clock: Clock = (
            RealtimeClock(self._tick, slowdown / self._world.control_hz, self._lock)
            if setting.realtime
            else PausedClock(self._tick)
        )
        self.clock.helping_time = partial(_cpu_seconds, helper_clocks)

    def handle(self, request: Any) -> VerbReply:
        """Carry out one decoded request, or raise `Refused`. Replies that take time come as futures."""
        verb = request.get("verb") if isinstance(request, dict) else None
        if not isinstance(verb, str) or verb not in VERBS:
            raise Refused(f"a request is a JSON object whose verb is one of: {', '.join(VERBS)}")
        if (switch := VERBS[verb]) and switch not in self.setting.allowed:
            raise Refused(f"{verb} needs the switch '{switch}', which is off; TASK.md says what is allowed")
        given = {name: value for name, value in request.items() if name != "verb"}
        if not given.keys() <= self._parameters[verb].keys():
            raise Refused(f"{verb} takes only these arguments: {', '.join(self._parameters[verb]) or 'none'}")
        with self._lock:
            if self.ended:
                raise Ended(f"the attempt is over ({self.ended})")
            reply: VerbReply = getattr(self, verb)(**given)
            return reply

    def end(self, cause: str) -> None:
        """Stop the robot for good; the first cause stands. It takes effect even in the middle of an `act`."""
        with self._ending:
            if self.ended:
                return
            self.ended = cause
        with self._lock:
            self.clock.clear()
        self._on_end(cause)

    def fail(self, fault: Exception) -> None:
        """End the attempt because of an error that is not the examinee's. The first error is kept."""
        self.fault = self.fault or fault
        self.end("fault")

    def settle(self) -> int:
        """Let the world come to rest after the end, and return the step at which the attempt ended."""
        with self._lock:
            steps = self.timeline.step
            self.timeline.settle()
            return steps

    def warm_cameras(self) -> None:
        """Render one picture, so that the renderer's slow start is over before any clock runs."""
        self.observe(list(self._world.cameras)[:1]).result()

    def _tick(self, row: Floats | None) -> bool:
        """Play one row, or hold still for None, and return whether the attempt goes on."""
        if self.ended:
            return False
        try:
            self.timeline.advance(self._world.hold() if row is None else row)
        except Exception as fault:
            self.fail(fault)
        self.counts.simulated_steps += 1
        if self.timeline.diverged:
            self.end("diverged")
        elif self.timeline.step >= self.timeline.horizon:
            self.end("horizon")
        return not self.ended

    def _now(self) -> Message:
        step = self.timeline.step
        return {
            "step": step,
            "time": step / self._world.control_hz,
            "steps_left": self.timeline.horizon - step,
        }

    def _resets_left(self) -> int | None:
        limit = self.setting.max_resets
        return None if limit is None else limit - self.counts.resets

    # The verbs, which `robot.Robot` documents in full. Their arguments come unchecked from the examinee.

    def spec(self) -> Message:
        """Describe the robot and the rules."""
        world, task = self._world, self.timeline.task
        return {
            "task": task.id,
            "instruction": task.instruction,
            "action": {
                "names": [column.name for column in world.columns],
                "units": [column.unit for column in world.columns],
                "meanings": [column.meaning for column in world.columns],
                "low": self._low.tolist(),
                "high": self._high.tolist(),
                "hold": world.hold().tolist(),
            },
            "control_hz": world.control_hz,
            "horizon": self.timeline.horizon,
            "proprio": dict(world.senses),
            "cameras": list(world.cameras),
            "chains": {
                name: {"columns": list(chain.columns), "tip": chain.notes}
                for name, chain in world.chains.items()
            },
            "allowed": sorted(self.setting.allowed),
            "resets_left": self._resets_left(),
            "clock": "realtime" if self.setting.realtime else "paused",
            "slowdown": self.slowdown if self.setting.realtime else None,
            **self._now(),
        }

    def observe(self, cameras: Any = None, depth: Any = False, size: Any = 480) -> Future[Message]:
        """Read the sensors now. The pictures are rendered on another thread, while the world moves on."""
        names = arguments.camera_names(cameras, self._world.cameras)
        with_depth = arguments.flag("depth", depth)
        pixels, step = arguments.image_size(size), self.timeline.step
        proprio = self._sensors.proprio(step)
        seen = {**self._now(), "proprio": proprio, "images": {}, "depth": {}, "calibration": {}}
        pose = self._world.pictured_pose()

        def render() -> Message:
            for name in names:
                view, seen["calibration"][name] = self._sensors.picture(pose, step, name, pixels, with_depth)
                seen["images"][name] = view.rgb
                if with_depth:
                    seen["depth"][name] = view.depth
            return seen

        if names:
            return self._renderer.submit(render)
        # Proprioception must not queue behind another program's pictures.
        at_once: Future[Message] = Future()
        at_once.set_result(seen)
        return at_once

    def act(self, rows: Any = None, at: Any = None, wait: Any = False) -> VerbReply:
        """Clip the rows, drop those in the past or beyond the horizon, and hand the rest to the clock."""
        given = arguments.action_rows(rows, self._world.columns)
        now, horizon = self.timeline.step, self.timeline.horizon
        at = now if at is None else arguments.whole_number("at", at, 0, horizon - 1)
        wait = arguments.flag("wait", wait)

        start = max(at, now)
        timely = given[start - at : horizon - at]
        clipped = np.clip(timely, self._low, self._high)
        receipt = {"clipped": int((clipped != timely).sum()), "dropped": len(given) - len(timely)}
        self.counts.clipped += receipt["clipped"]
        self.counts.dropped += receipt["dropped"]
        receipt["until"] = until = start + len(timely)
        self.checksum = zlib.crc32(clipped.tobytes())
        self.clock.schedule(clipped, start - now)

        def report() -> Message:
            return {**self._now(), **receipt, "ended": self.ended}

        if not wait or self.timeline.step >= until or self.ended:
            return report()
        later: Future[Message] = Future()
        later.set_running_or_notify_cancel()
        self.clock.after(until - now).add_done_callback(lambda _: later.set_result(report()))
        return later

    def kinematics(
        self, joints: Any = None, position: Any = None, quaternion: Any = None, chain: Any = None
    ) -> Future[Message]:
        """Solve an arm's forward kinematics or, given a position, its inverse, on another thread."""
        arm = self._world.chains[arguments.chain_name(chain, self._world.chains)]
        first = Noise(self._world, self.timeline.scene, 0).start_of(arm) if self.setting.noise else arm.start
        start = first if joints is None else arguments.vector("joints", joints, len(arm.columns))
        goal = None if position is None else arguments.vector("position", position, 3)
        orientation = None if quaternion is None else arguments.unit_quaternion(quaternion)
        if goal is None and orientation is not None:
            raise Refused("a quaternion needs a position too")

        def solve() -> Message:
            found, reached = (start, None) if goal is None else arm.inverse(goal, orientation, start)
            return {"joints": found.copy(), "reached": reached, **arm.forward(found)._asdict()}

        return self._solver.submit(solve)

    def state(self) -> Message:
        """Return the exact state of the scene."""
        return {**self._now(), **self._world.state()}

    def reset(self) -> Message:
        """Go back to step 0."""
        return self._rewind(self.timeline.start)

    def save(self) -> Message:
        """Remember this moment, and return its handle."""
        if self._saved_bytes > MAX_SAVED_BYTES:
            raise Refused(f"saved moments fill their {MAX_SAVED_BYTES >> 20} MB; earlier handles still load")
        self._saved.append(self.timeline.mark())
        self._saved_bytes += self._saved[-1].nbytes
        return {"handle": len(self._saved), **self._now()}

    def load(self, handle: Any = None) -> Message:
        """Go back to a saved moment."""
        if type(handle) is not int or not 1 <= handle <= len(self._saved):
            raise Refused("handle must be a number that save returned in this attempt")
        return self._rewind(self._saved[handle - 1])

    def _rewind(self, moment: Moment) -> Message:
        if self._resets_left() == 0:
            raise Refused(f"all {self.setting.max_resets} resets and loads of this attempt are used")
        self.counts.resets += 1
        self.timeline.rewind(moment)
        self.clock.clear()
        return {**self._now(), "resets_left": self._resets_left()}

    def verdict(self) -> Message:
        """Return whether the task is met now."""
        return {"met": self.timeline.met, **self._now()}

    def finish(self, claim: Any = None) -> Message:
        """Record the examinee's claim, and end the attempt."""
        self.claim = arguments.claim_text(claim)
        self.end("finish")
        return {**self._now(), "ended": self.ended}
