"""The job that plays a stored attempt's actions again, and judges the world anew."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker.channel import Channel, WorkerMessage
from roboproctor.exam.worker.jobs import ACTIONS, TRACK, Job
from roboproctor.exam.worker.jobs.judgement import Judgement
from roboproctor.sim.task import Task


@dataclass(frozen=True, kw_only=True)
class ReplayResult(WorkerMessage):
    """What came of playing stored actions.

    Attributes:
        judgement: The verdict on the world after the last row.
        same_track: Whether every pose equals the stored one, to the bit.
        legal_rows: Whether a session could have played those rows: each is within the action ranges or is
            the `hold` row, and only the `hold` row was played while the world settled.
    """

    judgement: Judgement
    same_track: bool
    legal_rows: bool


@dataclass(frozen=True, kw_only=True)
class ReplayActions(Job):
    """Play a stored action log from the start of its scene. The worker replies `ReplayResult`.

    Attributes:
        seed: The scene.
        folder: The stored attempt.
        steps: After how many rows the attempt ended. The rest were played while the world settled.
        exam_version: The version of the rules by which the attempt was judged.
        within_horizon: Whether to stop where the task's horizon and settling time are used up. The track of
            a longer log then differs.
    """

    seed: int
    folder: Path
    steps: int
    exam_version: int
    within_horizon: bool = False

    def run(self, task: Task, channel: Channel) -> ReplayResult:
        timeline = Timeline(task, self.seed, self.exam_version)
        world, legal_rows = timeline.world, True
        low, high = np.array([(column.low, column.high) for column in world.columns]).T
        most = timeline.horizon + round(task.settle * world.control_hz) if self.within_horizon else None
        for row in np.load(self.folder / ACTIONS)[:most]:
            settling = timeline.step >= self.steps
            if settling or not ((low <= row) & (row <= high)).all():
                legal_rows &= np.array_equal(row, world.hold())
            timeline.advance(row, settling)
        same_track = timeline.path()[1].tobytes() == np.load(self.folder / TRACK)["poses"].tobytes()
        return ReplayResult(judgement=Judgement.of(timeline), same_track=same_track, legal_rows=legal_rows)
