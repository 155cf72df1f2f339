"""What `run --dry-run` says: the attempts that are due, and the most that they can cost."""

from collections.abc import Sequence

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.run_budget import costs_in
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.planned import Slot
from roboproctor.host.paths import PathLike
from roboproctor.json_types import Json


def forecast(records: Sequence[Record], run: PathLike, budget: float | None) -> Json:
    """Sum up the records that a dry run returned.

    Returns:
        `attempts`, which lists those that are due; how many are `stored` already; `spent_usd` so far; and
        `max_cost_usd` for the rest, which is None if no budget limits it. A budget can be passed by about
        one call.
    """
    due = [record for record in records if record.outcome == "no_verdict"]
    spent = sum(costs_in(RunFolder(run).path))
    own_limits = [record.attempt_budget for record in due if record.model]
    limits = [] if None in own_limits else [sum(filter(None, own_limits))]
    limits += [] if budget is None else [max(0.0, budget - spent)]
    return {
        "dry_run": True,
        "attempts": [Slot.of(record)._asdict() for record in due],
        "stored": len(records) - len(due),
        "spent_usd": float(spent),
        "max_cost_usd": float(min(limits)) if limits else None,
    }
