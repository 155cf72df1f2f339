"""What there is to learn from: labels, a file of preferences, or another critic's verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from roboproctor.critic.episodes.episode import LABEL_SCORES, Episode
from roboproctor.critic.store.folder import CriticFolder
from roboproctor.critic.store.verdicts import Diagnosis, Preference, ProgressCurve, Score
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike
from roboproctor.tables import read_table

_WINNERS = {"a": 1.0, "b": 0.0, "tie": 0.5}


@dataclass
class Targets:
    """The targets for one episode. None is unknown."""

    episode: Episode
    success: float | None = None
    quality: float | None = None
    progress: Sequence[tuple[float, float]] | None = None
    """Points of (share of the episode, progress)."""
    stage: str | None = None


@dataclass
class Dataset:
    lessons: dict[str, Targets]
    pairs: list[tuple[str, str, float]] = field(default_factory=list)
    """Two episodes, and the chance that the first is the better."""

    @property
    def taught(self) -> list[str]:
        kinds = ("success", "quality", "progress", "stage")
        known = [
            kind for kind in kinds if any(getattr(one, kind) is not None for one in self.lessons.values())
        ]
        return known + ["preference"] * bool(self.pairs)

    def only(self, names: set[str]) -> "Dataset":
        lessons = {name: lesson for name, lesson in self.lessons.items() if name in names}
        return Dataset(lessons, [(a, b, won) for a, b, won in self.pairs if a in lessons and b in lessons])

    def informative(self) -> "Dataset":
        """Without the episodes of which nothing is known."""
        known = {name for name, one in self.lessons.items() if one != Targets(one.episode)}
        return self.only(known | {name for a, b, _ in self.pairs for name in (a, b)})


def from_labels(episodes: Sequence[Episode]) -> Dataset:
    """A suboptimal episode is a success of lower quality. A `score` takes the place of its label's."""
    lessons = {}
    for episode in episodes:
        if not all(0 <= value <= 1 for value in [episode.score or 0, *(episode.progress or ())]):
            raise BadInput(f"The score and progress of {episode.id} must be from 0 to 1.")
        values = episode.progress or ()
        lessons[episode.id] = Targets(
            episode,
            success=float(episode.label != "failure") if episode.label else None,
            quality=LABEL_SCORES.get(episode.label or "") if episode.score is None else episode.score,
            progress=list(zip(np.linspace(0, 1, len(values)), values, strict=True)) if values[1:] else None,
            stage=episode.failed_stage if episode.stages else None,
        )
    return Dataset(lessons)


def from_preferences(episodes: Sequence[Episode], path: PathLike) -> Dataset:
    """Rows of `a`, `b` and `winner`."""
    syllabus = Dataset({episode.id: Targets(episode) for episode in episodes})
    for row in read_table(path, ["a", "b", "winner"]):
        a, b = (row.needed(side).strip().replace("\\", "/") for side in "ab")
        for name in (a, b):
            if name not in syllabus.lessons:
                row.refuse(f"there is no episode {name!r}. Episodes have names such as {episodes[0].id!r}.")
        if syllabus.lessons[a].episode.task != syllabus.lessons[b].episode.task:
            row.refuse(f"{a} and {b} have different tasks, so neither can be the better.")
        if (won := row.choice("winner", _WINNERS)) is not None:
            syllabus.pairs.append((a, b, won))
    return syllabus


def from_verdicts(episodes: Sequence[Episode], folder: CriticFolder) -> Dataset:
    """Labels that were given in the viewer overrule the critic. The source's own are not used."""
    syllabus = Dataset({episode.id: Targets(episode) for episode in episodes})
    lessons = syllabus.lessons
    for verdict in folder.verdicts():
        if verdict.outcome != "answered" or verdict.first_frames or verdict.variant:
            continue
        names = (verdict.a, verdict.b) if isinstance(verdict, Preference) else (verdict.episode,)
        if missing := [name for name in names if name not in lessons]:
            raise BadInput(
                f"{folder.path} has a verdict on {missing[0]!r}, which its source no longer holds."
            )
        lesson = lessons[names[0]]
        match verdict:
            case Score(score=score):
                lesson.quality = score
            case Diagnosis(success=success, stage=stage):
                lesson.success, lesson.stage = (
                    float(bool(success)),
                    stage if stage in lesson.episode.stages else None,
                )
            case Preference(a=a, b=b, winner=winner, flipped=flipped):
                syllabus.pairs.append((a, b, _WINNERS["tie" if flipped or not winner else winner]))
            case ProgressCurve(progress=[*values], positions=[*positions], num_frames=int(frames)):
                lesson.progress = [(at / (frames - 1), v) for at, v in zip(positions, values, strict=True)]
    labelled = [
        replace(lessons[name].episode, label=label, score=None)
        for name, label in folder.labels().items()
        if name in lessons
    ]
    for name, given in from_labels(labelled).lessons.items():
        lessons[name].success, lessons[name].quality = given.success, given.quality
    return syllabus
