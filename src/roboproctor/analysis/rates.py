"""Success rates, with counts and intervals. An attempt with no verdict is counted, and enters no rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean
from typing import Any

from roboproctor.analysis.attempts import (
    Attempt,
    by_entrant,
    grouped,
    in_order_of_settings,
    judged,
    of_record,
)
from roboproctor.analysis.inference import clustered, variance_components
from roboproctor.exam.attempt import OUTPUT
from roboproctor.exam.record import Record
from roboproctor.runs.folder import place_of

Json = dict[str, Any]
MAX_K = 10


def summarise(records: Iterable[Record]) -> Json:
    return overview([of_record(record, place=str(place_of(record))) for record in records])


def overview(attempts: Sequence[Attempt]) -> Json:
    """`rates` by agent and setting; `by_task`, the same by task; crashes; and why there is no verdict."""
    reasons = Counter(a.reason or "no reason is given" for a in attempts if a.outcome == "no_verdict")
    crashed = grouped((a for a in attempts if a.outcome == "failed" and a.exit_code), lambda a: a.agent)
    return {
        "rates": leaderboard(attempts),
        "by_task": [
            {"task": task} | keys | _rate(group) | {"failed_stages": _failed_stages(group)}
            for task, same in grouped(attempts, lambda a: a.task).items()
            for keys, group in by_entrant(same)
        ],
        "crashes": [
            {"agent": agent, "attempts": len(group), "output": f"{group[0].place}/{OUTPUT}"}
            for agent, group in crashed.items()
        ],
        "no_verdict": [{"reason": reason, "attempts": count} for reason, count in reasons.most_common()],
    }


def leaderboard(attempts: Sequence[Attempt]) -> list[Json]:
    """Best first within each setting. `coverage` is the share of the setting's scenes that have a verdict."""
    rows = []
    for same in grouped(attempts, lambda a: a.condition).values():
        scenes = len({attempt.scene for attempt in same})
        found = [
            keys | _rate(group) | {"coverage": len({a.scene for a in judged(group)}) / scenes}
            for keys, group in by_entrant(same)
        ]
        rows += sorted(
            found, key=lambda row: (row["ceiling"], -1 * (row["rate"] if row["rate"] is not None else -1))
        )
    return in_order_of_settings(rows)


def leaderboards_by(attempts: Sequence[Attempt], field: str) -> list[Json]:
    groups = grouped((a for a in attempts if getattr(a, field)), lambda a: getattr(a, field))
    return [{field: value} | row for value, group in groups.items() for row in leaderboard(group)]


def _rate(group: Sequence[Attempt]) -> Json:
    scored = judged(group)
    estimate, passed = clustered((a.task, a.passed) for a in scored), sum(a.passed for a in scored)
    return {
        "passed": passed,
        "failed": len(scored) - passed,
        "no_verdict": len(group) - len(scored),
        **{name: estimate[name] for name in ("rate", "low", "high", "tasks")},
        "ceiling": group[0].ceiling,
        "mean_cost_usd": mean_of(scored, "cost_usd"),
    }


def mean_of(attempts: Sequence[Attempt], field: str) -> float | None:
    """Unknown if it is unknown for any."""
    values = [getattr(attempt, field) for attempt in attempts]
    return fmean(values) if values and None not in values else None


def _failed_stages(group: Sequence[Attempt]) -> dict[str, int]:
    return dict(Counter(a.failed_stage for a in group if a.failed_stage).most_common())


def repeats(attempts: Sequence[Attempt]) -> list[Json]:
    """pass@k and pass^k, on scenes with the commonest number of repeats or more; and the variance."""
    rows = []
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
                "pass_at_k": clustered((task, 1 - comb(n - c, k) / comb(n, k)) for task, n, c in tried),
                "pass_hat_k": clustered((task, comb(c, k) / comb(n, k)) for task, n, c in tried),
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
