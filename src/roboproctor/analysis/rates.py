"""Success rates, with counts and intervals. An attempt with no verdict is counted, and enters no rate."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from roboproctor.exam.attempt import OUTPUT
from roboproctor.exam.record import Record
from roboproctor.runs.folder import RunFolder, place_of
from roboproctor.stats import wilson


def report(run: str | os.PathLike[str]) -> dict[str, Any]:
    """What `roboproctor report --json` prints, for the run folder `run`."""
    return summarise(RunFolder(run).records())


def summarise(records: Sequence[Record]) -> dict[str, Any]:
    """`rates` by agent and setting; `by_task`, the same by task; crashes; and why there is no verdict."""
    reasons = Counter(record.reason for record in records if record.outcome == "no_verdict")
    return {
        "rates": [
            keys | _rate(group) | {"tasks": len({record.task for record in group})}
            for keys, group in _groups(records, "setting", "agent")
        ],
        "by_task": [
            keys | _rate(group) | {"failed_stages": _failed_stages(group)}
            for keys, group in _groups(records, "task", "setting", "agent")
        ],
        "crashes": [
            keys | {"attempts": len(group), "output": str(place_of(group[0]) / OUTPUT)}
            for keys, group in _groups((r for r in records if r.outcome == "failed" and r.exit_code), "agent")
        ],
        "no_verdict": [{"reason": reason, "attempts": count} for reason, count in reasons.most_common()],
    }


def _groups(records: Iterable[Record], *fields: str) -> list[tuple[dict[str, Any], list[Record]]]:
    """Grouped and sorted by `fields`, except that a ceiling follows the contestants."""
    groups = defaultdict(list)
    for record in records:
        *outer, agent = (getattr(record, field) for field in fields)
        groups[*outer, record.ceiling, agent].append(record)
    return [
        ({f: getattr(group[0], f) for f in reversed(fields)}, group) for _, group in sorted(groups.items())
    ]


def _rate(group: Sequence[Record]) -> dict[str, Any]:
    outcomes = Counter(record.outcome for record in group)
    passed, judged = outcomes["passed"], outcomes["passed"] + outcomes["failed"]
    low, high = wilson(passed, judged)
    return {
        "passed": passed,
        "failed": outcomes["failed"],
        "no_verdict": outcomes["no_verdict"],
        "rate": passed / judged if judged else None,
        "low": low,
        "high": high,
        "ceiling": group[0].ceiling,
        "mean_cost_usd": _mean_cost([record for record in group if record.outcome != "no_verdict"]),
    }


def _mean_cost(judged: Sequence[Record]) -> float | None:
    costs = [record.cost_usd for record in judged if record.cost_usd is not None]
    return sum(costs) / len(costs) if costs and len(costs) == len(judged) else None


def _failed_stages(group: Sequence[Record]) -> dict[str, int]:
    return dict(Counter(stage.name for record in group if (stage := record.failed_stage)).most_common())
