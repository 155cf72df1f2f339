"""What a command found: its verdicts, and a summary of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic

from roboproctor.critic.backends.caller import Caller, DryCaller
from roboproctor.critic.questions.questions import V
from roboproctor.critic.scheduler import spending
from roboproctor.critic.store.verdicts import Preference, Verdict, answer_of
from roboproctor.stats import share

SCORE_CHANGE = 0.1
"""Between two cuts of `--first-frames`, a score that moves by less than this has not changed."""


@dataclass(frozen=True)
class Result(Generic[V]):
    """Iterates and indexes as its verdicts, which are in the source's order. A dry run has none."""

    verdicts: Sequence[V]
    summary: dict[str, Any]

    def __iter__(self) -> Iterator[V]:
        return iter(self.verdicts)

    def __len__(self) -> int:
        return len(self.verdicts)

    def __getitem__(self, index: int) -> V:
        return self.verdicts[index]


def summarise(verdicts: Sequence[Verdict], caller: Caller) -> dict[str, Any]:
    """Calls, tokens and cost are this command's own: a repeat has none."""
    answered = sum(verdict.outcome == "answered" for verdict in verdicts)
    summary = {
        "model": caller.model.name,
        "questions": len(verdicts),
        "answered": answered,
        "no_verdict": len(verdicts) - answered,
        "stopped": caller.stopped,
        "calls": len(caller.made),
        "reused": caller.reused,
        **spending(caller.made),
    }
    whole = [v for v in verdicts if isinstance(v, Preference) and v.winner and v.first_frames is None]
    if whole:
        summary["first_slot_wins"] = share(sum(v.winner == v.shown_first for v in whole), len(whole))
    if flips := [v.flipped for v in whole if v.flipped is not None]:
        summary |= {"flip_rate": sum(flips) / len(flips), "flips": share(sum(flips), len(flips))}
    if any(verdict.first_frames for verdict in verdicts):
        summary["first_frames"] = _changes(verdicts)
    return summary


def forecast(verdicts: Sequence[Verdict], caller: DryCaller) -> dict[str, Any]:
    planned, price = list(caller.planned.values()), caller.price
    at_most = [usage._replace(output_tokens=caller.model.max_tokens) for usage in planned]
    return {
        "model": caller.model.name,
        "dry_run": True,
        "questions": len(verdicts),
        "calls": len(planned),
        "reused": caller.reused,
        "input_tokens": sum(usage.input_tokens for usage in planned),
        "output_tokens": sum(usage.output_tokens for usage in planned),
        "cost_usd": price and sum(map(price, planned)),
        "cost_usd_at_token_limit": price and sum(map(price, at_most)),
        "unreadable": list(Counter(v.reason for v in verdicts if v.outcome == "no_verdict")),
    }


def _changes(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """For each episode, its answer at each cut, and the cuts at which that differs from the one before."""
    answers: dict[str, dict[str, Any]] = defaultdict(dict)
    for verdict in verdicts:
        answers[verdict.episode][str(verdict.first_frames or "all")] = answer_of(verdict)
    found = []
    for episode, by_cut in answers.items():
        given = [(cut, answer) for cut, answer in by_cut.items() if answer is not None]
        changes = [cut for (_, old), (cut, new) in pairwise(given) if _differ(old, new)]
        found.append({"episode": episode, "answers": by_cut, "changes_at": changes})
    return found


def _differ(old: Any, new: Any) -> bool:
    return bool(round(abs(new - old), 9) >= SCORE_CHANGE if isinstance(new, float) else new != old)
