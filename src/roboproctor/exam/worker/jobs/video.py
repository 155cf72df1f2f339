"""The job that renders a stored attempt's poses, and the messages of every job that renders."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roboproctor.exam.worker.channel import Channel, Done, WorkerMessage
from roboproctor.exam.worker.jobs import TRACK, Job
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats, World


@dataclass(frozen=True)
class CameraNames(WorkerMessage):
    """The cameras that the scene has, with its main one first."""

    names: list[str]


@dataclass(frozen=True)
class RenderedFrame(WorkerMessage):
    """One upright picture, (size, size, 3)."""

    rgb: NDArray[np.uint8]


def render_rgb(world: World, pose: Floats, camera: str, size: int) -> NDArray[np.uint8]:
    """Render the world in `pose` as a colour picture, (size, size, 3)."""
    return world.render(pose, camera, size, size, False).rgb


@dataclass(frozen=True, kw_only=True)
class RenderTrack(Job):
    """Render a stored track, without stepping the physics.

    The worker replies with a `RenderedFrame` for each picture, and then `Done`. If the scene has no such
    camera, its only reply is `CameraNames`.

    Attributes:
        seed: The scene.
        folder: The stored attempt.
        camera: None for the scene's first.
        size: Pixels a side.
        fps: Pictures to each simulated second, from the first pose to the last.
        steps: The steps to render. If it is empty, `fps` chooses them.
    """

    seed: int
    folder: Path
    camera: str | None
    size: int
    fps: int
    steps: list[int]

    def run(self, task: Task, channel: Channel) -> Done | CameraNames:
        world = task.scene(self.seed)
        cameras = [*world.video_cameras, *world.cameras]
        camera = self.camera or next(iter(cameras), "")
        if camera not in cameras:
            return CameraNames(cameras)
        poses = np.load(self.folder / TRACK)["poses"].astype(np.float64)
        count = max(2, round(len(poses) / world.control_hz * self.fps))
        for step in self.steps or np.linspace(0, len(poses) - 1, count).round().astype(int):
            channel.send(RenderedFrame(render_rgb(world, poses[step], camera, self.size)))
        return Done()
