"""`core`: a balanced sample of the proven tasks. Each version's list is stored, and never changes."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from roboproctor.sim.task import Task

FILE = Path(__file__).with_name("core.json")
SIZE = 60


def versions() -> dict[str, list[str]]:
    """Return the task ids of each selector: `core-1` and so on, and `core` for the newest."""
    stored: dict[str, list[str]] = json.loads(FILE.read_bytes())
    return stored | {"core": stored[f"core-{len(stored)}"]}


def choose(proven: Sequence[Task], size: int = SIZE) -> list[str]:
    """Choose `size` tasks by the rule that docs/core.md states. The order of `proven` does not matter."""

    def tie_breaker(task: Task) -> bytes:
        return hashlib.sha256(task.id.encode()).digest()

    def categories(task: Task) -> set[str]:
        return {stage.category for stage in task.stages}

    def embodiment(task: Task) -> set[str]:
        return {task.embodiment}

    left = list({(task.suite, task.instruction): task for task in sorted(proven, key=tie_breaker)}.values())
    chosen: list[Task] = []
    while left and len(chosen) < size:
        groups = categories if len(chosen) % 2 else embodiment
        held = Counter(group for task in chosen for group in groups(task))
        _, rarest = min((held[group], group) for task in left for group in groups(task))
        suites, robots = Counter(task.suite for task in chosen), Counter(task.robot for task in chosen)
        *_, task = min(
            (suites[task.suite], robots[task.robot], -len(task.stages), tie_breaker(task), task)
            for task in left
            if rarest in groups(task)
        )
        left.remove(task)
        chosen.append(task)
    return sorted(task.id for task in chosen)
