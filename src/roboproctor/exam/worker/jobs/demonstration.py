"""The job that turns a stored attempt into training data: actions, proprioception and pictures."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker.channel import Channel, Done, WorkerMessage
from roboproctor.exam.worker.jobs import ACTIONS, Job
from roboproctor.exam.worker.jobs.video import RenderedFrame, render_rgb
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats


@dataclass(frozen=True, kw_only=True)
class Demonstration(WorkerMessage):
    """All of a replayed attempt but its pictures.

    Attributes:
        actions: The rows that were played, (steps, columns).
        action_names: The name of each of those columns.
        states: The proprioception before each row, flattened to (steps, n).
        state_names: The name of each of those n numbers, as "SENSOR.INDEX".
        fps: Control steps in one simulated second, rounded.
        digest: A hash of the world at the end. It equals the record's if the replay was exact.
        cameras: The cameras that were asked for, each once, in the order in which their pictures follow.
        known_cameras: All that the scene has.
    """

    actions: Floats
    action_names: list[str]
    states: Floats
    state_names: list[str]
    fps: int
    digest: str
    cameras: list[str]
    known_cameras: list[str]


@dataclass(frozen=True, kw_only=True)
class RecordDemonstration(Job):
    """Play a stored action log, and record what the robot sensed before each row.

    The worker replies `Demonstration`; then, camera by camera, a `RenderedFrame` for each row; then `Done`.

    Attributes:
        seed: The scene.
        folder: The stored attempt.
        cameras: Empty for the scene's first. One that the scene lacks gives no pictures.
        size: Pixels a side.
    """

    seed: int
    folder: Path
    cameras: list[str]
    size: int

    def run(self, task: Task, channel: Channel) -> Done:
        # Nothing is judged, and today's checks might not fit the scene of an earlier version.
        never_met = replace(task.stages[0], check=lambda _: False, target=None)
        timeline = Timeline(replace(task, stages=[never_met], rules=()), self.seed)
        world, rows = timeline.world, np.load(self.folder / ACTIONS)
        states, poses = [], []
        for row in rows:
            states.append(np.hstack([np.ravel(value) for value in world.proprio().values()]))
            poses.append(timeline.last_pose)
            timeline.advance(row)
        sizes = {name: np.size(value) for name, value in world.proprio().items()}
        cameras = list(dict.fromkeys(self.cameras)) or list(world.cameras)[:1]
        channel.send(
            Demonstration(
                actions=rows,
                action_names=[column.name for column in world.columns],
                states=np.array(states, float),
                state_names=[f"{name}.{index}" for name, size in sizes.items() for index in range(size)],
                fps=round(world.control_hz),
                digest=timeline.digest(),
                cameras=cameras,
                known_cameras=list(world.cameras),
            )
        )
        for camera in (name for name in cameras if name in world.cameras):
            for pose in poses:
                channel.send(RenderedFrame(render_rgb(world, pose, camera, self.size)))
        return Done()
