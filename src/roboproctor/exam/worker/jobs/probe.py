"""The job that films perturbed runs of a task's reference, for the critic's probe."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roboproctor.exam.worker.channel import Channel, Done, WorkerMessage
from roboproctor.exam.worker.jobs import Job
from roboproctor.exam.worker.jobs.video import CameraNames, render_rgb
from roboproctor.exam.worker.perturbations import PerturbedRollout, Perturber
from roboproctor.exam.worker.rollouts import RolloutRunner
from roboproctor.sim.task import Task
from roboproctor.sim.world import World


@dataclass(frozen=True)
class ChooseCameras(WorkerMessage):
    """The runner's choice among the worker's `CameraNames`."""

    names: list[str]


@dataclass(frozen=True, kw_only=True)
class FilmedEpisode(WorkerMessage):
    """One perturbed rollout, with its pictures. `PerturbedRollout` describes the first three fields.

    Attributes:
        failed_stage: The first stage that was not met at the end, or None for a success.
        progress: For each frame, the share of the stages that is met.
        pictures: By camera, the distinct pictures, (n, size, size, 3).
        order: For each frame, the index of its picture.
    """

    disturbance: str
    kind: str
    label: str
    failed_stage: str | None
    progress: list[float]
    pictures: dict[str, NDArray[np.uint8]]
    order: list[int]


@dataclass(frozen=True, kw_only=True)
class FilmPerturbations(Job):
    """Perturb the reference's solution of one scene in every way that applies, and film each rollout.

    The worker replies `CameraNames`, and waits for `ChooseCameras`. It then sends a `FilmedEpisode` for each
    rollout, or none if the reference fails the scene, and then `Done`.

    Attributes:
        seed: The scene.
        size: Pixels a side.
        frames: How many frames each episode has.
    """

    seed: int
    size: int
    frames: int

    def run(self, task: Task, channel: Channel) -> Done:
        runner = RolloutRunner(task, self.seed)
        channel.send(CameraNames(list(runner.world.cameras)))
        cameras = channel.receive(ChooseCameras).names
        perturber = Perturber(runner, self.seed)
        for episode in perturber.episodes() if perturber.usable else ():
            channel.send(self._film(episode, perturber.steps, runner.world, cameras))
        return Done()

    def _film(
        self, episode: PerturbedRollout, length: int, world: World, cameras: list[str]
    ) -> FilmedEpisode:
        """Sample frames from `length` steps. A rollout that is shorter repeats its last picture."""
        disturbance, kind, label, rollout = episode
        steps = np.linspace(0, length, self.frames).round().astype(int).clip(max=len(rollout.poses) - 1)
        distinct, order = np.unique(steps, return_inverse=True)
        poses = [rollout.poses[step] for step in distinct]
        return FilmedEpisode(
            disturbance=disturbance,
            kind=kind,
            label=label,
            failed_stage=rollout.failed_stage,
            progress=[round(rollout.progress[step], 4) for step in steps],
            pictures={
                camera: np.array([render_rgb(world, pose, camera, self.size) for pose in poses])
                for camera in cameras
            },
            order=order.tolist(),
        )
