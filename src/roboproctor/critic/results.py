"""Sum up what a command found, or what a dry run expects."""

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
"""Between two counts of `--first-frames`, a score that moves by less than this has not changed."""


@dataclass(frozen=True)
class Result(Generic[V]):
    """The verdicts of one command, and their summary. It can be iterated and indexed like its verdicts.

    Attributes:
        verdicts: One for each question, in the source's order. A dry run has none.
        summary: Counts, tokens, cost and any metrics, as summary.json holds them.
    """

    verdicts: Sequence[V]
    summary: dict[str, Any]

    def __iter__(self) -> Iterator[V]:
        return iter(self.verdicts)

    def __len__(self) -> int:
        return len(self.verdicts)

    def __getitem__(self, index: int) -> V:
        return self.verdicts[index]


def summarise(verdicts: Sequence[Verdict], caller: Caller) -> dict[str, Any]:
    """Return a command's summary. Calls, tokens and cost are this command's own, so a repeat has none."""
    answered = sum(verdict.outcome == "answered" for verdict in verdicts)
    summary = {
        "model": caller.backend.name,
        "questions": len(verdicts),
        "answered": answered,
        "no_verdict": len(verdicts) - answered,
        "stopped": caller.stopped,
        "calls": len(caller.made),
        "reused": caller.reused,
        **spending(caller.made),
    }
    pairs = [v for v in verdicts if isinstance(v, Preference) and v.first_frames is None]
    if decided := [v for v in pairs if v.winner]:
        summary["first_slot_wins"] = share(sum(v.winner == v.shown_first for v in decided), len(decided))
    if ties := sum(v.tied for v in pairs):
        summary["ties"] = share(ties, ties + len(decided))
    if flips := [v.flipped for v in pairs if v.flipped is not None]:
        summary |= {"flip_rate": sum(flips) / len(flips), "flips": share(sum(flips), len(flips))}
    if any(verdict.first_frames for verdict in verdicts):
        summary["first_frames"] = _changes(verdicts)
    return summary


def forecast(verdicts: Sequence[Verdict], caller: DryCaller) -> dict[str, Any]:
    """Return a dry run's summary. Tokens are None for a back end that counts none."""
    planned, price = list(caller.planned.values()), caller.price
    limit = caller.backend.max_tokens
    at_most = [usage._replace(output_tokens=limit or 0) for usage in planned]
    return {
        "model": caller.backend.name,
        "dry_run": True,
        "questions": len(verdicts),
        "calls": len(planned),
        "reused": caller.reused,
        "input_tokens": limit and sum(usage.input_tokens for usage in planned),
        "output_tokens": limit and sum(usage.output_tokens for usage in planned),
        "cost_usd": price and sum(map(price, planned)),
        "cost_usd_at_token_limit": price and sum(map(price, at_most)),
        "unreadable": list(Counter(v.reason for v in verdicts if v.outcome == "no_verdict")),
    }


def _changes(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """List each episode's answer for each count of frames, and the counts at which it changes."""
    answers: dict[str, dict[str, Any]] = defaultdict(dict)
    for verdict in verdicts:
        answers[verdict.episode][str(verdict.first_frames or "all")] = answer_of(verdict)
    found = []
    for episode, by_count in answers.items():
        given = [(count, answer) for count, answer in by_count.items() if answer is not None]
        changes = [count for (_, old), (count, new) in pairwise(given) if _differ(old, new)]
        found.append({"episode": episode, "answers": by_count, "changes_at": changes})
    return found


def _differ(old: Any, new: Any) -> bool:
    return bool(round(abs(new - old), 9) >= SCORE_CHANGE if isinstance(new, float) else new != old)
