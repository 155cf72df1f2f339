"""What the shipped suites hold together, and the page that lists it."""

import re
import runpy
from collections import Counter

from roboproctor.suites import proofs
from roboproctor.suites.suite import SHIPPED, Suite
from support import ROOT


def test_every_task_has_a_current_check_and_every_suite_a_proven_task():
    for suite in map(Suite, SHIPPED):
        assert proofs.stored(suite).keys() == suite.tasks.keys(), f"Run: make sweep SUITES={suite.source}"
        assert proofs.proven(suite)


def test_the_catalogue_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "catalogue.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "Run: make catalogue"


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_suites_are_broad_and_mostly_proven():
    suites = [Suite(name) for name in SHIPPED]
    tasks = [task for suite in suites for task in suite.tasks.values()]
    assert max(Counter((task.suite, task.instruction) for task in tasks).values()) <= 3
    assert len(tasks) >= 150
    assert len({task.robot for task in tasks}) >= 20
    assert sum(len(proofs.proven(suite)) for suite in suites) >= 110
