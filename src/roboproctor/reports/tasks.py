"""Tables and text about tasks themselves: which there are, and how they fared in `check`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from roboproctor.json_types import Json
from roboproctor.reports.table import Table, TableColumn

if TYPE_CHECKING:
    from roboproctor.suites.proofs import TaskCheck


def task_table(tasks: Sequence[Json]) -> Table:
    """Return a table of what `roboproctor.tasks` returned."""

    def proven(task: Json) -> str:
        return ("yes" if task["proven"] else "no") + ", passes blind" * bool(task["passes_blind"])

    columns = [
        TableColumn("task", "id"),
        TableColumn("robot", "robot"),
        TableColumn("proven", proven),
        TableColumn("stages", lambda task: " > ".join(stage["name"] for stage in task["stages"])),
    ]
    return Table("tasks", "Tasks", "", columns, tasks)


def describe_task(task: Json) -> Iterator[str]:
    """Yield a task's instruction, and then the condition of each stage and rule."""
    yield task["instruction"]
    for stage in task["stages"]:
        dwell = f" (for {stage['dwell']:g} s)" if stage["dwell"] else ""
        yield f"  {stage['name']}{dwell}: {stage['condition']}"
    for rule in task["rules"]:
        yield f"  rule {rule['name']}, broken if: {rule['condition']}"


def check_table(checks: Sequence["TaskCheck"]) -> Table:
    """Return a table of what `roboproctor.check` returned."""
    rows = [
        {
            "task": check.task,
            "reference": f"{check.reference_passed}/{check.seeds}",
            "noop": f"{check.noop_passed}/{check.seeds}",
            "blind": f"{check.blind_scenes}/{check.seeds}",
            "idling": "PASSES" if check.idle_passed else "no pass",
            "replay": "exact" if check.replay_exact else "differs",
            "result": "sound" if check.sound else "NO VERDICT" if check.no_verdict else "NOT SOUND",
        }
        | _unmeasured(check)
        for check in checks
    ]
    results = (
        TableColumn(key, key, "count") for key in ("reference", "noop", "blind", "idling", "replay", "result")
    )
    return Table("checks", "Checks", "", [TableColumn("task", "task"), *results], rows)


def _unmeasured(check: "TaskCheck") -> dict[str, str]:
    """Return dashes for the cells whose good result may only mean that their trial never ran."""
    if not check.no_verdict:
        return {}
    looks_good = {
        "blind": not check.blind_scenes,
        "idling": not check.idle_passed,
        "replay": check.replay_exact,
    }
    return {column: "-" for column, good in looks_good.items() if good}


def check_notes(checks: Sequence["TaskCheck"]) -> Iterator[str]:
    """Yield a paragraph for each checked task that has notes, and then one with the totals."""
    for check in checks:
        if check.notes:
            yield "\n  ".join([check.task, *check.notes])
    if any(check.no_verdict for check in checks):
        yield "With -o RUN, each attempt's worker.log keeps what the task printed, and any traceback."
    scenes = sum(check.seeds for check in checks)
    yield (
        f"The reference passed {sum(check.reference_passed for check in checks)} of {scenes} scenes, "
        f"and noop {sum(check.noop_passed for check in checks)}."
    )
