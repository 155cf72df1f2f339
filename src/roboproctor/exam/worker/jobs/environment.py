"""The job behind `gym.TaskEnv`: one scene, which a learner resets and steps through again and again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker.channel import Channel, WorkerMessage
from roboproctor.exam.worker.jobs import Job
from roboproctor.exam.worker.jobs.video import RenderedFrame, render_rgb
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats

_STATE_KEYS = ("pos", "quat", "velocity", "angular_velocity", "value")


@dataclass(frozen=True)
class DescribeEnv(WorkerMessage):
    """Ask for an `EnvDescription`."""


@dataclass(frozen=True)
class ResetEnv(WorkerMessage):
    """Go back to step 0. The reply is an `EnvState`."""


@dataclass(frozen=True)
class StepEnv(WorkerMessage):
    """Play one action, `row`, which is (columns,) and within range. The reply is an `EnvState`."""

    row: Floats


@dataclass(frozen=True)
class RenderEnv(WorkerMessage):
    """Ask for a `RenderedFrame` of the present step."""

    camera: str


@dataclass(frozen=True, kw_only=True)
class EnvDescription(WorkerMessage):
    """The limits of each action column, the control rate, and the names of the scene's cameras."""

    low: list[float]
    high: list[float]
    control_hz: float
    cameras: list[str]


@dataclass(frozen=True, kw_only=True)
class EnvState(WorkerMessage):
    """How an episode stands after a reset or a step.

    Attributes:
        observation: By name, flat float64 sensor values and (size, size, 3) uint8 pictures.
        terminated: Whether it has ended by a pass, a broken rule or a blow-up.
        truncated: Whether it has run out of time.
        met: Whether every stage is met.
        stages_met: How many are.
        broken_rule: The name of the rule that was broken, if any was.
    """

    observation: dict[str, NDArray[Any]]
    terminated: bool
    truncated: bool
    met: bool
    stages_met: int
    broken_rule: str | None


@dataclass(frozen=True, kw_only=True)
class ServeEnv(Job):
    """Answer the four requests above on the scene of `seed`, until the worker is killed.

    The other fields are the arguments of `gym.TaskEnv` that have the same names.
    """

    seed: int
    cameras: list[str]
    size: int
    state: bool
    repeat: int
    seconds: float | None
    end_on_success: bool

    def run(self, task: Task, channel: Channel) -> NoReturn:
        timeline = Timeline(task, self.seed)
        while True:
            match channel.receive(StepEnv, ResetEnv, RenderEnv, DescribeEnv):
                case StepEnv(row):
                    channel.send(self._step(timeline, row))
                case ResetEnv():
                    timeline.rewind(timeline.start)
                    channel.send(self._state(timeline))
                case RenderEnv(camera):
                    channel.send(RenderedFrame(self._render(timeline, camera)))
                case DescribeEnv():
                    channel.send(_describe(timeline))

    def _step(self, timeline: Timeline, row: Floats) -> EnvState:
        seconds = self.seconds or timeline.task.horizon
        last_step = min(timeline.horizon, round(seconds * timeline.world.control_hz))
        for _ in range(self.repeat):
            timeline.advance(row)
            if timeline.diverged or timeline.broken_rule:
                return self._state(timeline, terminated=True)
            if timeline.step >= last_step:
                timeline.settle()
                return self._state(timeline, truncated=True)
        passed = self.end_on_success and timeline.met and _stays_met(timeline)
        return self._state(timeline, terminated=passed)

    def _render(self, timeline: Timeline, camera: str) -> NDArray[np.uint8]:
        return render_rgb(timeline.world, timeline.last_pose, camera, self.size)

    def _state(self, timeline: Timeline, terminated: bool = False, truncated: bool = False) -> EnvState:
        world = timeline.world
        observation: dict[str, NDArray[Any]] = {
            name: np.array(value, float).ravel() for name, value in world.proprio().items()
        }
        if self.state:
            observation["state"] = np.array(list(_flatten_state(world.state())), float)
        observation |= {f"camera_{camera}": self._render(timeline, camera) for camera in self.cameras}
        return EnvState(
            observation=observation,
            terminated=terminated,
            truncated=truncated,
            met=timeline.met,
            stages_met=sum(standing.step is not None for standing in timeline.progress),
            broken_rule=timeline.broken_rule,
        )


def _describe(timeline: Timeline) -> EnvDescription:
    world = timeline.world
    return EnvDescription(
        low=[column.low for column in world.columns],
        high=[column.high for column in world.columns],
        control_hz=world.control_hz,
        cameras=list(world.cameras),
    )


def _stays_met(timeline: Timeline) -> bool:
    """Let the world settle, and return whether the task is still met. If it is not, undo the settling."""
    before = timeline.mark()
    timeline.settle()
    if not (met := timeline.met):
        timeline.rewind(before)
    return met


def _flatten_state(state: dict[str, Any]) -> Iterator[float]:
    """Yield the poses, velocities and joint values in what `World.state` gives, in its order."""
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _flatten_state(value)
        elif name in _STATE_KEYS:
            yield from np.ravel(value)
