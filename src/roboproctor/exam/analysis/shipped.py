"""Look up the shipped tasks, to supply what a record or a row leaves out."""

from contextlib import suppress
from functools import cache

from roboproctor.errors import BadInput
from roboproctor.sim.task import Task
from roboproctor.suites.suite import SHIPPED, Suite

_suite = cache(Suite)


@cache
def shipped_task(task: str) -> Task | None:
    """Return the shipped task with this id, or None if there is none."""
    suite = task.partition("/")[0]
    with suppress(BadInput):  # A table may name a level that no family has.
        return _suite(suite).find(task) if suite in SHIPPED else None
    return None


def current_family(task: str) -> str:
    """Return the family of a shipped task in this release. Any other task is its own family."""
    found = shipped_task(task)
    return found.family_id if found else task
