"""Compare a critic's verdict on each episode with the truth, and warn when the two drift apart."""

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
    """Warns that the critic passes many more episodes than really succeed: the learner may be gaming it."""


class Outcome(NamedTuple):
    """What the critic and the environment made of one finished episode.

    Attributes:
        episode: Its number, from 0.
        steps: Its length.
        score: The critic's last value, from 0 to 1, or None if it gave no verdict.
        critic_success: Whether that reached the threshold, or None.
        true_success: The environment's own verdict, or None if it gives none.
        reason: The critic's reason, or the cause of there being no verdict.
    """

    episode: int
    steps: int
    score: float | None
    critic_success: bool | None
    true_success: bool | None
    reason: str

    @property
    def fooled(self) -> bool:
        """Whether the critic passed an episode that really failed."""
        return self.critic_success is True and self.true_success is False


class Monitor:
    """Logs finished episodes, keeps the clips that fooled the critic, and warns of drift.

    Args:
        folder: Where to write the log and the clips, if anywhere.
        window: Episodes over which the critic's success rate is set against the true one.
        margin: By how much the critic's must be higher for a warning.

    Attributes:
        outcomes: That of every finished episode, in order.
        fooled: The latest failures that the critic passed. They are labelled, and so ready for `fit`.
    """

    def __init__(self, folder: Path | None, window: int, margin: float) -> None:
        self.outcomes: list[Outcome] = []
        self.fooled: deque[Episode] = deque(maxlen=CLIPS_IN_MEMORY)
        self._folder, self._margin, self._drifting = folder, margin, False
        self._recent: deque[Outcome] = deque(maxlen=window)
        self._clips = len(list(folder.glob(f"{FOOLED}/*.mp4"))) if folder else 0

    def record(self, outcome: Outcome, task: str, frames: Sequence[NDArray[np.uint8]]) -> None:
        """Take in a finished episode and its (H, W, 3) frames."""
        self.outcomes.append(outcome)
        row: dict[str, Any] = outcome._asdict()
        if outcome.fooled:
            self.fooled.append(
                Episode.from_frames(frames, task, id=f"episode {outcome.episode}", label="failure")
            )
            row["clip"] = self._store_clip(task, frames)
        if self._folder:
            append_line(self._folder / LOG, json.dumps(row))
        if outcome.critic_success is not None and outcome.true_success is not None:
            self._recent.append(outcome)
            self._check_drift()

    def _store_clip(self, task: str, frames: Sequence[NDArray[np.uint8]]) -> str | None:
        """Write a clip and list it in a manifest. Return its path in the folder, or None if not kept."""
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

    def _check_drift(self) -> None:
        """Warn once the gap reaches the margin, and again only after it has fallen below half of that."""
        if (count := len(self._recent)) != self._recent.maxlen:
            return
        passed, true = (
            sum(getattr(o, name) for o in self._recent) for name in ("critic_success", "true_success")
        )
        was, self._drifting = (
            self._drifting,
            (passed - true) / count >= self._margin / (2 if self._drifting else 1),
        )
        if self._drifting and not was:
            where = self._folder / FOOLED if self._folder else "the wrapper's `fooled`"
            message = (
                f"Of the {count} episodes up to episode {self._recent[-1].episode}, the critic passed "
                f"{passed} and {true} really succeeded. The learner may be gaming it. "
                f"The clips are in {where}."
            )
            warnings.warn(message, RewardDrift, stacklevel=2)
