"""A scene on its way through an attempt: the world, its stages, and the path that led here."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roboproctor.exam.session.versions import EXAM_VERSION
from roboproctor.sim import progress, scoring
from roboproctor.sim.readings import Reading
from roboproctor.sim.task import Task
from roboproctor.sim.world import Diverged, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Moment:
    """A snapshot of a timeline, to which it can be rewound.

    Attributes:
        step: The step at which it was taken.
        world: What `World.save` gave.
        progress: How the stages stood.
        broken_rule: The rule that had been broken, if any.
        earlier: The moment before it on its path.
        rows: The rows played since `earlier`. It holds no more, so that branches share their past.
        poses: The poses that those rows led to. The first moment holds the starting pose.
        score: How far it had got, and how near to each rule.
    """

    step: int
    world: Floats
    progress: progress.Progress
    broken_rule: str | None
    earlier: "Moment | None"
    rows: Floats
    poses: NDArray[np.float32]
    score: scoring.RunningScore = scoring.RunningScore()  # noqa: RUF009 (it is immutable)

    @property
    def nbytes(self) -> int:
        """Roughly how much memory it takes, without the moments before it."""
        overhead = 1000  # Python's own, generously.
        return self.world.nbytes + self.rows.nbytes + self.poses.nbytes + overhead


class Timeline:
    """Steps a task's scene, follows its stages, and remembers only the path that leads to now.

    Args:
        task: Whose scene to build, and whose stages and rules to follow.
        seed: The scene.
        exam_version: The rules to judge by. Only the replay of a stored attempt needs earlier ones.

    Attributes:
        scene: A hash of all that the seed decided, to the last bit.
        horizon: The step at which an attempt ends.
        step: How many rows have been played on the present path.
        diverged: Whether the physics has blown up.
        broken_rule: The name of the first rule that was broken. No stage can be met after it.
        progress: How each stage stands.
        score: How far the attempt has got, and how near to each rule.
        last_pose: The latest pose that means anything. After a blow-up, it is the one before.
        start: The moment at step 0.
    """

    def __init__(self, task: Task, seed: int, exam_version: int = EXAM_VERSION) -> None:
        self.task, self.seed, self.exam_version = task, seed, exam_version
        self.world = task.scene(seed)
        self.scene = self._hash_scene()
        self.horizon = round(task.horizon * self.world.control_hz)
        self.step = 0
        self.diverged = False
        self.broken_rule: str | None = None
        self.progress = progress.advance(
            task.stages, (progress.StageProgress(),) * len(task.stages), self.world, 0
        )
        self.score = scoring.RunningScore()
        self._scored = bool(task.progress) or any(rule.safety for rule in task.rules)
        self._earlier: Moment | None = None
        self._rows: list[Floats] = []
        self.last_pose = self.world.pose()
        self._poses = [self.last_pose]
        self.start = self.mark()

    @property
    def met(self) -> bool:
        """Whether every stage is met now."""
        return not self.diverged and progress.all_met(self.progress)

    def advance(self, row: Floats, settling: bool = False) -> None:
        """Play one row, (columns,), and check the rules and stages.

        After a blow-up the world means nothing, so the pose and the stages stay as they were.

        Args:
            settling: Whether the attempt has ended, after which most stages cannot be newly met.
        """
        self._rows.append(row)
        self.step += 1
        try:
            self.world.step(row)
        except Diverged:
            self.diverged = True
            return
        self.last_pose = self.world.pose()
        self._poses.append(self.last_pose)
        if self.broken_rule is None:
            self.broken_rule = next((rule.name for rule in self.task.rules if rule.check(self.world)), None)
        if self.broken_rule is None:
            settling = settling and self.exam_version > 1
            self.progress = progress.advance(self.task.stages, self.progress, self.world, self.step, settling)
        else:
            self.progress = progress.forfeited(self.progress)
        if self._scored:
            forfeit = self.broken_rule is not None
            self.score = scoring.advance(self.task, self.score, self.progress, self.world, self.step, forfeit)

    def measures(self) -> dict[str, float]:
        """Return the task's own measures of the world, by name. After a blow-up there are none."""
        if self.diverged:
            return {}
        return {name: float(measure(self.world)) for name, measure in self.task.measures.items()}

    def readings(self) -> list[tuple[int, list[Reading]] | None]:
        """Return, for each stage, a step and what the stage's conditions measured at that step.

        A stage has None if it was never under way, or if it would have to be read from a world that blew up.
        """
        found = []
        reached: set[str] = set()
        before: tuple[str, ...] = ()
        for stage, standing in zip(self.task.stages, self.progress, strict=True):
            under_way = reached.issuperset(before if stage.after is None else stage.after)
            readable = standing.closest or (under_way and not self.diverged)
            found.append(progress.readings_of(stage, standing, self.world, self.step) if readable else None)
            before = (stage.name,)
            if standing.first_step is not None:
                reached.add(stage.name)
        return found

    def settle(self) -> None:
        """Hold still for the task's settling time, so that what is falling or slipping shows."""
        for _ in range(round(self.task.settle * self.world.control_hz)):
            if not self.diverged:
                self.advance(self.world.hold(), settling=True)

    def mark(self) -> Moment:
        """Return the present moment, for `rewind`."""
        rows = np.array(self._rows).reshape(-1, len(self.world.columns))
        poses = np.array(self._poses, np.float32).reshape(-1, len(self.world.pose()))
        self._earlier = Moment(
            self.step,
            self.world.save(),
            self.progress,
            self.broken_rule,
            self._earlier,
            rows,
            poses,
            self.score,
        )
        self._rows, self._poses = [], []
        return self._earlier

    def rewind(self, moment: Moment) -> None:
        """Go back exactly to a moment, and forget the path since."""
        self.world.load(moment.world)
        self.step, self.progress, self.broken_rule = moment.step, moment.progress, moment.broken_rule
        self._earlier, self._rows, self._poses = moment, [], []
        self.diverged, self.last_pose, self.score = False, self.world.pose(), moment.score

    def path(self) -> tuple[Floats, NDArray[np.float32]]:
        """Return the rows from step 0 to now, (steps, columns), and their poses, (steps + 1, n)."""
        moments = [self.mark()]
        while moments[-1].earlier:
            moments.append(moments[-1].earlier)
        moments.reverse()
        return np.concatenate([m.rows for m in moments]), np.concatenate([m.poses for m in moments])

    def digest(self) -> str:
        """Return a hash of the world's present state, to the last bit, and of where fixed things stand."""
        return hashlib.sha256(
            self.world.save().tobytes() + json.dumps(self.world.state()).encode()
        ).hexdigest()

    def _hash_scene(self) -> str:
        if self.exam_version == 1:
            return self.digest()
        parts = [self.digest().encode(), self.world.notes.encode(), *self.world.fixed()]
        return hashlib.sha256(b"".join(parts)).hexdigest()
