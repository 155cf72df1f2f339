"""The four questions: what a model is shown for each, and how its answers make a verdict.

A request is built from the prompt, the examples, the task and pixels. An episode's id, path and label
go only into the verdict.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from msgspec import structs

from roboproctor.critic.episodes.episode import LABELS, Episode, Unreadable
from roboproctor.critic.episodes.sampling import evenly_spaced, prefix_ends
from roboproctor.critic.episodes.view import Part, Picture, TaskLine, View, quoted
from roboproctor.critic.questions import forms, rubric
from roboproctor.critic.questions.examples import LABEL_ANSWERS
from roboproctor.critic.questions.forms import Answer, Form, NoVerdict
from roboproctor.critic.questions.pairs import Pair, a_goes_first
from roboproctor.critic.questions.rubric import Criterion
from roboproctor.critic.store.verdicts import (
    CriterionResult,
    Diagnosis,
    Preference,
    ProgressCurve,
    Score,
    Verdict,
)

V = TypeVar("V", bound=Verdict, covariant=True)
T = TypeVar("T")
Ask = Callable[[Sequence[Part], Form], Awaitable[Answer]]
Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Question(Generic[V]):
    blank: V
    """Its row with no verdict."""
    episodes: Sequence[Episode]
    put: Callable[[Ask], Awaitable[Fields]]
    """Asks, and returns the fields to fill in."""

    def as_variant(self, name: str) -> "Question[V]":
        return replace(self, blank=structs.replace(self.blank, variant=name))


@dataclass(frozen=True)
class Framing:
    """What the questions of one kind share."""

    prompt: str
    view: View
    keep: Callable[[str, int, dict[int, Picture]], None]
    """Told of each episode that is read: its id, its length, and the frames by index."""
    examples: Callable[[str], Sequence[Part]] = lambda task: ()
    criteria: Sequence[Criterion] = ()

    def opening(self, task: str) -> list[Part]:
        return [self.prompt, *self.examples(task), TaskLine.of(task)]

    async def read(
        self, episode: Episode, choose: Callable[[int], Sequence[int]]
    ) -> tuple[int, dict[int, Picture]]:
        def read_and_keep() -> tuple[int, dict[int, Picture]]:
            seen = self.view.read(episode, choose)
            self.keep(episode.id, *seen)
            return seen

        return await _look(episode, read_and_keep)

    async def frames(self, episode: Episode, first: int | None) -> list[Picture]:
        _, pictures = await self.read(episode, lambda length: evenly_spaced(length, self.view.frames))
        frames = list(pictures.values())
        if first and len(frames) == 1 < self.view.frames:
            raise NoVerdict(f"{episode.id} is a single picture, so --first-frames has nothing to mask")
        return frames[:first]

    async def presented(self, task: str, videos: dict[str, list[Picture]]) -> list[Part]:
        return await asyncio.to_thread(lambda: [*self.opening(task), *self.view.show(videos)])

    async def checks(self, parts: Sequence[Part], ask: Ask) -> tuple[CriterionResult, ...]:
        found = []
        for criterion in self.criteria:
            answer = await ask([*parts, f"Criterion: {quoted(criterion.text)}"], forms.MET)
            found.append(
                CriterionResult(
                    criterion.text, criterion.required, criterion.weight, answer.value, answer.reason
                )
            )
        return tuple(found)


def score(episode: Episode, framing: Framing, first: int | None = None) -> Question[Score]:
    async def put(ask: Ask) -> Fields:
        parts = await framing.presented(episode.task, {"": await framing.frames(episode, first)})
        if checks := await framing.checks(parts, ask):
            return {"score": rubric.total(checks), "reason": rubric.explain(checks), "criteria": checks}
        answer = await ask(parts, forms.SCORE)
        return {"score": answer.value, "reason": answer.reason}

    return Question(Score(**_about(episode), first_frames=first), [episode], put)


def prefer(
    pair: Pair, framing: Framing, seed: int, swap: bool, first: int | None = None
) -> Question[Preference]:
    """With `swap`, the winner is still that of the seeded order: dropping flipped pairs would flatter."""
    a, b = pair
    order = "ab" if a_goes_first(seed, a.id, b.id) else "ba"

    async def put(ask: Ask) -> Fields:
        frames = {"a": await framing.frames(a, first), "b": await framing.frames(b, first)}

        async def winner(sides: str) -> tuple[str, str]:
            parts = await framing.presented(a.task, {"A": frames[sides[0]], "B": frames[sides[1]]})
            answer = await ask(parts, forms.WINNER)
            return sides["AB".index(answer.value)], answer.reason

        side, reason = await winner(order)
        return {
            "winner": side,
            "reason": reason,
            "flipped": (await winner(order[::-1]))[0] != side if swap else None,
        }

    better = None
    if a.label and b.label and a.label != b.label:
        better = "a" if LABELS.index(a.label) > LABELS.index(b.label) else "b"
    about: Fields = _about(a) | {
        "episode": f"{a.id} vs {b.id}",
        "label": None,
        "shown_first": order[0],
        "better": better,
    }
    return Question(Preference(**about, a=a.id, b=b.id, first_frames=first), pair, put)


def progress(episode: Episode, framing: Framing, steps: int) -> Question[ProgressCurve]:
    def shown(end: int) -> list[int]:
        return evenly_spaced(end + 1, framing.view.frames)

    def wanted(length: int) -> list[int]:
        return [index for end in prefix_ends(length, steps)[1:] for index in shown(end)]

    async def put(ask: Ask) -> Fields:
        length, pictures = await framing.read(episode, wanted)
        if length < 2:
            raise NoVerdict(f"{episode.id} is a single picture, and progress needs a video")
        positions, values, reasons = prefix_ends(length, steps), [0.0], []
        for end in positions[1:]:
            parts = await framing.presented(episode.task, {"": [pictures[index] for index in shown(end)]})
            earlier = f"Your earlier estimates, oldest first: {', '.join(f'{value:g}' for value in values)}."
            answer = await ask([*parts, earlier], forms.PROGRESS)
            values.append(answer.value)
            reasons.append(answer.reason)
        curve = {"progress": tuple(values), "positions": tuple(positions), "reasons": tuple(reasons)}
        return {**curve, "num_frames": length, "reason": reasons[-1]}

    return Question(ProgressCurve(**_about(episode)), [episode], put)


def diagnose(
    episode: Episode, framing: Framing, free_text: bool, first: int | None = None
) -> Question[Diagnosis]:
    stages = episode.stages if len(episode.stages) > 1 else {}
    form = replace(forms.SUCCESS, free_text=free_text, stages=tuple(stages))
    listed = [f"Its stages, in order, and when each is met: {json.dumps(stages, ensure_ascii=False)}"]

    async def put(ask: Ask) -> Fields:
        parts = await framing.presented(episode.task, {"": await framing.frames(episode, first)})
        if checks := await framing.checks(parts, ask):
            answer = Answer(all(check.met for check in checks if check.required), rubric.explain(checks))
        else:
            answer = await ask([*parts, *(listed if stages else ())], form)
        return {
            "success": answer.value,
            "reason": answer.reason,
            "object": None if answer.value else answer.object,
            "stage": None if answer.value else answer.stage,
            "answer": answer.text or f"{'Yes' if answer.value else 'No'}, {answer.reason}",
            "criteria": checks or None,
        }

    reference = episode.answer or LABEL_ANSWERS.get(episode.label or "")
    blank = Diagnosis(
        **_about(episode),
        first_frames=first,
        reference=reference,
        recording=episode.recording,
        failed_stage=episode.failed_stage if stages else None,
    )
    return Question(blank, [episode], put)


def _about(episode: Episode) -> Fields:
    return {"episode": episode.id, "task": episode.task, "source": episode.source, "label": episode.label}


async def _look(episode: Episode, read: Callable[[], T]) -> T:
    try:
        seen = await asyncio.to_thread(read)
    except Unreadable as error:
        raise NoVerdict(f"{episode.id} cannot be read: {error}".encode(errors="replace").decode()) from None
    if not episode.task:
        raise NoVerdict(f"{episode.id} has no instruction")
    return seen
