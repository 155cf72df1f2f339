"""The selector `core`, and the rule behind it."""

import hashlib
import json
from collections import Counter
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

import roboproctor
from roboproctor.sim.task import Category, Embodiment
from roboproctor.suites import core
from roboproctor.suites.catalogue import select

RELEASED = {"core-1": "3969005d8170"}


def test_released_versions_never_change():
    digests = {
        name: hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:12]
        for name, ids in core.versions().items()
    }
    assert digests == RELEASED | {"core": list(RELEASED.values())[-1]}


def test_core_is_sixty_proven_tasks_that_cover_every_embodiment_and_category():
    tasks = roboproctor.tasks("core")
    assert tasks == roboproctor.tasks(list(RELEASED)[-1].upper())
    assert len(tasks) == 60 and all(task["proven"] for task in tasks)
    embodiments = Counter(task["embodiment"] for task in tasks)
    categories = Counter(category for task in tasks for category in {s["category"] for s in task["stages"]})
    assert min(embodiments[name] for name in get_args(Embodiment)) >= 3
    assert min(categories[name] for name in get_args(Category)) >= 2


@settings(max_examples=10, deadline=None)
@given(st.randoms(use_true_random=False), st.integers(1, 80))
def test_the_rule_ignores_order_and_takes_no_task_twice_on_other_robots(random, seats):
    tasks = {entry.task.id: entry.task for entry in select("*")}
    chosen = core.choose(list(tasks.values()), seats)
    assert chosen == core.choose(random.sample(list(tasks.values()), len(tasks)), seats)
    assert len({(tasks[id].suite, tasks[id].instruction) for id in chosen}) == seats
