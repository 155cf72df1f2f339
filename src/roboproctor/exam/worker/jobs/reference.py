"""The job that plays a task's reference solution, as the examinee of another worker."""

import os
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roboproctor.client import robot
from roboproctor.exam.worker.channel import Channel, WorkerMessage
from roboproctor.exam.worker.jobs import Job
from roboproctor.sim.task import Task


@dataclass(frozen=True)
class ReferenceStarted(WorkerMessage):
    """The reference is about to make its first call, from the process `pid`."""

    pid: int


@dataclass(frozen=True)
class ReferenceExited(WorkerMessage):
    """The reference has returned, with `code` 0, or crashed, with `code` 1."""

    code: int


@dataclass(frozen=True, kw_only=True)
class PlayReference(Job):
    """Solve the scene of `seed` through the session at `socket`.

    The worker replies `ReferenceStarted`, and then `ReferenceExited`.

    Attributes:
        from_sensors: Whether to play the task's `sensor_reference`, which is not told the seed.
    """

    seed: int
    socket: Path
    from_sensors: bool = False

    def run(self, task: Task, channel: Channel) -> ReferenceExited:
        channel.send(ReferenceStarted(os.getpid()))
        try:
            with suppress(robot.Ended), robot.connect(self.socket) as examinee:
                if self.from_sensors:
                    assert task.sensor_reference
                    task.sensor_reference(examinee)
                else:
                    task.solve(examinee, self.seed)
                examinee.finish(claim="done")
        except Exception:  # Like any agent's crash, it is shown, and the world is judged as it stands.
            traceback.print_exc()
            return ReferenceExited(1)
        return ReferenceExited(0)
