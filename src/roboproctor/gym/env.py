"""An exam task as a Gymnasium environment. Its simulator runs in a worker, with the suite's own pins."""

import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from roboproctor.errors import BadInput, require
from roboproctor.exam.runs.plan import MAX_SEED
from roboproctor.exam.session.arguments import MAX_COORDINATE, MAX_SIDE, MIN_SIDE
from roboproctor.exam.worker.channel import M, WorkerMessage
from roboproctor.exam.worker.jobs.environment import (
    DescribeEnv,
    EnvDescription,
    EnvState,
    RenderEnv,
    ResetEnv,
    ServeEnv,
    StepEnv,
)
from roboproctor.exam.worker.jobs.video import RenderedFrame
from roboproctor.exam.worker.pool import Worker, WorkerPool
from roboproctor.suites.catalogue import Selector, select

Observation = dict[str, NDArray[Any]]


class TaskEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """An exam task as a Gymnasium environment.

    An action is one of the task's rows, (columns,). An observation is a dict of arrays: each sensor of the
    robot's proprioception as a flat float32 vector, and whatever `cameras` and `state` add. The reward is 1
    at the end of an episode that passed, and otherwise 0.

    An episode is judged as an attempt is, after the world has settled, and `info["is_success"]` then holds
    the verdict. `info` also has `stages_met`, `broken_rule`, and the seed of the `scene`.

    Args:
        task: A task's id, or the path of a task file that defines one task.
        cameras: The cameras to observe, each as `camera_NAME`, (size, size, 3) uint8 RGB.
        state: Whether to observe the objects' exact poses and velocities too, as the one vector `state`.
        size: Pixels a side of every picture, from 16 to 1024.
        scenes: The seeds to draw scenes from. By default any, and `reset(seed=K)` gives the exam's scene K.
        repeat: Control steps for which each action is played.
        seconds: Simulated time after which an episode is truncated, if that is before the task's horizon.
        end_on_success: Whether a pass ends the episode. That tells the learner of the true verdict.
        render_mode: "rgb_array" to have `render` give pictures.
        render_camera: The camera for `render`. By default, the task's first.

    Attributes:
        instruction: The task's instruction.

    Raises:
        BadInput: An argument is out of range, `task` is not exactly one task, or a camera is unknown.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(
        self,
        task: Selector,
        *,
        cameras: Sequence[str] = (),
        state: bool = False,
        size: int = 224,
        scenes: Sequence[int] | None = None,
        repeat: int = 1,
        seconds: float | None = None,
        end_on_success: bool = True,
        render_mode: str | None = None,
        render_camera: str | None = None,
    ) -> None:
        self._entry, *others = select(task)
        if others:
            raise BadInput(f"An environment is one task, such as {self._entry.task.id}.")
        if render_mode not in (None, "rgb_array"):
            raise BadInput(f"There is no render mode {render_mode!r}. Use rgb_array.")
        require("size", size, MIN_SIDE, MAX_SIDE)
        require("repeat", repeat, 1, 10_000)
        require("seconds", 1 if seconds is None else seconds, 0.001, 3600)
        require("The number of scenes", 1 if scenes is None else len(scenes), 1, MAX_SEED + 1)
        cameras = [cameras] if isinstance(cameras, str) else list(cameras)
        self.instruction, self.end_on_success = self._entry.task.instruction, end_on_success
        self.render_mode, self._scenes = render_mode, scenes
        self._job = ServeEnv(
            seed=0 if scenes is None else int(scenes[0]),
            cameras=cameras,
            size=size,
            state=state,
            repeat=repeat,
            seconds=seconds,
            end_on_success=end_on_success,
        )
        self._workers = WorkerPool(cameras=bool(cameras or render_mode))
        self._finalizer = weakref.finalize(self, self._workers.close)
        self._worker: Worker | None = None
        self._scene, self._running = -1, False
        self._load_scene(self._job.seed)
        about = self._request(DescribeEnv(), EnvDescription)
        if unknown := {*cameras, *filter(None, [render_camera])} - {*about.cameras}:
            self.close()
            raise BadInput(f"The task has no camera {min(unknown)!r}. It has: {', '.join(about.cameras)}.")
        self._render_camera = render_camera or next(iter(about.cameras), "")
        self.metadata = {**self.metadata, "render_fps": about.control_hz / repeat}  # type: ignore[misc]
        self._range = np.array(about.low), np.array(about.high)
        self.action_space = spaces.Box(np.array(about.low, np.float32), np.array(about.high, np.float32))
        first = self._request(ResetEnv(), EnvState).observation
        self._shapes = {name: value.shape for name, value in first.items()}
        self.observation_space: Any = spaces.Dict({name: _space_of(value) for name, value in first.items()})

    def _load_scene(self, scene: int) -> None:
        """Start a fresh worker for the scene, as for an attempt, unless the present one has that scene."""
        require("The scene's seed", scene, 0, MAX_SEED)
        if scene != self._scene:
            if self._worker:
                self._worker.close()
            job = replace(self._job, seed=scene, end_on_success=self.end_on_success)
            self._worker, self._scene = self._workers.start(self._entry, job), scene

    def _request(self, request: WorkerMessage, reply: type[M]) -> M:
        assert self._worker
        try:
            self._worker.send(request)
            return self._worker.receive(reply)
        except BaseException:  # This reply may still come, so the next reset must start another worker.
            self._scene, self._running = -1, False
            raise

    def _info(self, state: EnvState) -> dict[str, Any]:
        return {
            "is_success": state.met,
            "stages_met": state.stages_met,
            "broken_rule": state.broken_rule,
            "scene": self._scene,
        }

    def _observation(self, observation: Observation) -> Observation:
        """Return the worker's observation in the types and ranges of `observation_space`."""
        if changed := [name for name, value in observation.items() if value.shape != self._shapes[name]]:
            raise BadInput(
                f"{changed[0]} has another size in scene {self._scene}. Give `scenes` that are alike."
            )
        return {name: _within_space(value) for name, value in observation.items()}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Seeds the choice among `scenes`. Without `scenes`, it is the scene's own seed.
            options: `{"scene": K}` picks the scene K, whatever the seed.

        Returns:
            The first observation, and `info`.
        """
        super().reset(seed=seed)
        if self._scenes is not None:
            drawn = self._scenes[int(self.np_random.integers(len(self._scenes)))]
        else:
            drawn = int(self.np_random.integers(MAX_SEED + 1)) if seed is None else seed % (MAX_SEED + 1)
        self._load_scene(int((options or {}).get("scene", drawn)))
        state = self._request(ResetEnv(), EnvState)
        self._running = True
        return self._observation(state.observation), self._info(state)

    def step(self, action: NDArray[np.float32]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play one action for `repeat` control steps.

        Args:
            action: Finite numbers, (columns,). Values out of range are clipped.

        Returns:
            The observation; the reward; whether the episode was terminated, by a pass, a broken rule or a
            blow-up; whether it was truncated, by running out of time; and `info`.
        """
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
        row = np.asarray(action, float)
        if row.shape != self._range[0].shape or not np.isfinite(row).all():
            raise BadInput(
                f"An action is {len(self._range[0])} finite numbers, and this is {str(action)[:80]}."
            )
        state = self._request(StepEnv(row.clip(*self._range)), EnvState)
        self._running = not (state.terminated or state.truncated)
        reward = float(not self._running and state.met)
        observation = self._observation(state.observation)
        return observation, reward, state.terminated, state.truncated, self._info(state)

    def render(self) -> Any:
        """Return the present picture, (size, size, 3) uint8 RGB, or None without a `render_mode`."""
        return self._request(RenderEnv(self._render_camera), RenderedFrame).rgb if self.render_mode else None

    def close(self) -> None:
        """End the simulator's processes."""
        if self._worker:
            self._worker.close()
        self._finalizer()


def _within_space(value: NDArray[Any]) -> NDArray[Any]:
    """Return a picture as it is, and other values as bounded float32, with 0 for NaN."""
    if value.dtype == np.uint8:
        return value
    bounded = value.clip(-MAX_COORDINATE, MAX_COORDINATE).astype(np.float32)
    bounded[np.isnan(bounded)] = 0  # np.nan_to_num takes several times as long.
    return bounded


def _space_of(value: NDArray[Any]) -> spaces.Box:
    if value.dtype == np.uint8:
        return spaces.Box(0, 255, value.shape, np.uint8)
    return spaces.Box(-MAX_COORDINATE, MAX_COORDINATE, value.shape, np.float32)
