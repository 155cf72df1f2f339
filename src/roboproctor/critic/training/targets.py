"""Gather training targets from labels, a file of preferences, or another critic's verdicts."""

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
    """What a model should say of one episode. None means unknown.

    Attributes:
        progress: Points of (share of the episode's length, progress).
        stage: The stage at which it failed.
    """

    episode: Episode
    success: float | None = None
    quality: float | None = None
    progress: Sequence[tuple[float, float]] | None = None
    stage: str | None = None


@dataclass
class Dataset:
    """Episodes to fit on.

    Attributes:
        targets: Each episode's targets, by its id.
        pairs: The ids of two episodes, and the chance that the first is the better.
    """

    targets: dict[str, Targets]
    pairs: list[tuple[str, str, float]] = field(default_factory=list)

    @property
    def target_kinds(self) -> list[str]:
        """Which of "success", "quality", "progress", "stage" and "preference" it has targets for."""
        kinds = ("success", "quality", "progress", "stage")
        known = [
            kind for kind in kinds if any(getattr(one, kind) is not None for one in self.targets.values())
        ]
        return known + ["preference"] * bool(self.pairs)

    def subset(self, names: set[str]) -> "Dataset":
        """Return the named episodes, and the pairs among them."""
        targets = {name: target for name, target in self.targets.items() if name in names}
        return Dataset(targets, [(a, b, won) for a, b, won in self.pairs if a in targets and b in targets])

    def informative(self) -> "Dataset":
        """Return the episodes that have a target or are in a pair."""
        known = {name for name, one in self.targets.items() if one != Targets(one.episode)}
        return self.subset(known | {name for a, b, _ in self.pairs for name in (a, b)})


def from_labels(episodes: Sequence[Episode]) -> Dataset:
    """Take targets from the episodes' labels, scores, progress and failed stages.

    A suboptimal episode is a success of lower quality. A `score` replaces the quality that a label implies.
    """
    targets = {}
    for episode in episodes:
        if not all(0 <= value <= 1 for value in [episode.score or 0, *(episode.progress or ())]):
            raise BadInput(f"The score and progress of {episode.id} must be from 0 to 1.")
        values = episode.progress or ()
        targets[episode.id] = Targets(
            episode,
            success=float(episode.label != "failure") if episode.label else None,
            quality=LABEL_SCORES.get(episode.label or "") if episode.score is None else episode.score,
            progress=list(zip(np.linspace(0, 1, len(values)), values, strict=True)) if values[1:] else None,
            stage=episode.failed_stage if episode.stages else None,
        )
    return Dataset(targets)


def from_preferences(episodes: Sequence[Episode], path: PathLike) -> Dataset:
    """Take pairs from a table with rows of `a`, `b` and `winner`."""
    dataset = Dataset({episode.id: Targets(episode) for episode in episodes})
    for row in read_table(path, ["a", "b", "winner"]):
        a, b = (row.required(side).strip().replace("\\", "/") for side in "ab")
        for name in (a, b):
            if name not in dataset.targets:
                row.refuse(f"there is no episode {name!r}. Episodes have names such as {episodes[0].id!r}.")
        if dataset.targets[a].episode.task != dataset.targets[b].episode.task:
            row.refuse(f"{a} and {b} have different tasks, so neither can be the better.")
        if (won := row.choice("winner", _WINNERS)) is not None:
            dataset.pairs.append((a, b, won))
    return dataset


def from_verdicts(episodes: Sequence[Episode], folder: CriticFolder) -> Dataset:
    """Take targets from a critic's verdicts, overruled by labels given in the viewer but not the source's."""
    dataset = Dataset({episode.id: Targets(episode) for episode in episodes})
    targets = dataset.targets
    for verdict in folder.verdicts():
        if verdict.outcome != "answered" or verdict.first_frames or verdict.variant:
            continue
        names = (verdict.a, verdict.b) if isinstance(verdict, Preference) else (verdict.episode,)
        if missing := [name for name in names if name not in targets]:
            raise BadInput(
                f"{folder.path} has a verdict on {missing[0]!r}, which its source no longer holds."
            )
        target = targets[names[0]]
        match verdict:
            case Score(score=score):
                target.quality = score
            case Diagnosis(success=success, stage=stage):
                target.success, target.stage = (
                    float(bool(success)),
                    stage if stage in target.episode.stages else None,
                )
            case Preference(a=a, b=b, winner=winner, flipped=flipped):
                dataset.pairs.append((a, b, _WINNERS["tie" if flipped or not winner else winner]))
            case ProgressCurve(progress=[*values], positions=[*positions], num_frames=int(frames)):
                target.progress = [(at / (frames - 1), v) for at, v in zip(positions, values, strict=True)]
    labelled = [
        replace(targets[name].episode, label=label, score=None)
        for name, label in folder.labels().items()
        if name in targets
    ]
    for name, given in from_labels(labelled).targets.items():
        targets[name].success, targets[name].quality = given.success, given.quality
    return dataset
