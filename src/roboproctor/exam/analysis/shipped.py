"""What the shipped tasks tell of attempts whose source leaves it out."""

from functools import cache

from roboproctor.sim.task import Task
from roboproctor.suites.suite import SHIPPED, Suite


@cache
def shipped_task(task: str) -> Task | None:
    suite = task.partition("/")[0]
    return Suite(suite).tasks.get(task) if suite in SHIPPED else None


def present_family(task: str) -> str:
    """A shipped task's family today. Any other task is a family of its own."""
    found = shipped_task(task)
    return found.family_id if found else task
