"""Set a critic's verdict on each episode beside the truth, and raise the alarm when the two part."""

import json
import warnings
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roboproctor.critic.episodes.episode import Episode
from roboproctor.exam.runs.videos import encode
from roboproctor.host.storage import append_line

LOG, FOOLED = "episodes.jsonl", "fooled"
CLIPS_IN_MEMORY, CLIPS_ON_DISK, FPS = 20, 1000, 8


class RewardDrift(UserWarning):
    """The critic passes many more episodes than really succeed: the learner may be gaming it."""


class Outcome(NamedTuple):
    """One finished episode. What is unknown is None."""

    episode: int
    steps: int
    score: float | None
    critic_success: bool | None
    true_success: bool | None
    reason: str

    @property
    def fooled(self) -> bool:
        return self.critic_success is True and self.true_success is False


class Monitor:
    """
    Attributes:
        outcomes: Of every finished episode, in order.
        fooled: The latest failures that the critic passed, labelled, and so ready for `fit`.
    """

    def __init__(self, folder: Path | None, window: int, margin: float) -> None:
        self.outcomes: list[Outcome] = []
        self.fooled: deque[Episode] = deque(maxlen=CLIPS_IN_MEMORY)
        self._folder, self._margin, self._drifting = folder, margin, False
        self._recent: deque[Outcome] = deque(maxlen=window)
        self._clips = len(list(folder.glob(f"{FOOLED}/*.mp4"))) if folder else 0

    def note(self, outcome: Outcome, task: str, frames: Sequence[NDArray[np.uint8]]) -> None:
        self.outcomes.append(outcome)
        row: dict[str, Any] = outcome._asdict()
        if outcome.fooled:
            self.fooled.append(
                Episode.from_frames(frames, task, id=f"episode {outcome.episode}", label="failure")
            )
            row["clip"] = self._keep(task, frames)
        if self._folder:
            append_line(self._folder / LOG, json.dumps(row))
        if outcome.critic_success is not None and outcome.true_success is not None:
            self._recent.append(outcome)
            self._watch()

    def _keep(self, task: str, frames: Sequence[NDArray[np.uint8]]) -> str | None:
        if not self._folder or self._clips >= CLIPS_ON_DISK:
            return None
        while (path := self._folder / FOOLED / f"{self._clips:05d}.mp4").exists():
            self._clips += 1
        height, width = (side // 2 * 2 for side in frames[0].shape[:2])
        encode((np.ascontiguousarray(frame[:height, :width, :3]) for frame in frames), path, FPS)
        append_line(
            path.with_name("manifest.jsonl"),
            json.dumps({"video": path.name, "task": task, "label": "failure"}),
        )
        self._clips += 1
        return f"{FOOLED}/{path.name}"

    def _watch(self) -> None:
        """It warns once, and again only after the gap has fallen to half the margin."""
        if (count := len(self._recent)) != self._recent.maxlen:
            return
        said, true = (
            sum(getattr(o, name) for o in self._recent) for name in ("critic_success", "true_success")
        )
        was, self._drifting = (
            self._drifting,
            (said - true) / count >= self._margin / (2 if self._drifting else 1),
        )
        if self._drifting and not was:
            where = self._folder / FOOLED if self._folder else "the wrapper's `fooled`"
            message = (
                f"Of the {count} episodes up to episode {self._recent[-1].episode}, the critic passed "
                f"{said} and "
                f"{true} really succeeded. The learner may be gaming it. The clips are in {where}."
            )
            warnings.warn(message, RewardDrift, stacklevel=2)
