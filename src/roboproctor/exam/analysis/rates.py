"""Success rates, with counts and intervals. An attempt with no verdict is counted, and enters no rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean

from roboproctor.exam.analysis.attempts import (
    MISSING,
    AttemptFacts,
    by_entrant,
    families_of,
    grouped,
    in_order_of_settings,
    judged,
    of_record,
)
from roboproctor.exam.analysis.failures import blow_ups
from roboproctor.exam.analysis.inference import clustered, variance_components
from roboproctor.exam.analysis.naming import set_apart
from roboproctor.exam.attempt.attempt import OUTPUT
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.folder import place_of
from roboproctor.json_types import Json

MAX_K = 10


def summarise(records: Iterable[Record]) -> Json:
    """The `overview` of the records that one command asked for."""
    attempts = [of_record(record, place=str(place_of(record))) for record in records]
    set_apart(attempts)
    return overview(attempts)


def overview(attempts: Sequence[AttemptFacts]) -> Json:
    """`rates` by agent and setting; `by_task`, the same by task; crashes, blow-ups and gaps."""
    reasons = Counter(a.reason or "no reason is given" for a in attempts if a.outcome == "no_verdict")
    crashed = grouped((a for a in attempts if a.outcome == "failed" and a.exit_code), lambda a: a.agent)
    return {
        "rates": leaderboard(attempts),
        "by_task": [
            {"task": task, "family": group[0].family}
            | keys
            | _rate(group)
            | {"failed_stages": _failed_stages(group), "passes_blind": any(a.passes_blind for a in group)}
            for task, same in grouped(attempts, lambda a: a.task).items()
            for keys, group in by_entrant(same)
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
            for keys, group in by_entrant(same)
        ],
        "passes_blind": sorted({attempt.task for attempt in attempts if attempt.passes_blind}),
    }


def leaderboard(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """Best first within each setting. `coverage` is the share of the setting's scenes that have a verdict."""
    rows = []
    for same in grouped(attempts, lambda a: a.condition).values():
        scenes = len({attempt.scene for attempt in same})
        found = [
            keys | _rate(group) | {"coverage": _covered(group) / scenes} for keys, group in by_entrant(same)
        ]
        rows += sorted(
            found, key=lambda row: (row["ceiling"], -1 * (row["rate"] if row["rate"] is not None else -1))
        )
    return in_order_of_settings(rows)


def _covered(group: Sequence[AttemptFacts]) -> float:
    """How many scenes have a verdict. One with missing repeats counts in part."""
    scored = Counter(a.scene for a in judged(group))
    absent = Counter(a.scene for a in group if a.outcome == MISSING)
    return len(scored) - sum(count / (count + scored[s]) for s, count in absent.items() if s in scored)


def leaderboards_by(attempts: Sequence[AttemptFacts], field: str) -> list[Json]:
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
    """Unknown if it is unknown for any."""
    values = [getattr(attempt, field) for attempt in attempts]
    return fmean(values) if values and None not in values else None


def _failed_stages(group: Sequence[AttemptFacts]) -> dict[str, int]:
    return dict(Counter(a.failed_stage for a in group if a.failed_stage).most_common())


def repeats(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """pass@k and pass^k, on scenes with the commonest number of repeats or more; and the variance."""
    rows, families = [], families_of(attempts)
    for keys, group in by_entrant(judged(attempts)):
        scenes = {
            scene: [float(a.passed) for a in same]
            for scene, same in grouped(group, lambda a: a.scene).items()
        }
        counts = Counter(len(values) for values in scenes.values() if len(values) > 1)
        if not counts:
            continue
        most = min(counts.most_common(1)[0][0], MAX_K)
        tried = [
            (task, len(values), int(sum(values)))
            for (task, _), values in scenes.items()
            if len(values) >= most
        ]
        by_task: dict[str, list[list[float]]] = {}
        for (task, _), values in scenes.items():
            by_task.setdefault(task, []).append(values)
        curve = [
            {
                "k": k,
                "pass_at_k": clustered(((t, 1 - comb(n - c, k) / comb(n, k)) for t, n, c in tried), families),
                "pass_hat_k": clustered(((t, comb(c, k) / comb(n, k)) for t, n, c in tried), families),
            }
            for k in range(1, most + 1)
        ]
        rows.append(
            keys
            | {
                "ceiling": group[0].ceiling,
                "scenes": len(tried),
                "by_k": curve,
                "variance": variance_components(list(by_task.values())),
            }
        )
    return rows
