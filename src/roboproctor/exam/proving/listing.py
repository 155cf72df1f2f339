"""Describe tasks, with what their stored checks say of them."""

from collections.abc import Sequence
from typing import Any

from roboproctor.sim.task import Task
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry, Selectors, select
from roboproctor.suites.proofs import TaskCheck

_STAGE_FIELDS = ("name", "category", "precise", "kind", "condition", "after", "dwell", "while_settling")


def tasks(selectors: Selectors = "*") -> list[dict[str, Any]]:
    """Describe tasks, as `roboproctor tasks --json` prints them.

    A task whose source has changed since its check is measured again, which needs its simulator.

    Args:
        selectors: Task ids, suite names, globs, `core`, or paths of task files. By default, every task.

    Returns:
        A dict for each task, with its `id`, `suite`, `family`, `level`, `version`, `robot`, `embodiment`,
        `instruction`, `stages` and `rules`; whether it is `proven`; and, from its stored check or else None,
        `passes_blind` and the names of the programs in `blind_passed`. `sensor_reference` says whether it has
        a solution from sensors alone.

    Raises:
        BadInput: A selector matches nothing.
    """
    entries = select(selectors)
    checks = standing_checks(entries)
    return [_describe(entry.task, checks.get(entry.task.id)) for entry in entries]


def standing_checks(entries: Sequence[Entry]) -> dict[str, TaskCheck]:
    """Return, by task id, the stored checks that still describe how those tasks behave."""
    suites = {entry.suite for entry in entries}
    by_suite = {suite: proofs.read(suite) for suite in suites}
    sources = {suite: proofs.source_digest(suite) for suite in suites}
    stored = {e.task.id: by_suite[e.suite][e.task.id] for e in entries if e.task.id in by_suite[e.suite]}

    def in_doubt(entry: Entry) -> bool:
        """Return whether the task's proof must be confirmed by measuring the task again.

        That of a task file always must, since it may read other files, and its packages may not be pinned.
        """
        proof = stored.get(entry.task.id)
        if not (proof and proof.behaviour):
            return False
        return proof.source != sources[entry.suite] or not entry.suite.folder

    disproved = set()
    if doubtful := list(filter(in_doubt, entries)):
        from roboproctor.exam.proving.confirming import confirm  # Slow to import, and seldom needed.

        disproved = {entry.task.id for entry in doubtful} - confirm(doubtful, stored)
    return {id: proof.check for id, proof in stored.items() if id not in disproved}


def _describe(task: Task, check: TaskCheck | None) -> dict[str, Any]:
    return {
        "id": task.id,
        "suite": task.suite,
        "family": task.family_id,
        "level": task.level,
        "version": task.version,
        "robot": task.robot,
        "embodiment": task.embodiment,
        "proven": bool(check and check.proves),
        "passes_blind": check and check.passes_blind,
        "blind_passed": check and check.blind_passed,
        "sensor_reference": task.sensor_reference is not None,
        "instruction": task.instruction,
        "stages": [{field: getattr(stage, field) for field in _STAGE_FIELDS} for stage in task.stages],
        "rules": [{"name": rule.name, "condition": rule.condition} for rule in task.rules],
    }
