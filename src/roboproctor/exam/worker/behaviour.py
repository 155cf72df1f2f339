"""Digests of what a task does, which stay the same when only its source text changes."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace

import numpy as np

from roboproctor.exam.session.local import SessionRobot
from roboproctor.exam.session.session import Session
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.readings import Measured
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats, World

RANDOM_STEPS = 20
REFERENCE_STEPS = 1000
"""Steps of the simulator for which a reference is followed, those of its planning included."""
_READ_EVERY = 10


class _StepLimitReached(BaseException):
    """Stops a traced scene. It is not an `Exception`, so that no reference or session catches it."""


class _Tracer:
    """Hashes every step of the scenes that its own `task` builds, and now and then what all checks say."""

    def __init__(self, task: Task, max_steps: float) -> None:
        self.task, self.hash = replace(task, scene=self._scene), hashlib.sha256()
        self._build, self._max_steps, self._steps = task.scene, max_steps, 0

    def _scene(self, seed: int) -> World:
        world = self._build(seed)
        step = world.step

        def traced(row: Floats) -> None:
            if self._steps >= self._max_steps:
                raise _StepLimitReached
            step(row)
            self._steps += 1
            self.hash.update(world.pose().tobytes())
            if self._steps % _READ_EVERY == 0:
                self.read(world)

        world.step = traced  # type: ignore[method-assign]
        if rollouts := getattr(world, "rollouts", None):

            def traced_rollouts(rows: Floats) -> object:
                if self._steps >= self._max_steps:
                    raise _StepLimitReached
                self._steps += rows.shape[0] * rows.shape[1]
                self.hash.update(rows.tobytes())
                return rollouts(rows)

            world.rollouts = traced_rollouts  # type: ignore[attr-defined]
        self.read(world)
        return world

    def read(self, world: World) -> None:
        """Hash what every check says, whether or not its stage is under way. A moved limit shows too."""
        for check in [stage.check for stage in self.task.stages] + [rule.check for rule in self.task.rules]:
            result: object = None
            with suppress(Exception):  # A check may count on the stages before it.
                if isinstance(check, Measured):
                    result = [(one.value, one.relation, one.limit) for one in check.read(world)]
                else:
                    result = bool(check(world))
            self.hash.update(json.dumps(result, default=float).encode())

    def close(self, timeline: Timeline) -> str:
        """Add how the stages and rules stand at the end, and return the digest."""
        standings = [(standing.first_step, standing.step, standing.touched) for standing in timeline.progress]
        self.hash.update(json.dumps([standings, timeline.met, timeline.broken_rule], default=bool).encode())
        return self.hash.hexdigest()[:16]


def of_world(task: Task, seed: int) -> str:
    """Digest the task's terms, a scene, its response to a few random rows, and what the checks read."""
    trace = _Tracer(task, np.inf)
    stages = [(s.name, s.kind, s.after, float(s.dwell), s.while_settling) for s in task.stages]
    rules = [rule.name for rule in task.rules]
    trace.hash.update(json.dumps([stages, rules, float(task.horizon), float(task.settle)]).encode())
    timeline = Timeline(trace.task, seed)
    world, rng = timeline.world, np.random.default_rng(0)
    low, high = np.array([(column.low, column.high) for column in world.columns], float).T
    trace.hash.update(json.dumps([world.state(), list(low), list(high)]).encode())
    for _ in range(RANDOM_STEPS):
        if not timeline.diverged:
            timeline.advance(np.clip(world.hold() + rng.uniform(-0.1, 0.1, len(low)), low, high))
    return trace.close(timeline)


def of_reference(task: Task, seed: int) -> str:
    """Digest what the reference does on a scene, and what the checks read on the way."""
    trace = _Tracer(task, REFERENCE_STEPS)
    timeline = Timeline(trace.task, seed)
    with suppress(_StepLimitReached):
        with suppress(Exception):  # What a crashed reference did so far stands, as in an attempt.
            session = Session(timeline, Setting.parse("privileged"), 1, lambda _: None)
            trace.task.solve(SessionRobot(session), seed)
        timeline.settle()
    return trace.close(timeline)
