"""The rows of verdicts.jsonl. Fields are only ever added, with defaults, so that old outputs keep opening."""

from typing import Literal

from msgspec import Struct

from roboproctor.critic.episodes.episode import Label

Side = Literal["a", "b"]
SegmentOutcome = Literal["success", "failure"]


class Look(Struct, frozen=True):
    """One closer look that a model asked for.

    Attributes:
        number: The number in its caption, from 1 in each query.
        turn: The turn in which it was asked for, from 1.
        why: The model's reason.
        video: In a preference, "A" or "B" as the model was shown them.
        frames: The indices of its frames in the episode.
        box: The crop's left, top, right and bottom, as shares of the frame.
        picture: The name of what was shown, in the output's frames/looks.
        problem: Why it could not be shown.
        about: What it was taken for, where a verdict has several answers: a criterion, for example.
    """

    number: int
    turn: int
    why: str
    video: str | None
    frames: tuple[int, ...]
    camera: str | None
    box: tuple[float, ...]
    picture: str | None = None
    problem: str | None = None
    about: str | None = None


class Verdict(Struct, frozen=True, kw_only=True, tag_field="question"):
    """The outcome of one question. Each subclass adds its answer, which is None if there is no verdict.

    Attributes:
        episode: The episode's id, or "A vs B" for a preference.
        outcome: "answered" or "no_verdict".
        reason: The model's reason for its answer, or the cause of there being none.
        task: The instruction.
        source: The dataset or robot that the episode comes from.
        label: The episode's true outcome, if the source gives it.
        first_frames: How many of the sampled frames were shown, where the later ones were masked.
        variant: How a probe changed what was shown, where it asked again to measure the effect of that.
        requests: The keys in replies.jsonl of the replies that it rests on.
        input_tokens: The input tokens of those replies, or None if unknown.
        output_tokens: Their output tokens, or None if unknown.
        cost_usd: Their cost in dollars, or None if unknown.
        warnings: What was found doubtful about the episode as it was read.
        content: A hash of some of its episode's frames, or of each of two, by which labels are kept.
        shown: The indices of the frames that were sampled from its episode, or from each of two.
        judge: The exact model or the person that answered, where that is known.
        confidence: The chance that the answer is right, or for a number within 0.2 of the truth. Of several
            answers, such as a rubric's, it is the lowest.
        passed_on: In a cascade, whether the second critic was asked.
        conditions: When it looked closer, what the model said must be true for success.
        looks: The closer looks that it took.
        evidence: The captions of the pictures that it named as its evidence.
    """

    episode: str
    outcome: Literal["answered", "no_verdict"] = "no_verdict"
    reason: str = "not asked yet"
    task: str
    source: str
    label: Label | None = None
    first_frames: int | None = None
    variant: str | None = None
    requests: tuple[str, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    warnings: tuple[str, ...] = ()
    content: tuple[str | None, ...] = ()
    shown: tuple[tuple[int, ...], ...] = ()
    judge: str | None = None
    confidence: float | None = None
    passed_on: bool | None = None
    conditions: tuple[str, ...] = ()
    looks: tuple[Look, ...] = ()
    evidence: tuple[str, ...] = ()


class CriterionResult(Struct, frozen=True):
    """The answer to one criterion of a rubric."""

    criterion: str
    required: bool
    weight: float
    met: bool
    reason: str


class Score(Verdict, frozen=True, kw_only=True, tag="score"):
    """A verdict on how much of its task an episode achieved.

    Attributes:
        score: From 0 for nothing to 1 for all of it.
        criteria: With a rubric, the answer to each criterion.
        tie_break: The share of its comparisons that it won against episodes of its task with the same score.
    """

    score: float | None = None
    criteria: tuple[CriterionResult, ...] | None = None
    tie_break: float | None = None


class Preference(Verdict, frozen=True, kw_only=True, tag="prefer"):
    """A verdict on which of two episodes is the better.

    A side is "a" or "b" for the episodes `a` and `b`, whichever of them the model was shown first.

    Attributes:
        a: The id of one episode.
        b: The id of the other.
        shown_first: The side that the model saw as video A.
        winner: The side that the model chose. It is None for a tie, and with no verdict.
        better: The side with the better label, if their labels differ.
        labels: The labels that the source gave to `a` and `b`.
        flipped: Whether the answer changed when the order was swapped, if it was asked both ways.
    """

    a: str
    b: str
    shown_first: Side
    winner: Side | None = None
    better: Side | None = None
    flipped: bool | None = None
    labels: tuple[Label | None, Label | None] = (None, None)

    @property
    def tied(self) -> bool:
        """Whether the back end answered that neither is the better. A chat model never does."""
        return self.outcome == "answered" and self.winner is None


class ProgressCurve(Verdict, frozen=True, kw_only=True, tag="progress"):
    """A verdict on how an episode's progress went over time.

    Attributes:
        progress: The values from 0 to 1. The first is always 0.
        positions: The index of the frame at which each value holds.
        num_frames: The episode's length.
        reasons: The model's reason for each value after the first.
    """

    progress: tuple[float, ...] | None = None
    positions: tuple[int, ...] | None = None
    num_frames: int | None = None
    reasons: tuple[str, ...] | None = None


class Diagnosis(Verdict, frozen=True, kw_only=True, tag="diagnose"):
    """A verdict on whether an episode succeeded, and if not, why.

    Attributes:
        success: Whether the model says that it succeeded.
        object: The object with which the model says it went wrong.
        stage: The stage at which the model says it failed, where the episode lists its stages.
        failed_stage: The stage at which it really failed, where that is known.
        answer: The verdict as "Yes, ..." or "No, ...", for RoboFail's scorers.
        reference: The known answer in the same form.
        recording: The recording that the episode was cut from, where that is known.
        criteria: With a rubric, the answer to each criterion.
    """

    success: bool | None = None
    object: str | None = None
    stage: str | None = None
    failed_stage: str | None = None
    answer: str | None = None
    reference: str | None = None
    recording: str | None = None
    criteria: tuple[CriterionResult, ...] | None = None


class Segment(Struct, frozen=True):
    """One try at one sub-task.

    Attributes:
        name: The sub-task.
        start: The index of its first frame.
        end: The index after its last frame.
        outcome: "success" if the sub-task was achieved by its end, and otherwise "failure".
        start_seconds: `start` in seconds from the episode's first frame, where its times are known.
        end_seconds: `end` in the same way.
    """

    name: str
    start: int
    end: int
    outcome: SegmentOutcome
    start_seconds: float | None = None
    end_seconds: float | None = None


class Segmentation(Verdict, frozen=True, kw_only=True, tag="segment"):
    """A verdict on which sub-tasks an episode holds, and when it first went wrong.

    Attributes:
        segments: The sub-tasks in time order. They never overlap, but frames may lie in none of them.
        first_mistake: The index of the frame at which the first mistake shows, or None if there is none.
        first_mistake_seconds: The same in seconds from the episode's first frame, where its times are known.
        num_frames: The episode's length.
        positions: The indices of the frames that the model was shown.
    """

    segments: tuple[Segment, ...] | None = None
    first_mistake: int | None = None
    first_mistake_seconds: float | None = None
    num_frames: int | None = None
    positions: tuple[int, ...] | None = None

    @property
    def quality(self) -> float | None:
        """How well the episode went, for sorting episodes, or None with no verdict.

        It is 0 if nothing was tried or the last try at any sub-task failed. Otherwise it is 0.5 if there was
        a mistake or a failed try, and 1 if there was neither.
        """
        if self.segments is None:
            return None
        if set({one.name: one.outcome for one in self.segments}.values()) != {"success"}:
            return 0.0
        faultless = self.first_mistake is None and all(one.outcome == "success" for one in self.segments)
        return 1.0 if faultless else 0.5


AnyVerdict = Score | Preference | ProgressCurve | Diagnosis | Segmentation


def answer_of(verdict: Verdict) -> float | str | bool | tuple[float, ...] | None:
    """Return a verdict's score, winner or "tie", progress curve, success or quality. With none, None."""
    match verdict:
        case Preference(tied=True):
            return "tie"
        case Score(score=answer) | Preference(winner=answer):
            return answer
        case ProgressCurve(progress=curve):
            return curve
        case Diagnosis(success=success):
            return success
        case Segmentation():
            return verdict.quality
    return None
