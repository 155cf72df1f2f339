"""Read attempts from run folders and from tables of rows, such as another machine's export."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from roboproctor.analysis.attempts import Attempt, StageKind, of_record, set_apart, shared
from roboproctor.errors import BadInput
from roboproctor.paths import PathLike, user_path
from roboproctor.runs.folder import RunFolder
from roboproctor.suites.suite import SHIPPED, Suite
from roboproctor.tables import Row, read_table

Sources = PathLike | Iterable[PathLike]
COLUMNS = ("task", "agent", "setting", "seed", "repeat", "outcome")
MAX_STAGES = 1000
_OUTCOMES = {
    **dict.fromkeys(["passed", "pass", "success"], "passed"),
    **dict.fromkeys(["failed", "fail", "failure"], "failed"),
    **dict.fromkeys(["no_verdict", "no verdict", "no-verdict"], "no_verdict"),
}


def read_attempts(sources: Sources) -> tuple[list[Attempt], list[str]]:
    """All attempts, and notes on how they were put together."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = list(dict.fromkeys(user_path(source).resolve() for source in given))
    read = [list(_of_table(path) if _is_table(path) else _of_run(path)) for path in paths]
    notes = set_apart([attempt for part in read for attempt in part])
    attempts, repeats, copies, shifted = [], dict[Any, dict[int, Attempt]](), 0, 0
    for path, part in zip(paths, read, strict=True):
        own = Counter((a.agent, a.condition, a.scene, a.repeat) for a in part)
        if twice := next((key for key, count in own.items() if count > 1), None):
            agent, (setting, _), (task, seed), repeat = twice
            raise BadInput(
                f"{path} has two rows for {agent} on {task}, {setting}, seed {seed}, repeat {repeat}. "
                "Delete one, or give it another repeat."
            )
        for attempt in part:
            earlier = repeats.setdefault((attempt.agent, attempt.condition, attempt.scene), {})
            if twin := earlier.get(attempt.repeat):
                if attempt.seconds and (twin.seconds, twin.outcome) == (attempt.seconds, attempt.outcome):
                    copies += 1
                    continue
                attempt.repeat, shifted = max(earlier) + 1, shifted + 1
            earlier[attempt.repeat] = attempt
            attempts.append(attempt)
    if copies:
        notes.append(f"{copies} attempts stand in two of the sources, and are counted once.")
    if shifted:
        notes.append(
            f"{shifted} attempts are at a scene that an earlier source has too, and count as repeats."
        )
    return attempts, notes


def _is_table(path: Path) -> bool:
    return path.is_file() or (
        not path.exists() and path.suffix.lower() in (".csv", ".json", ".jsonl", ".parquet")
    )


def _of_run(path: Path) -> Iterator[Attempt]:
    run = str(path)
    return (of_record(record, run, place) for place, record in RunFolder(path).stream())


def _of_table(path: Path) -> Iterator[Attempt]:
    return map(_of_row, read_table(path, COLUMNS))


@cache
def _shipped(task: str) -> tuple[str | None, tuple[StageKind, ...]]:
    suite = task.partition("/")[0]
    found = Suite(suite).tasks.get(task) if suite in SHIPPED else None
    stages = tuple(StageKind(s.name, s.category, s.precise) for s in found.stages) if found else ()
    return found.embodiment if found else None, shared(stages)


def _of_row(row: Row) -> Attempt:
    def whole(column: str, most: float = 2**63) -> int | None:
        number = row.number(column)
        if number is not None and not (0 <= number <= most and number.is_integer()):
            row.refuse(f"{column} is {number:g}, but must be a whole number from 0 to {most:g}.")
        return None if number is None else int(number)

    def amount(column: str) -> float | None:
        if (number := row.number(column)) is not None and not 0 <= number < 1e15:
            row.refuse(f"{column} is {number:g}, but must be from 0 to 1e15.")
        return number

    def name(column: str) -> str | None:
        text = row.word(column)
        return (
            text[1:] if text and text.startswith(("'=", "'+", "'-", "'@")) else text
        )  # As CSV export guards it.

    row.needed("outcome")
    task, outcome = row.needed("task").strip(), row.choice("outcome", _OUTCOMES) or "no_verdict"
    if (seed := whole("seed")) is None:
        row.refuse("seed is empty. Fill it in, or delete the row.")
    failed = name("failed_stage") if outcome == "failed" else None
    total, met, at = (
        whole(column, MAX_STAGES) for column in ("stages_total", "stages_met", "failed_stage_index")
    )
    embodiment, stages = _shipped(task)
    names = [stage.name for stage in stages]
    if total not in (None, len(names)) or failed not in (None, *names):
        stages, names = (), []  # The table's task is not quite ours.
    total = total or len(names) or None
    at = names.index(failed) if failed in names else met if at is None else at
    tokens = whole("input_tokens"), whole("output_tokens")
    return Attempt(
        task=task,
        agent=name("agent") or row.needed("agent").strip(),
        setting=row.needed("setting").strip().lower(),
        seed=seed,
        repeat=whole("repeat") or 0,
        outcome=outcome,
        suite=name("suite") or task.partition("/")[0],
        embodiment=(name("embodiment") or embodiment or "").lower() or None,
        ceiling=bool(row.flag("ceiling")),
        stages=stages or None,
        stages_total=total,
        failed_stage=failed,
        failed_at=min(at, total - 1) if failed and total and at is not None else None,
        progressed=None if met is None else met > 0,
        touched_target=row.flag("touched_target"),
        tokens=None if None in tokens else sum(filter(None, tokens)),
        **{c: amount(c) for c in ("cost_usd", "seconds", "time_limit", "slowdown", "attempt_budget")},  # type: ignore[arg-type]
        **{
            c: name(c)
            for c in (
                "reason",
                "claim",
                "broken_rule",
                "harness",
                "harness_version",
                "model",
                "packages",
                "gpu",
            )
        },  # type: ignore[arg-type]
    )
