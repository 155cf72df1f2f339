"""What the shipped suites hold together, and the page that lists it."""

import re
import runpy
from collections import Counter, defaultdict
from typing import get_args

import roboproctor
from roboproctor import Measured
from roboproctor.sim.task import Category, Embodiment
from roboproctor.suites import proofs
from roboproctor.suites.suite import SHIPPED, Suite
from support import ROOT


def test_every_task_has_a_current_check_and_every_suite_a_proven_task():
    for suite in map(Suite, SHIPPED):
        assert proofs.stored(suite).keys() == suite.tasks.keys(), f"Run: make confirm SUITES={suite.source}"
        assert proofs.proven(suite)


def test_no_core_task_passes_blind_and_noop_passes_no_task():
    assert [task["id"] for task in roboproctor.tasks(["core-1", "core-2"]) if task["passes_blind"]] == []
    checks = [check for suite in map(Suite, SHIPPED) for check in proofs.stored(suite).values()]
    assert not any(check.noop_passed or check.idle_passed for check in checks)


def test_every_shipped_stage_says_what_it_measured():
    tasks = [task for name in SHIPPED for task in Suite(name).tasks.values()]
    assert [t.id for t in tasks if not all(isinstance(stage.check, Measured) for stage in t.stages)] == []


def test_one_job_on_several_robots_is_one_family():
    families = defaultdict(set)
    for task in roboproctor.tasks():
        families[task["suite"], task["instruction"]].add(task["family"])
    assert [job for job, named in families.items() if len(named) > 1] == []


def test_the_catalogue_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "catalogue.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "Run: make catalogue"


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_imported_suites_are_broad_and_mostly_proven():
    suites = [Suite(name) for name in SHIPPED if Suite(name).origin.url]
    tasks = [task for suite in suites for task in suite.tasks.values()]
    assert max(Counter((task.suite, task.instruction) for task in tasks).values()) <= 3
    assert len(tasks) >= 150
    assert len({task.robot for task in tasks}) >= 20
    assert sum(len(proofs.proven(suite)) for suite in suites) >= 110


def test_every_embodiment_and_category_has_proven_tasks():
    proven = [suite.tasks[id] for suite in map(Suite, SHIPPED) for id in proofs.proven(suite)]
    embodiments = Counter(task.embodiment for task in proven)
    categories = Counter(category for task in proven for category in {s.category for s in task.stages})
    assert min(embodiments[name] for name in get_args(Embodiment)) >= 3
    assert min(categories[name] for name in get_args(Category)) >= 2


def test_the_arena_is_mostly_proven_and_every_task_has_a_rule():
    arena = Suite("arena")
    assert len(arena.tasks) >= 36 and all(task.rules for task in arena.tasks.values())
    assert len(proofs.proven(arena)) >= 30 and "arena/catch-relay" in proofs.proven(arena)
