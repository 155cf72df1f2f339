"""One row per question. Fields are only ever added, with defaults, so old outputs keep opening."""

from typing import Literal

from msgspec import Struct

from roboproctor.critic.episodes.episode import Label

Side = Literal["a", "b"]


class Verdict(Struct, frozen=True, kw_only=True, tag_field="question"):
    """With no verdict, the answer is None and `reason` gives the cause. Unknown tokens and cost are None."""

    episode: str
    outcome: Literal["answered", "no_verdict"] = "no_verdict"
    reason: str = "not asked yet"
    task: str
    source: str
    label: Label | None = None
    first_frames: int | None = None
    """How many of the sampled frames were shown, where the later ones were masked."""
    variant: str | None = None
    """How a probe changed what was shown, where it asked again to measure the effect of that."""
    requests: tuple[str, ...] = ()
    """The keys of its replies in replies.jsonl."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class CriterionResult(Struct, frozen=True):
    """The answer to one criterion of a rubric."""

    criterion: str
    required: bool
    weight: float
    met: bool
    reason: str


class Score(Verdict, frozen=True, kw_only=True, tag="score"):
    score: float | None = None
    criteria: tuple[CriterionResult, ...] | None = None


class Preference(Verdict, frozen=True, kw_only=True, tag="prefer"):
    """A side is "a" or "b" for the episodes `a` and `b`, whichever slot the model saw them in."""

    a: str
    b: str
    shown_first: Side
    winner: Side | None = None
    better: Side | None = None
    flipped: bool | None = None

    @property
    def tied(self) -> bool:
        """Whether the back end answered that neither is the better. A chat model never does."""
        return self.outcome == "answered" and self.winner is None


class ProgressCurve(Verdict, frozen=True, kw_only=True, tag="progress"):
    progress: tuple[float, ...] | None = None
    positions: tuple[int, ...] | None = None
    """The frame at which each value holds."""
    num_frames: int | None = None
    reasons: tuple[str, ...] | None = None
    """For each value after the first."""


class Diagnosis(Verdict, frozen=True, kw_only=True, tag="diagnose"):
    success: bool | None = None
    object: str | None = None
    """What it went wrong with."""
    stage: str | None = None
    """The stage at which the critic says it failed, where the episode lists its stages."""
    failed_stage: str | None = None
    """The stage at which it really failed, where that is known."""
    answer: str | None = None
    """As text, for RoboFail's scorers."""
    reference: str | None = None
    recording: str | None = None
    criteria: tuple[CriterionResult, ...] | None = None


AnyVerdict = Score | Preference | ProgressCurve | Diagnosis


def answer_of(verdict: Verdict) -> float | str | bool | tuple[float, ...] | None:
    match verdict:
        case Preference(tied=True):
            return "tie"
        case Score(score=answer) | Preference(winner=answer):
            return answer
        case ProgressCurve(progress=curve):
            return curve
        case Diagnosis(success=success):
            return success
    return None
