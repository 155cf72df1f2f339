"""Success rates, with counts and intervals. An attempt with no verdict is counted, and enters no rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from roboproctor.exam.analysis.attempts import (
    MISSING,
    AttemptFacts,
    by_agent_and_setting,
    facts_from_record,
    families_of,
    grouped,
    judged,
    sort_by_privilege,
)
from roboproctor.exam.analysis.failures import blow_ups
from roboproctor.exam.analysis.inference import clustered
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.analysis.providers import ENDINGS, model_endings, other_models
from roboproctor.exam.attempt.attempt import OUTPUT
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.folder import place_of
from roboproctor.json_types import Json


def summarise(records: Iterable[Record]) -> Json:
    """Return the `overview` of some records, such as those that `run` returned."""
    attempts = [facts_from_record(record, place=str(place_of(record))) for record in records]
    label_differences(attempts)
    return overview(attempts)


def overview(attempts: Sequence[AttemptFacts]) -> Json:
    """Return the part of a report that a run prints when it ends.

    Returns:
        `rates` and `by_task`, and what a reader of them should know: `crashes`, `no_verdict`, `blow_ups`,
        `missing`, `passes_blind`, `model_endings` and `other_models`.
    """
    reasons = Counter(a.reason or "no reason is given" for a in attempts if a.outcome == "no_verdict")
    errors = (a for a in attempts if a.outcome == "failed" and a.exit_code and a.ended_by not in ENDINGS)
    crashed = grouped(errors, lambda a: a.agent)
    return {
        "rates": leaderboard(attempts),
        "by_task": [
            {"task": task, "family": group[0].family}
            | keys
            | _rate(group)
            | {"failed_stages": _failed_stages(group), "passes_blind": any(a.passes_blind for a in group)}
            for task, same in grouped(attempts, lambda a: a.task).items()
            for keys, group in by_agent_and_setting(same)
        ],
        "crashes": [
            {"agent": agent, "attempts": len(group), "output": f"{group[0].place or '.'}/{OUTPUT}"}
            for agent, group in crashed.items()
        ],
        "no_verdict": [{"reason": reason, "attempts": count} for reason, count in reasons.most_common()],
        "blow_ups": list(blow_ups(attempts)),
        "missing": [
            {"task": task} | keys | {"attempts": len(group), "seeds": sorted({a.seed for a in group})}
            for task, same in grouped((a for a in attempts if a.outcome == MISSING), lambda a: a.task).items()
            for keys, group in by_agent_and_setting(same)
        ],
        "passes_blind": sorted({attempt.task for attempt in attempts if attempt.passes_blind}),
        "model_endings": list(model_endings(attempts)),
        "other_models": list(other_models(attempts)),
    }


def leaderboard(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """Return a row for each agent and setting, with the best first in each setting and ceilings last.

    A row's `coverage` is the share of the setting's scenes on which that agent has a verdict.
    """
    rows = []
    for same in grouped(attempts, lambda a: a.condition).values():
        scenes = len({attempt.scene for attempt in same})
        found = [
            keys | _rate(group) | {"coverage": _scenes_covered(group) / scenes}
            for keys, group in by_agent_and_setting(same)
        ]
        rows += sorted(
            found, key=lambda row: (row["ceiling"], -1 * (row["rate"] if row["rate"] is not None else -1))
        )
    return sort_by_privilege(rows)


def _scenes_covered(group: Sequence[AttemptFacts]) -> float:
    """Count the scenes that have a verdict. One with missing repeats counts in part."""
    scored = Counter(a.scene for a in judged(group))
    absent = Counter(a.scene for a in group if a.outcome == MISSING)
    return len(scored) - sum(count / (count + scored[s]) for s, count in absent.items() if s in scored)


def leaderboards_by(attempts: Sequence[AttemptFacts], field: str) -> list[Json]:
    """Return the rows of a `leaderboard` for each value of a field, such as "suite"."""
    groups = grouped((a for a in attempts if getattr(a, field)), lambda a: getattr(a, field))
    return [{field: value} | row for value, group in groups.items() for row in leaderboard(group)]


def _rate(group: Sequence[AttemptFacts]) -> Json:
    scored = judged(group)
    estimate = clustered(((a.task, a.outcome == "passed") for a in scored), families_of(scored))
    outcomes = Counter(attempt.outcome for attempt in group)
    return {
        **{outcome: outcomes[outcome] for outcome in ("passed", "failed", "no_verdict", MISSING)},
        "blew_up": sum(attempt.blew_up for attempt in scored),
        **{name: estimate[name] for name in ("rate", "low", "high", "tasks", "families")},
        "ceiling": group[0].ceiling,
        "mean_cost_usd": mean_of(scored, "cost_usd"),
    }


def mean_of(attempts: Sequence[AttemptFacts], field: str) -> float | None:
    """Return the mean of a field over attempts, or None if any of them lacks it."""
    values = [getattr(attempt, field) for attempt in attempts]
    return fmean(values) if values and None not in values else None


def _failed_stages(group: Sequence[AttemptFacts]) -> dict[str, int]:
    return dict(Counter(a.failed_stage for a in group if a.failed_stage).most_common())
