"""Choose in-context examples from a pool, show them, and check that none of them is being judged."""

import hashlib
import json
from collections.abc import Callable, Sequence
from itertools import zip_longest

from roboproctor.critic.episodes.episode import LABEL_ANSWERS, LABEL_SCORES, Episode, Unreadable
from roboproctor.critic.episodes.sampling import prefix_ends
from roboproctor.critic.episodes.view import Part, Picture, View, quoted
from roboproctor.errors import BadInput

MAX_POOL = 1000
DIAGNOSIS_EXAMPLES, MAX_PROGRESS_STEPS = 5, 16


class Examples:
    """A pool of labelled episodes. Those of the task being judged are used if there are enough of them."""

    def __init__(self, pool: Sequence[Episode], view: View) -> None:
        if len(pool) > MAX_POOL:
            raise BadInput(f"--examples has {len(pool)} episodes, over the limit of {MAX_POOL}.")
        for example in pool:
            if not all(0 <= value <= 1 for value in [example.score or 0, *(example.progress or ())]):
                raise BadInput(f"The score and progress of the example {example.id} must be from 0 to 1.")
        self._pool, self._view = pool, view
        self._fingerprints: list[tuple[str, Episode]] = []
        for example in pool:
            try:
                self._fingerprints.append((_fingerprint(view.sample(example)), example))
            except Unreadable as error:
                raise BadInput(f"The example {example.id} cannot be read: {error}.") from None
        self._shown: dict[tuple[str, ...], list[Part]] = {}

    @property
    def digest(self) -> str:
        """A hash that changes with the examples' frames, tasks or labels."""
        known = [(frames, e.task, e.label, e.score, e.progress, e.answer) for frames, e in self._fingerprints]
        return hashlib.sha256(json.dumps(known).encode()).hexdigest()[:16]

    def refuse_overlap(self, episode: Episode) -> None:
        """Raise `BadInput` if an example has the episode's recording, or starts with the same frames.

        Comparing frames finds a copy under another name.
        """
        try:
            theirs = _fingerprint(self._view.sample(episode))
        except Unreadable:
            return
        for ours, example in self._fingerprints:
            name, same_recording = example.id, example.recording and example.recording == episode.recording
            if same_recording or ours.startswith(theirs) or theirs.startswith(ours):
                raise BadInput(
                    f"The example {name} overlaps {episode.id}, which is being judged, so it would give the "
                    "answer away. Take examples from other episodes."
                )

    def for_score(self, task: str) -> list[Part]:
        """Show three examples: of a high, a middle and a low score."""
        need = "three episodes with different `score`s, or one of each `label`"
        return self._show("for_score", task, _high_middle_low, need, self._with_score)

    def for_progress(self, task: str) -> list[Part]:
        """Show one example, with its progress at several moments."""
        need = "an episode with a `progress` list, or one labelled successful"
        return self._show("for_progress", task, _one_trajectory, need, self._with_progress)

    def for_diagnosis(self, task: str) -> list[Part]:
        """Show up to five examples of failure and success, with their answers."""
        need = "episodes with an `answer`, or labelled successful or failure"
        return self._show("for_diagnosis", task, _five_mixed, need, self._with_answer, DIAGNOSIS_EXAMPLES)

    def _show(
        self,
        kind: str,
        task: str,
        choose: Callable[[Sequence[Episode]], list[Episode]],
        need: str,
        present: Callable[[Episode], list[Part]],
        enough: int = 1,
    ) -> list[Part]:
        """Return the examples for `task` as parts of a message.

        Args:
            choose: Picks examples from a pool, or none if it lacks what is needed.
            need: What the pool must hold, in words, for the error.
            present: Shows one example with its known answer.
            enough: With fewer of the task's own than this, examples of any task are used.
        """
        chosen = choose([example for example in self._pool if example.task == task])
        if len(chosen) < enough and not (chosen := choose(self._pool)):
            raise BadInput(f"--examples must hold {need}.")
        if (key := (kind, *(example.id for example in chosen))) not in self._shown:
            parts: list[Part] = []
            for number, example in enumerate(chosen, 1):
                parts += [f"Example {number}. Task: {quoted(example.task)}", *present(example)]
            self._shown[key] = [*parts, "The examples end here. Judge only what follows."]
        return self._shown[key]

    def _with_score(self, example: Episode) -> list[Part]:
        return [*self._view.show({"": self._view.sample(example)}), f"Its score is {_score(example):g} of 1."]

    def _with_answer(self, example: Episode) -> list[Part]:
        shown = self._view.show({"": self._view.sample(example)})
        return [*shown, f"Did the robot succeed? {_answer(example)}"]

    def _with_progress(self, example: Episode) -> list[Part]:
        steps = min(len(example.progress) - 1, MAX_PROGRESS_STEPS) if example.progress else 4
        length, pictures = self._view.read(example, lambda length: prefix_ends(length, steps))
        shown = self._view.show({"": [pictures[end] for end in prefix_ends(length, steps)]})
        if not example.progress:  # Not a ramp, which would teach the model to count frames.
            return [*shown, "Its progress is 0 in the first frame, and 1 in the last."]
        values = (example.progress[at] for at in prefix_ends(len(example.progress), steps))
        return [*shown, f"Its progress in those frames is {', '.join(f'{v:g}' for v in values)}."]


def _fingerprint(pictures: Sequence[Picture]) -> str:
    return "".join(hashlib.sha256(picture.jpeg).hexdigest()[:16] for picture in pictures)


def _score(example: Episode) -> float | None:
    return LABEL_SCORES.get(example.label or "") if example.score is None else example.score


def _answer(example: Episode) -> str | None:
    return example.answer or LABEL_ANSWERS.get(example.label or "")


def _high_middle_low(pool: Sequence[Episode]) -> list[Episode]:
    by_score = {score: example for example in reversed(pool) if (score := _score(example)) is not None}
    if len(by_score) < 3:
        return []
    low, *between, high = sorted(by_score)
    return [by_score[score] for score in (high, min(between, key=lambda s: abs(s - (low + high) / 2)), low)]


def _one_trajectory(pool: Sequence[Episode]) -> list[Episode]:
    for_progress = [example for example in pool if example.progress and len(example.progress) > 1]
    return (for_progress or [e for e in pool if e.label == "successful" and not e.progress])[:1]


def _five_mixed(pool: Sequence[Episode]) -> list[Episode]:
    """Pick failures and successes in turn, so that the examples do not lean one way."""
    answered = [
        (example, answer.lower().startswith("yes")) for example in pool if (answer := _answer(example))
    ]
    sides = ([example for example, yes in answered if yes == wanted] for wanted in (False, True))
    return [example for pair in zip_longest(*sides) for example in pair if example][:DIAGNOSIS_EXAMPLES]
