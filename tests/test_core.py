"""The selector `core`, and the rules behind its versions."""

import hashlib
import json
from collections import Counter
from functools import cache
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

import roboproctor
from roboproctor.sim.task import Category, Embodiment
from roboproctor.suites import core
from roboproctor.suites.catalogue import select
from support import ROOT

RELEASED = {"core-1": "3969005d8170", "core-2": "d086b77a5e87"}


@cache
def shipped():
    return [entry.task for entry in select("*")]


def rows(*names):
    lines = (
        line for name in names for line in (ROOT / f"docs/results/{name}.jsonl").read_text().splitlines()
    )
    return list(map(json.loads, lines))


def sat(task, seconds, outcome="passed", version=1, setting="standard"):
    return {"task": task, "task_version": version, "setting": setting, "outcome": outcome, "seconds": seconds}


def test_released_versions_never_change():
    digests = {
        name: hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:12]
        for name, ids in core.versions().items()
    }
    assert digests == RELEASED | {"core": list(RELEASED.values())[-1]}


def test_core_1_is_sixty_proven_tasks_that_cover_every_embodiment_and_category():
    tasks = roboproctor.tasks("core-1")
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


def test_core_is_forty_proven_tasks_of_every_embodiment_with_at_most_two_of_a_family():
    tasks = roboproctor.tasks("core")
    assert tasks == roboproctor.tasks("CORE-2")
    assert len(tasks) == 40 and all(task["proven"] for task in tasks)
    assert {task["embodiment"] for task in tasks} == set(get_args(Embodiment))
    assert max(Counter(task["family"] for task in tasks).values()) == 2


@settings(max_examples=5, deadline=None)
@given(st.randoms(use_true_random=True))
def test_core_2_follows_from_the_screening_rows_in_any_order(random):
    proven = {task["id"] for task in roboproctor.tasks() if task["proven"] and not task["passes_blind"]}
    tasks, screening = [task for task in shipped() if task.id in proven], rows("screening", "superseded")
    random.shuffle(tasks)
    random.shuffle(screening)
    assert core.choose_hardest(tasks, screening) == core.versions()["core-2"]


def test_a_failure_outranks_a_slow_pass_and_only_the_newest_verdicts_in_standard_count():
    screening = [
        sat("metaworld/reach", 10, "failed"),
        sat("metaworld/push", 900),
        sat("metaworld/hammer", 1500, "failed"),
        sat("metaworld/hammer", 20, version=2),
        sat("metaworld/hammer", 1500, "failed", version=2, setting="privileged"),
        sat("metaworld/hammer", 1800, "no_verdict", version=2),
    ]
    assert core.choose_hardest(shipped(), screening, 1) == ["metaworld/reach"]
    assert core.choose_hardest(shipped(), screening, 2) == ["metaworld/push", "metaworld/reach"]


def test_a_family_gives_its_two_highest_levels_and_every_embodiment_gets_a_place():
    screening = [sat("frontier/cast-rope-5", 900), sat("metaworld/push", 800), sat("arena/car-race", 5)]
    assert core.choose_hardest(shipped(), screening, 3) == [
        "arena/car-race",
        "frontier/cast-rope-4",
        "frontier/cast-rope-5",
    ]
    assert core.choose_hardest(shipped(), [sat("arena/air-hockey", 300)]) == ["arena/air-hockey"]


def test_core_2_was_sat_once_on_scenes_that_screening_did_not_use():
    final = rows("core-2")
    standard = [row["task"] for row in final if row["setting"] == "standard"]
    assert sorted(standard) == core.versions()["core-2"]
    assert {row["seed"] for row in final}.isdisjoint(row["seed"] for row in rows("screening", "superseded"))
