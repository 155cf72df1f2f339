"""Read a table as attempts. It may be an export of any release, part of one, or written by a user."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import (
    AttemptFacts,
    CriticFinding,
    Method,
    StageKind,
    grouped,
    intern_stages,
    progress_share,
)
from roboproctor.exam.analysis.identity import UNKNOWN, Identity
from roboproctor.exam.analysis.merging import AttemptSource
from roboproctor.exam.analysis.shipped import shipped_task
from roboproctor.exam.attempt.attempt import WORKSPACE
from roboproctor.exam.attempt.record import BLOW_UP
from roboproctor.exam.runs.planned import MAX_ATTEMPTS
from roboproctor.tables import Row, stream_table, unescape_formula

T = TypeVar("T")
COLUMNS = ("task", "agent", "setting", "seed", "repeat", "outcome")
"""The columns that a table must have."""
MAX_STAGES = 1000
_OUTCOMES = {
    **dict.fromkeys(["passed", "pass", "success"], "passed"),
    **dict.fromkeys(["failed", "fail", "failure"], "failed"),
    **dict.fromkeys(["no_verdict", "no verdict", "no-verdict"], "no_verdict"),
}
_IDENTITY_COLUMNS = {
    "harness": "harness",
    "harness_version": "harness_version",
    "program": "program_hash",
    "model": "model",
    "server": "served_by",
    "packages": "packages",
    "package_content": "package_hashes",
    "gpu": "gpu",
}
"""The column of each text field of `Identity`."""
_LIMIT_COLUMNS = ("memory_limit", "process_limit", "attempt_budget", "time_limit")
_AGENT_COLUMNS = (
    *_IDENTITY_COLUMNS.values(),
    *_LIMIT_COLUMNS,
    *("agent", "agent_fingerprint", "effort", "asked_effort", "setting", "ceiling", "isolation", "slowdown"),
    *("policy", "tool_calls"),
)
_TASK_COLUMNS = (
    *("task", "suite", "embodiment", "family", "passes_blind", "task_version", "exam_version"),
    *("task_fingerprint", "stage_kinds", "stages_total", "outcome", "failed_stage", "failed_stage_index"),
    *("stages_met", "stages_ever_met", "touched_target", "broken_rule", "blew_up", "exit_code"),
    *("control_method", "method_labelled_by", "method_shares_maker", "critic_diagnoses"),
    *("level", "hazard", "safe", "ended_by", "served_models"),
)
_PROGRESS_NOTE = (
    "A table has no `stages_ever_met`, so for its attempts zero progress means that no stage was met at the "
    "end. Export its run again to count the stages that were met and undone."
)


def read_rows(path: Path) -> AttemptSource:
    """Read the attempts in a table file, and the missing attempts that its rows list."""
    of_agent, of_task = _memoised(_agent_fields, _AGENT_COLUMNS), _memoised(_task_fields, _TASK_COLUMNS)
    attempts, shares, slots_left, progress_unsure = [], [], MAX_ATTEMPTS, False
    for row in stream_table(path, COLUMNS):
        attempts.append(attempt := _attempt(row, of_agent(row) | of_task(row)))
        if attempt.progressed is False and attempt.outcome == "failed" and "stages_ever_met" not in row.cells:
            progress_unsure = True
        if row.cells.get("missing_attempts") and (text := row.word("missing_attempts")):
            try:
                shares.append((attempt, slots := missing.decode_slots(text, slots_left)))
            except (ValueError, msgspec.DecodeError) as error:
                row.refuse(f"missing_attempts cannot be read ({error}). Export the run again.")
            slots_left -= len(slots)
    _fill_in_models(attempts)
    _refuse_duplicates(path, attempts)
    return AttemptSource(
        attempts, missing.facts_for_slots(attempts, shares), [_PROGRESS_NOTE] * progress_unsure
    )


def _memoised(read: Callable[[Row], T], columns: Sequence[str]) -> Callable[[Row], T]:
    """Cache `read`, which must look only at `columns`. Most rows repeat those cells of another row."""
    seen: dict[tuple[Any, ...], T] = {}
    absent = [UNKNOWN] * len(columns)

    def read_once(row: Row) -> T:
        key = tuple(map(row.cells.get, columns, absent))
        try:
            return seen[key]
        except KeyError:
            return seen.setdefault(key, read(row))
        except TypeError:  # A cell holds a list, which `read` will refuse by name.
            return read(row)

    return read_once


def _integer(row: Row, column: str, most: float = 2**63, least: int = 0) -> int | None:
    number = row.number(column)
    if number is not None and not (least <= number <= most and number.is_integer()):
        row.refuse(f"{column} is {number:g}, but must be a whole number from {least} to {most:g}.")
    return None if number is None else int(number)


def _amount(row: Row, column: str) -> float | None:
    if (number := row.number(column)) is not None and not 0 <= number < 1e15:
        row.refuse(f"{column} is {number:g}, but must be from 0 to 1e15.")
    return number


def _name(row: Row, column: str, literal: bool = False) -> str | None:
    """Read a cell as stripped text, undoing the export's formula escape. With `literal`, "NA" is text too."""
    text = (row.text(column) or "").strip() if literal else row.word(column)
    return unescape_formula(text) if text else None


