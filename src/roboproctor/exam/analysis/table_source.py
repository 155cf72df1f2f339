"""Read a table of rows as attempts. It may be an export of any release, a part of one, or hand-written."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import AttemptFacts, CriticFinding, Method, StageKind, grouped, shared
from roboproctor.exam.analysis.identity import UNKNOWN, Identity
from roboproctor.exam.analysis.merging import AttemptSource
from roboproctor.exam.analysis.shipped import shipped_task
from roboproctor.exam.attempt.attempt import WORKSPACE
from roboproctor.exam.attempt.record import BLOW_UP
from roboproctor.exam.runs.planned import MAX_ATTEMPTS
from roboproctor.tables import Row, read_table, unescape_formula

T = TypeVar("T")
COLUMNS = ("task", "agent", "setting", "seed", "repeat", "outcome")
MAX_STAGES = 1000
_OUTCOMES = {
    **dict.fromkeys(["passed", "pass", "success"], "passed"),
    **dict.fromkeys(["failed", "fail", "failure"], "failed"),
    **dict.fromkeys(["no_verdict", "no verdict", "no-verdict"], "no_verdict"),
}
_TEXTS = {
    "harness": "harness",
    "harness_version": "harness_version",
    "program": "program_hash",
    "model": "model",
    "server": "served_by",
    "packages": "packages",
    "package_content": "package_hashes",
    "gpu": "gpu",
}
"""By field of `Identity`, its column."""
_AMOUNTS = ("memory_limit", "process_limit", "attempt_budget", "time_limit")
_OF_AGENT = (
    *_TEXTS.values(),
    *_AMOUNTS,
    *("agent", "agent_fingerprint", "effort", "asked_effort", "setting", "ceiling", "isolation", "slowdown"),
)
_OF_TASK = (
    *("task", "suite", "embodiment", "family", "passes_blind", "task_version", "exam_version"),
    *("task_fingerprint", "stage_kinds", "stages_total", "outcome", "failed_stage", "failed_stage_index"),
    *("stages_met", "stages_ever_met", "touched_target", "broken_rule", "blew_up", "exit_code"),
    *("control_method", "method_labelled_by", "method_shares_maker", "critic_diagnoses"),
)
_MET_AT_THE_END = (
    "A table has no `stages_ever_met`, so for its attempts zero progress means that no stage was met at the "
    "end. Export its run again to count the stages that were met and undone."
)


def read_rows(path: Path) -> AttemptSource:
    rows, of_agent, of_task = read_table(path, COLUMNS), _once(_agent, _OF_AGENT), _once(_task, _OF_TASK)
    attempts, shares, room = [], [], MAX_ATTEMPTS
    for row in rows:
        attempts.append(attempt := _attempt(row, of_agent(row) | of_task(row)))
        if row.cells.get("missing_attempts") and (text := row.word("missing_attempts")):
            try:
                shares.append((attempt, slots := missing.unpacked(text, room)))
            except (ValueError, msgspec.DecodeError) as error:
                row.refuse(f"missing_attempts cannot be read ({error}). Export the run again.")
            room -= len(slots)
    _fill_in_models(attempts)
    _refuse_twins(path, attempts)
    unsure = any(
        attempt.progressed is False and attempt.outcome == "failed" and "stages_ever_met" not in row.cells
        for row, attempt in zip(rows, attempts, strict=True)
    )
    return AttemptSource(attempts, missing.absent(attempts, shares), [_MET_AT_THE_END] * unsure)


def _once(read: Callable[[Row], T], columns: Sequence[str]) -> Callable[[Row], T]:
    """Remember what `read`, which looks only at `columns`, gave. Most rows repeat those cells."""
    seen: dict[tuple[Any, ...], T] = {}
    absent = [UNKNOWN] * len(columns)

    def remembering(row: Row) -> T:
        key = tuple(map(row.cells.get, columns, absent))
        try:
            return seen[key]
        except KeyError:
            return seen.setdefault(key, read(row))
        except TypeError:  # A cell holds a list, which `read` will refuse by name.
            return read(row)

    return remembering


def _whole(row: Row, column: str, most: float = 2**63, least: int = 0) -> int | None:
    number = row.number(column)
    if number is not None and not (least <= number <= most and number.is_integer()):
        row.refuse(f"{column} is {number:g}, but must be a whole number from {least} to {most:g}.")
    return None if number is None else int(number)


def _amount(row: Row, column: str) -> float | None:
    if (number := row.number(column)) is not None and not 0 <= number < 1e15:
        row.refuse(f"{column} is {number:g}, but must be from 0 to 1e15.")
    return number


def _name(row: Row, column: str, literal: bool = False) -> str | None:
    """Text without the apostrophe that CSV export guards it with. If `literal`, "none" is a name too."""
    text = (row.text(column) or "").strip() if literal else row.word(column)
    return unescape_formula(text) if text else None


def _none_or_name(row: Row, column: str) -> str | None:
    """For an isolation or an effort, where "none" is one of the choices and "NA" is not."""
    return "none" if (row.text(column) or "").strip().lower() == "none" else _name(row, column)


def _json(row: Row, column: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(text, type=kind) if (text := row.word(column)) else None
    except msgspec.DecodeError as error:
        row.refuse(f"{column} cannot be read ({error}). Export the run again, or delete that column.")


def _agent(row: Row) -> dict[str, Any]:
    """The fields of an `AttemptFacts` that say who made it, and under which conditions."""
    told: dict[str, Any] = {
        field: _name(row, column) for field, column in _TEXTS.items() if column in row.cells
    }
    told |= {column: _amount(row, column) for column in _AMOUNTS if column in row.cells}
    if effort := next((column for column in ("asked_effort", "effort") if column in row.cells), None):
        told["effort"] = _none_or_name(row, effort)
    told["time_limit"] = told.get("time_limit") or UNKNOWN
    name, ceiling = _name(row, "agent", literal=True) or row.needed("agent"), bool(row.flag("ceiling"))
    return {
        "name": name,
        "agent": name,
        "setting": row.needed("setting").strip().lower(),
        "ceiling": ceiling,
        "identity": Identity(**told, fingerprint=_name(row, "agent_fingerprint") or UNKNOWN),
        "carried_effort": _none_or_name(row, "effort"),
        "isolation": None if ceiling else _none_or_name(row, "isolation"),
        "slowdown": _amount(row, "slowdown"),
    }


def _task(row: Row) -> dict[str, Any]:
    """The fields of an `AttemptFacts` that say which task it sat, and how far it came."""
    row.needed("outcome")
    task, outcome = row.needed("task").strip(), row.choice("outcome", _OUTCOMES) or "no_verdict"
    stages = shared(_json(row, "stage_kinds", tuple[tuple[str, str, bool], ...]) or ())
    failed = _name(row, "failed_stage", literal=bool(stages)) if outcome == "failed" else None
    total, met, ever, at = (
        _whole(row, column, MAX_STAGES)
        for column in ("stages_total", "stages_met", "stages_ever_met", "failed_stage_index")
    )
    ours = None if stages and row.word("embodiment") else shipped_task(task)
    if ours and not stages:
        stages = shared(tuple(StageKind(s.name, s.category, s.precise) for s in ours.stages))
    names = [stage.name for stage in stages]
    if total not in (None, len(names)) or failed not in (None, *names):
        stages, names = (), []  # The table's task is not quite ours.
    total, ever = total or len(names) or None, met if ever is None else ever
    at = names.index(failed) if failed in names else met if at is None else at
    method = _name(row, "control_method")
    return {
        "task": task,
        "outcome": outcome,
        "suite": _name(row, "suite") or task.partition("/")[0],
        "family": _name(row, "family"),
        "passes_blind": bool(row.flag("passes_blind")),
        "embodiment": (_name(row, "embodiment") or (ours.embodiment if ours else "")).lower() or None,
        "task_version": _whole(row, "task_version", least=1),
        "exam_version": _whole(row, "exam_version", least=1),
        "fingerprint": _name(row, "task_fingerprint"),
        "stages": stages or None,
        "stages_total": total,
        "blew_up": bool(row.flag("blew_up")),
        "failed_stage": failed,
        "failed_at": min(at, total - 1) if failed and total and at is not None else None,
        "progressed": None if ever is None else ever > 0,
        "touched_target": row.flag("touched_target"),
        "broken_rule": _name(row, "broken_rule"),
        "exit_code": _whole(row, "exit_code", 2**31, -(2**31)),
        "method": method
        and Method(method, _name(row, "method_labelled_by"), bool(row.flag("method_shares_maker"))),
        "findings": _json(row, "critic_diagnoses", tuple[CriticFinding, ...]) or (),
    }


def _attempt(row: Row, common: dict[str, Any]) -> AttemptFacts:
    if (seed := _whole(row, "seed")) is None:
        row.refuse("seed is empty. Fill it in, or delete the row.")
    sent, received = _whole(row, "input_tokens"), _whole(row, "output_tokens")
    workspace = row.text("workspace")
    a = AttemptFacts(
        **common,
        seed=seed,
        repeat=_whole(row, "repeat") or 0,
        id=row.word("attempt_id"),
        reason=_name(row, "reason"),
        claim=_name(row, "claim"),
        cost_usd=_amount(row, "cost_usd"),
        tokens=None if sent is None or received is None else sent + received,
        seconds=_amount(row, "seconds"),
        started_at=_amount(row, "started_at"),
        place=workspace and workspace.removesuffix(f"/{WORKSPACE}"),
    )
    if a.blew_up or a.reason == BLOW_UP:
        a.blew_up, a.failed_stage, a.failed_at, a.touched_target = True, None, None, None
    if workspace and a.exam_version is None and a.task_version is None:
        a.exam_version = 1  # Only that version's exports have the one column without the others.
    if a.identity.fingerprint == UNKNOWN:
        if a.outcome == "no_verdict" and not (a.identity.packages or row.word("ended_by")):
            a.identity = a.identity._replace(packages=UNKNOWN, package_content=UNKNOWN)  # It never started.
        if a.identity.model and "asked_effort" not in row.cells and row.number("model_calls") == 0:
            a.identity = a.identity._replace(effort=a.identity.effort or UNKNOWN)  # No call carried one.
    return a


def _fill_in_models(attempts: Sequence[AttemptFacts]) -> None:
    """A row that leaves out its harness, model or effort has that of the agent's others, if they agree."""
    for same in grouped(attempts, lambda a: a.name).values():
        identities = {attempt.identity for attempt in same}
        known = {
            f: {getattr(one, f) for one in identities} - {UNKNOWN} for f in ("harness", "model", "effort")
        }
        agreed = {field: values.pop() for field, values in known.items() if len(values) == 1}
        filled = {identity: identity._replace(**agreed) for identity in identities}
        for attempt in same:
            attempt.identity = filled[attempt.identity]


def _refuse_twins(path: Path, attempts: Sequence[AttemptFacts]) -> None:
    """Without ids, two rows for one slot may be a copy or a repeat, and only the user knows."""
    counts = Counter(
        (a.slot, a.identity, a.isolation, a.slowdown, a.task_version, a.exam_version)
        for a in attempts
        if not a.id
    )
    if twice := next((key[0] for key, count in counts.items() if count > 1), None):
        task, agent, setting, seed, repeat = twice
        raise BadInput(
            f"{path} has two rows for {agent} on {task}, {setting}, seed {seed}, repeat {repeat}. "
            "Delete one, or give it another repeat."
        )
