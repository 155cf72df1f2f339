"""A scene that a learner steps through again and again. It runs in a worker, behind `gym.TaskEnv`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.client.robot import Message
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.world import Floats

_STATE = ("pos", "quat", "velocity", "angular_velocity", "value")


@dataclass
class Stepper:
    """Its fields are the arguments of `TaskEnv`, and its public methods the verbs that reach it."""

    timeline: Timeline
    cameras: Sequence[str]
    size: int
    state: bool
    repeat: int
    seconds: float | None
    end_on_success: bool

    def describe(self) -> Message:
        world = self.timeline.world
        return {
            "low": [column.low for column in world.columns],
            "high": [column.high for column in world.columns],
            "control_hz": world.control_hz,
            "cameras": list(world.cameras),
        }

    def reset(self) -> Message:
        self.timeline.rewind(self.timeline.start)
        return self._report(terminated=False, truncated=False)

    def step(self, row: Floats) -> Message:
        timeline = self.timeline
        last = min(
            timeline.horizon, round((self.seconds or timeline.task.horizon) * timeline.world.control_hz)
        )
        for _ in range(self.repeat):
            timeline.advance(row)
            if timeline.diverged or timeline.broken_rule or timeline.step >= last:
                break
        if timeline.diverged or timeline.broken_rule:
            return self._report(terminated=True, truncated=False)
        if timeline.step >= last:
            timeline.settle()
            return self._report(terminated=False, truncated=True)
        return self._report(
            terminated=self.end_on_success and timeline.met and self._lasts(), truncated=False
        )

    def _lasts(self) -> bool:
        """Whether the task is still met once the world has settled. If not, the episode goes on from here."""
        now = self.timeline.mark()
        self.timeline.settle()
        if not (met := self.timeline.met):
            self.timeline.rewind(now)
        return met

    def picture(self, camera: str) -> Message:
        pose = self.timeline.last_pose
        return {"rgb": self.timeline.world.render(pose, camera, self.size, self.size, False).rgb}

    def _report(self, terminated: bool, truncated: bool) -> Message:
        timeline, world = self.timeline, self.timeline.world
        seen: dict[str, Any] = {name: np.array(felt, float).ravel() for name, felt in world.proprio().items()}
        if self.state:
            seen["state"] = np.array(list(_numbers(world.state())), float)
        seen |= {f"camera_{camera}": self.picture(camera)["rgb"] for camera in self.cameras}
        info = {
            "is_success": timeline.met,
            "stages_met": sum(standing.step is not None for standing in timeline.progress),
            "broken_rule": timeline.broken_rule,
            "scene": timeline.seed,
        }
        return {"seen": seen, "terminated": terminated, "truncated": truncated, "info": info}


def _numbers(described: dict[str, Any]) -> Iterator[float]:
    """The places and speeds in what `World.state` gives, in its order."""
    for name, value in described.items():
        if isinstance(value, dict):
            yield from _numbers(value)
        elif name in _STATE:
            yield from np.ravel(value)