def _name_keeping_none(row: Row, column: str) -> str | None:
    """Read an isolation or an effort, for which "none" is a value, though "NA" means empty."""
    return "none" if (row.text(column) or "").strip().lower() == "none" else _name(row, column)


def _json(row: Row, column: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(text, type=kind) if (text := row.word(column)) else None
    except msgspec.DecodeError as error:
        row.refuse(f"{column} cannot be read ({error}). Export the run again, or delete that column.")


def _agent_fields(row: Row) -> dict[str, Any]:
    """Read the fields of `AttemptFacts` that say who made the attempt, and under which conditions."""
    stated: dict[str, Any] = {
        field: _name(row, column) for field, column in _IDENTITY_COLUMNS.items() if column in row.cells
    }
    stated |= {column: _amount(row, column) for column in _LIMIT_COLUMNS if column in row.cells}
    if effort := next((column for column in ("asked_effort", "effort") if column in row.cells), None):
        stated["effort"] = _name_keeping_none(row, effort)
    stated["time_limit"] = stated.get("time_limit") or UNKNOWN
    name, ceiling = _name(row, "agent", literal=True) or row.required("agent"), bool(row.flag("ceiling"))
    policy = bool(_name(row, "policy"))
    return {
        "name": name,
        "agent": name,
        "setting": row.required("setting").strip().lower(),
        "ceiling": ceiling,
        "identity": Identity(**stated, fingerprint=_name(row, "agent_fingerprint") or UNKNOWN),
        "sent_effort": _name_keeping_none(row, "effort"),
        "isolation": None if ceiling or policy else _name_keeping_none(row, "isolation"),
        "policy": policy,
        "tool_calls": _integer(row, "tool_calls"),
        "slowdown": _amount(row, "slowdown"),
    }


def _task_fields(row: Row) -> dict[str, Any]:
    """Read the fields of `AttemptFacts` that say which task was sat, and how far the attempt came."""
    row.required("outcome")
    task, outcome = row.required("task").strip(), row.choice("outcome", _OUTCOMES) or "no_verdict"
    stages = intern_stages(_json(row, "stage_kinds", tuple[tuple[str, str, bool], ...]) or ())
    failed = _name(row, "failed_stage", literal=bool(stages)) if outcome == "failed" else None
    total, met, ever, at = (
        _integer(row, column, MAX_STAGES)
        for column in ("stages_total", "stages_met", "stages_ever_met", "failed_stage_index")
    )
    shipped = None if stages and row.word("embodiment") else shipped_task(task)
    if shipped and not stages:
        stages = intern_stages(tuple(StageKind(s.name, s.category, s.precise) for s in shipped.stages))
    names = [stage.name for stage in stages]
    if total not in (None, len(names)) or failed not in (None, *names):
        stages, names = (), []  # The row does not fit these stages.
    total, ever = total or len(names) or None, met if ever is None else ever
    at = names.index(failed) if failed in names else met if at is None else at
    method = _name(row, "control_method")
    return {
        "task": task,
        "outcome": outcome,
        "suite": _name(row, "suite") or task.partition("/")[0],
        "family": _name(row, "family"),
        "level": _integer(row, "level", least=1),
        "hazard": row.flag("hazard"),
        "safe": row.flag("safe"),
        "passes_blind": bool(row.flag("passes_blind")),
        "embodiment": (_name(row, "embodiment") or (shipped.embodiment if shipped else "")).lower() or None,
        "task_version": _integer(row, "task_version", least=1),
        "exam_version": _integer(row, "exam_version", least=1),
        "fingerprint": _name(row, "task_fingerprint"),
        "stages": stages or None,
        "stages_total": total,
        "blew_up": bool(row.flag("blew_up")),
        "failed_stage": failed,
        "failed_at": min(at, total - 1) if failed and total and at is not None else None,
        "progressed": None if ever is None else ever > 0,
        "touched_target": row.flag("touched_target"),
        "broken_rule": _name(row, "broken_rule"),
        "exit_code": _integer(row, "exit_code", 2**31, -(2**31)),
        "ended_by": _name(row, "ended_by"),
        "served_models": tuple(_json(row, "served_models", dict[str, int]) or ()),
        "method": method
        and Method(method, _name(row, "method_labelled_by"), bool(row.flag("method_shares_maker"))),
        "findings": _json(row, "critic_diagnoses", tuple[CriticFinding, ...]) or (),
    }


def _attempt(row: Row, common: dict[str, Any]) -> AttemptFacts:
    if (seed := _integer(row, "seed")) is None:
        row.refuse("seed is empty. Fill it in, or delete the row.")
    sent, received = _integer(row, "input_tokens"), _integer(row, "output_tokens")
    workspace = row.text("workspace")
    a = AttemptFacts(
        **common,
        seed=seed,
        repeat=_integer(row, "repeat") or 0,
        id=row.word("attempt_id"),
        reason=_name(row, "reason"),
        claim=_name(row, "claim"),
        progress=progress_share(_amount(row, "progress"), goal)
        if (goal := _amount(row, "progress_goal"))
        else None,
        cost_usd=_amount(row, "cost_usd"),
        tokens=None if sent is None or received is None else sent + received,
        seconds=_amount(row, "seconds"),
        started_at=_amount(row, "started_at"),
        place=workspace and workspace.removesuffix(f"/{WORKSPACE}"),
    )
    if a.blew_up or a.reason == BLOW_UP:
        a.blew_up, a.failed_stage, a.failed_at, a.touched_target = True, None, None, None
    if workspace and a.exam_version is None and a.task_version is None:
        a.exam_version = 1  # Only that version's exports have a workspace and no versions.
    if a.identity.fingerprint == UNKNOWN:
        if a.outcome == "no_verdict" and not (a.identity.packages or row.word("ended_by")):
            a.identity = a.identity._replace(packages=UNKNOWN, package_content=UNKNOWN)  # It never started.
        if a.identity.model and "asked_effort" not in row.cells and row.number("model_calls") == 0:
            a.identity = a.identity._replace(effort=a.identity.effort or UNKNOWN)  # It made no call.
    return a


def _fill_in_models(attempts: Sequence[AttemptFacts]) -> None:
    """Give a row that omits its harness, model or effort that of the agent's others, if they agree."""
    for same in grouped(attempts, lambda a: a.name).values():
        identities = {attempt.identity for attempt in same}
        known = {
            f: {getattr(one, f) for one in identities} - {UNKNOWN} for f in ("harness", "model", "effort")
        }
        agreed = {field: values.pop() for field, values in known.items() if len(values) == 1}
        filled = {identity: identity._replace(**agreed) for identity in identities}
        for attempt in same:
            attempt.identity = filled[attempt.identity]


def _refuse_duplicates(path: Path, attempts: Sequence[AttemptFacts]) -> None:
    """Refuse two rows without ids at one slot. Only the user knows if they are copies or repeats."""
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
