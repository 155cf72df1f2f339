"""Pass only a cheap critic's doubtful cases on to a dear one, and keep its verdicts on the rest."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from roboproctor.critic.callbacks import OnProgress
from roboproctor.critic.curation.calibration import episode_verdicts, in_band, read_calibration
from roboproctor.critic.episodes.content import same_video
from roboproctor.critic.episodes.episode import Episode, Unreadable
from roboproctor.critic.episodes.view import View
from roboproctor.critic.questions.questions import Question, V
from roboproctor.critic.store.folder import CriticFolder, Terms
from roboproctor.critic.store.shown import copy_frames
from roboproctor.critic.store.verdicts import Verdict
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike
from roboproctor.stats import share

_Row = TypeVar("_Row", bound=Verdict)
MIN_CONFIDENCE = 0.8
_FROM_THE_SOURCE = ("source", "label", "labels", "better", "reference", "recording", "failed_stage")
_SHAPING_OPTIONS = ("steps", "swap", "subtasks")
"""These decide what a verdict holds, so one that stands would ignore a change in them."""


class FirstOpinion:
    """The verdicts in the output `folder` of the critic that was asked first.

    One stands if its confidence is at least `min_confidence`. If `calibrate` has stored a review band there,
    it must also lie outside the band, and then need not have a confidence.
    """

    def __init__(self, folder: PathLike, min_confidence: float) -> None:
        self._folder, self._min_confidence = CriticFolder(folder), min_confidence
        self._terms, self._verdicts = self._folder.terms(), self._folder.verdicts()
        self._band_terms: dict[str, Any] = {}
        self._in_band: dict[object, bool] = {}
        self._contents: dict[tuple[str, str], str | None] = {}
        if (stored := read_calibration(self._folder)) and (band := stored.band):
            self._band_terms = {"band": structs.asdict(band), "threshold": stored.threshold}
            self._in_band = {
                _question_of(verdict): in_band(verdict, band, stored.threshold)
                for verdict in episode_verdicts(self._folder)
            }
        elif all(verdict.confidence is None for verdict in self._verdicts):
            raise BadInput(
                f"The verdicts in {self._folder.path} do not say which are doubtful. "
                "Repeat its command with --confidence, or calibrate it with --guarantee-miss-rate."
            )

    def as_stored(self) -> dict[str, Any]:
        """Return what the second critic's verdicts depend on, for its critic.json."""
        return {"first_model": self._terms.model, "min_confidence": self._min_confidence} | self._band_terms

    async def standing(
        self, asked: Sequence[Question[V]], terms: Terms, progress: OnProgress | None
    ) -> dict[int, V]:
        """Return the verdicts that stand, by the index of their question. None stands for a replaced video.

        Raises:
            BadInput: If the first critic was asked about something else.
        """
        first: dict[object, Any] = {_question_of(verdict): verdict for verdict in self._verdicts}
        if self._terms.source != terms.source or not any(_question_of(q.blank) in first for q in asked):
            raise BadInput(
                f"{self._folder.path} holds `{self._terms.command}` of {self._terms.source}, and none of "
                "these questions. Give --doubtful-of the output of the same command on the same source."
            )
        for name in _SHAPING_OPTIONS:
            if self._terms.options.get(name) != terms.options.get(name):
                raise BadInput(f"{self._folder.path} was asked with another --{name}. Give both the same.")
        found = {}
        for index, question in enumerate(asked):
            verdict = first.get(_question_of(question.blank))
            if verdict and await asyncio.to_thread(self._stands_for, verdict, question.episodes):
                found[index] = self._carried_over(verdict, question.blank)
            if progress:
                progress("Checking the first verdicts", index + 1, len(asked))
        return found

    def copy_frames(self, verdict: Verdict, out: Path, terms: Terms) -> None:
        """Copy the frames behind a verdict that stands into the second critic's output."""
        copy_frames(verdict, self._folder.path, self._terms.view, out, terms.view)

    def _stands_for(self, verdict: Verdict, episodes: Sequence[Episode]) -> bool:
        """Return whether a verdict is sure enough, and the episodes are still the videos that it judged."""
        return self._is_sure(verdict) and all(
            content is None or same_video(content, self._content(episode, content.rpartition(":")[0]))
            for content, episode in zip(verdict.content, episodes, strict=False)
        )

    def _content(self, episode: Episode, camera: str) -> str | None:
        if (episode.id, camera) not in self._contents:
            cameras = list(self._terms.view.get("cameras", ()))
            view = View(cameras=cameras if cameras[:1] == [camera] else [camera])
            try:
                self._contents[episode.id, camera] = view.decode(episode, lambda length: ()).content
            except (Unreadable, BadInput):  # It is passed on, where the cause is reported.
                self._contents[episode.id, camera] = None
        return self._contents[episode.id, camera]

    def _carried_over(self, verdict: _Row, blank: _Row) -> _Row:
        """Return a first verdict with today's labels, and with no tie break, since its ties have changed."""
        fresh = {
            name: getattr(blank, name) for name in (*_FROM_THE_SOURCE, "tie_break") if hasattr(blank, name)
        }
        judge = verdict.judge or self._terms.model.get("model")
        return structs.replace(verdict, **fresh, judge=judge, passed_on=False)

    def _is_sure(self, verdict: Verdict) -> bool:
        banded = self._in_band.get(_question_of(verdict))  # None where no band applies.
        if verdict.outcome != "answered" or banded:
            return False
        if verdict.confidence is None and banded is not None:
            return True
        return (verdict.confidence or 0) >= self._min_confidence

    def summary(self, verdicts: Sequence[Verdict]) -> dict[str, Any]:
        """Return the share that was passed on, and what all the first critic's verdicts cost."""
        costs = [verdict.cost_usd for verdict in self._verdicts]
        return {
            "passed_on": share(sum(verdict.passed_on is not False for verdict in verdicts), len(verdicts)),
            "first_cost_usd": None if None in costs else sum(filter(None, costs)),
        }


def _question_of(verdict: Verdict) -> object:
    return type(verdict), verdict.episode, verdict.task, verdict.first_frames, verdict.variant
