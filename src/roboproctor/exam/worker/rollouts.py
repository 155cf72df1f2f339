"""One scene, on which rows are worked out, played and judged again and again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.exam.session.local import SessionRobot
from roboproctor.exam.session.session import Session
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.task import Rehearsal, Task
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

Rows = Sequence[Floats | None]
"""None holds still."""


@dataclass
class Rollout:
    """What happened when rows were played and the world had settled. Lists have one entry for each step."""

    poses: list[Floats] = field(default_factory=list)
    progress: list[float] = field(default_factory=list)
    """The share of the stages that is met."""
    holds: list[Floats] = field(default_factory=list)
    """The world's `hold` row at each step."""
    gripped: list[bool] = field(default_factory=list)
    places: list[Floats] = field(default_factory=list)
    """Of the handled object, (3,) in metres."""
    touched_at: int | None = None
    """When the robot first touched the handled object."""
    decoy_first: bool = False
    """Whether it had moved another loose object by then."""
    met_at: int | None = None
    """From which step every stage was met until the end. None for a failure."""
    failed_stage: str | None = None
    diverged: bool = False


class RolloutRunner:
    """
    Attributes:
        handled: The body that the first stage with a target is about, if the world is MuJoCo's.
        decoys: The other loose bodies.
    """

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.timeline = task, Timeline(task, seed)
        self.world = self.timeline.world
        self._bodies: MujocoWorld = self.world  # type: ignore[assignment]
        known = hasattr(self.world, "loose_bodies")  # Not isinstance, since some suites have no MuJoCo.
        self.handled = next((stage.target for stage in task.stages if stage.target and known), None)
        loose = self._bodies.loose_bodies() if self.handled else []
        self.loose = self.handled in loose
        self.decoys = [body for body in loose if body != self.handled] if self.loose else []

    def start_of(self, body: str) -> Floats:
        self._restart()
        return self._bodies.position(body)

    def solve(
        self, after: Rows = (), shifts: Mapping[str, Floats] | None = None, most: int = 0
    ) -> list[Floats]:
        """The rows with which the reference goes on once `after` has been played: `most` of them, if given.

        With `shifts`, it works on a scene in which those bodies stand elsewhere, by (3,) metres each.
        """
        timeline, reference = self.timeline, self.task.reference
        self._restart()
        with self._bodies.displaced(shifts) if shifts else nullcontext(), self._until(len(after), most):
            for row in after:
                timeline.advance(self.world.hold() if row is None else row)
            rehearsed: list[Floats] = []
            with suppress(Exception):  # It was not written for this scene. What it did so far stands.
                if isinstance(reference, Rehearsal):
                    seconds = (timeline.horizon - timeline.step) / self.world.control_hz
                    rehearsed = reference.work_out(self.world, seconds)
                elif reference:
                    reference(SessionRobot(Session(timeline, Setting.parse("privileged"), 1, lambda _: None)))
            return rehearsed or list(timeline.path()[0][len(after) :])

    @contextmanager
    def _until(self, start: int, most: int) -> Iterator[None]:
        horizon = self.timeline.horizon
        self.timeline.horizon = start + most if most else horizon
        try:
            yield
        finally:
            self.timeline.horizon = horizon

    def _restart(self) -> None:
        self.timeline.rewind(self.timeline.start)

    def play(self, rows: Rows) -> Rollout:
        """From the true start, and then judged as an attempt is."""
        timeline, take = self.timeline, Rollout()
        self._restart()
        self._note(take)
        for row in [*rows, *[None] * round(self.task.settle * self.world.control_hz)]:
            timeline.advance(self.world.hold() if row is None else row)
            if timeline.diverged:
                take.diverged = True
                return take
            self._note(take)
        standings = dict(zip((stage.name for stage in self.task.stages), timeline.progress, strict=True))
        take.failed_stage = next(
            (name for name, standing in standings.items() if standing.step is None), None
        )
        take.met_at = None if take.failed_stage else max(standing.step or 0 for standing in timeline.progress)
        return take

    def _note(self, take: Rollout) -> None:
        progress, bodies = self.timeline.progress, self._bodies
        take.poses.append(self.timeline.last_pose)
        take.progress.append(sum(standing.step is not None for standing in progress) / len(progress))
        take.holds.append(self.world.hold())
        if not self.handled:
            return
        take.gripped.append(bodies.grips(self.handled))
        take.places.append(bodies.position(self.handled))
        if take.touched_at is None:
            take.touched_at = self.timeline.step if bodies.touches(self.handled) else None
            take.decoy_first |= any(np.linalg.norm(bodies.moved(decoy)) > 0.03 for decoy in self.decoys)
