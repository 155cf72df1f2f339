"""Results by level: the pass rate at each, the level reached in each family, and their mean."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from roboproctor.exam.analysis.attempts import (
    AttemptFacts,
    by_agent_and_setting,
    families_of,
    grouped,
    judged,
    sort_by_privilege,
)
from roboproctor.exam.analysis.inference import clustered
from roboproctor.exam.analysis.shipped import shipped_task
from roboproctor.json_types import Json


def levels(attempts: Sequence[AttemptFacts]) -> Json:
    """Return the report's `mean_level`, `by_level` and `level_reached`, each with rows for every suite."""
    found: dict[str, list[Json]] = {"mean_level": [], "by_level": [], "level_reached": []}
    for suite, same in grouped(filter(_level, judged(attempts)), lambda a: a.suite).items():
        highest = max(map(_level, same))
        for keys, group in by_agent_and_setting(same):
            who = {"suite": suite, **keys, "ceiling": group[0].ceiling}
            reached = [who | row for row in _level_reached(group)]
            found["level_reached"] += reached
            found["mean_level"].append(who | _mean_level(reached, highest))
            found["by_level"] += [who | row for row in _by_level(group)]
    return {name: sort_by_privilege(rows) for name, rows in found.items()}


def _level(attempt: AttemptFacts) -> int:
    """Return the level of an attempt's task, or 0 if it has none."""
    if attempt.level is None and (task := shipped_task(attempt.task)):
        return task.level or 0
    return attempt.level or 0


def _by_level(group: Sequence[AttemptFacts]) -> Iterator[Json]:
    families = families_of(group)
    for level, same in grouped(group, _level).items():
        passed = sum(attempt.passed for attempt in same)
        counts = {"level": level, "passed": passed, "failed": len(same) - passed, "progress": _progress(same)}
        yield counts | clustered(((a.task, a.passed) for a in same), families)


def _level_reached(group: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield, for each family, the highest level that was passed with none failed below it.

    A level is passed if at least half of the attempts at it are.
    """
    for family, same in grouped(group, lambda a: a.family or a.task).items():
        sat: list[Json] = [
            {"level": level, "passed": sum(a.passed for a in at), "of": len(at), "progress": _progress(at)}
            for level, at in grouped(same, _level).items()
        ]
        failed = next((row for row in sat if 2 * row["passed"] < row["of"]), None)
        reached = max(
            (row["level"] for row in sat if not failed or row["level"] < failed["level"]), default=0
        )
        yield {
            "family": family,
            "reached": reached,
            "failed_at": failed and failed["level"],
            "progress": failed and failed["progress"],
            "levels": sat,
        }


def _mean_level(families: Sequence[Json], highest: int) -> Json:
    """Return the mean of the levels reached, with an interval that keeps between 0 and `highest`."""
    share = clustered((row["family"], row["reached"] / highest) for row in families)
    return {
        "mean": share["rate"] * highest,
        "low": share["low"] * highest,
        "high": share["high"] * highest,
        "highest": highest,
        "families": len(families),
        "unsettled": sum(row["reached"] + 1 < (row["failed_at"] or highest + 1) for row in families),
    }


def _progress(attempts: Sequence[AttemptFacts]) -> float | None:
    """Return the mean share of the way that the attempts got, or None if any of them does not say."""
    shares = [attempt.progress for attempt in attempts if attempt.progress is not None]
    return fmean(shares) if len(shares) == len(attempts) else None
