"""Describe tasks, with what their stored checks say of them."""

from collections.abc import Sequence
from typing import Any

from roboproctor.sim.task import Task
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry, Selectors, select
from roboproctor.suites.proofs import TaskCheck

_STAGE_FIELDS = ("name", "category", "precise", "kind", "condition", "after", "dwell", "while_settling")


def tasks(selectors: Selectors = "*") -> list[dict[str, Any]]:
    """Describe the selected tasks, as `roboproctor tasks --json` prints them."""
    entries = select(selectors)
    checks = standing_checks(entries)
    return [_describe(entry.task, checks.get(entry.task.id)) for entry in entries]


def standing_checks(entries: Sequence[Entry]) -> dict[str, TaskCheck]:
    """By task id, the stored checks that are of the tasks as they now behave."""
    suites = {entry.suite for entry in entries}
    by_suite = {suite: proofs.read(suite) for suite in suites}
    sources = {suite: proofs.source_digest(suite) for suite in suites}
    stored = {e.task.id: by_suite[e.suite][e.task.id] for e in entries if e.task.id in by_suite[e.suite]}

    def in_doubt(entry: Entry) -> bool:
        """A task file always is, since it may read other files, and runs on packages that are not pinned."""
        proof = stored.get(entry.task.id)
        if not (proof and proof.behaviour):
            return False
        return proof.source != sources[entry.suite] or not entry.suite.folder

    fallen = set()
    if doubtful := list(filter(in_doubt, entries)):
        from roboproctor.exam.proving.confirming import confirm  # Slow to import, and seldom needed.

        fallen = {entry.task.id for entry in doubtful} - confirm(doubtful, stored)
    return {id: proof.check for id, proof in stored.items() if id not in fallen}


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
        "instruction": task.instruction,
        "stages": [{field: getattr(stage, field) for field in _STAGE_FIELDS} for stage in task.stages],
        "rules": [{"name": rule.name, "condition": rule.condition} for rule in task.rules],
    }
