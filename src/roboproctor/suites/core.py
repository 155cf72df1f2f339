"""`core`: fixed sets of proven tasks, and the rules that chose them. A stored list never changes."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

from roboproctor.sim.task import Task

FILE = Path(__file__).with_name("core.json")
SIZE = 60
HARD_SIZE = 40
MOST_OF_A_FAMILY = 2


def versions() -> dict[str, list[str]]:
    """Return the task ids of each selector: `core-1` and so on, and `core` for the newest."""
    stored: dict[str, list[str]] = json.loads(FILE.read_bytes())
    return stored | {"core": stored[f"core-{len(stored)}"]}


def choose(proven: Sequence[Task], size: int = SIZE) -> list[str]:
    """Choose `size` tasks that balance embodiments and stage categories, as for `core-1`.

    docs/core.md states the rule. The order of `proven` does not matter.
    """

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


def choose_hardest(
    proven: Sequence[Task], screening: Iterable[Mapping[str, Any]], size: int = HARD_SIZE
) -> list[str]:
    """Choose each embodiment's hardest task, and then the hardest of the rest, as for `core-2`.

    docs/core.md states the rule. The order of the arguments' items does not matter.

    Args:
        proven: The tasks that may be chosen.
        screening: Exported rows of a strong agent's attempts.
        size: How many tasks to choose. It is exceeded if there are more embodiments than that.
    """
    hardness = _hardness(screening)
    families: defaultdict[str, list[Task]] = defaultdict(list)
    for task in proven:
        families[task.family_id].append(task)
    ranked: list[tuple[tuple[float, float], int, str, Task]] = []
    for members in families.values():
        by_level = sorted(members, key=lambda task: task.level or 0)
        screened = [task for task in by_level if task.id in hardness]
        if screened and (top := screened[-1]).level:
            levels = [task for task in members if task is top or (task.level or 0) > 1]
            offers = [(hardness[top.id], task.level or 0, task.id, task) for task in levels]
        else:
            offers = [(hardness[task.id], 0, task.id, task) for task in screened]
        ranked += sorted(offers)[-MOST_OF_A_FAMILY:]
    easiest_first = [task for *_, task in sorted(ranked)]
    chosen = set({task.embodiment: task.id for task in easiest_first}.values())
    while easiest_first and len(chosen) < size:
        chosen.add(easiest_first.pop().id)
    return sorted(chosen)


def _hardness(screening: Iterable[Mapping[str, Any]]) -> dict[str, tuple[float, float]]:
    """Return each task's share of failures and median seconds in `standard`, at the newest version sat."""
    attempts = defaultdict(list)
    for row in screening:
        if row["setting"] == "standard" and row["outcome"] != "no_verdict":
            attempts[row["task"], row["task_version"]].append(row)
    return {
        task: (mean(row["outcome"] == "failed" for row in rows), median(row["seconds"] for row in rows))
        for (task, _), rows in sorted(attempts.items())
    }
