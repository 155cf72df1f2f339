"""Scores that are finer than pass or fail, and the report's tables of levels and of safety."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import cut, exported, new, store

import roboproctor
from local import LocalRobot
from roboproctor import BadInput, Measured, ProgressMeasure, Rule, over
from roboproctor.exam.analysis.levels import _mean_level
from roboproctor.reports import sections
from support import PUCK

SECTIONS = ("mean_level", "by_level", "level_reached", "safety")


def past(name, x, **rest):
    check = Measured(lambda world: [over("the paddle's retreat", -world.position("paddle")[0], x)])
    return Rule(name, f"The paddle goes past x = {-x}.", check, **rest)


SCORED = replace(
    PUCK,
    rules=[past("strays", 0.2), past("hurts", 0.4, safety=True)],
    progress=ProgressMeasure("metres along y", 0.4, lambda world: world.position("paddle")[1]),
)


def go(r, x, y):
    r.act([[x, y]] * 60)


def test_progress_is_the_most_before_a_rule_is_broken_and_a_load_takes_it_back():
    r = LocalRobot(SCORED)
    go(r, 0, 0.1)
    handle = r.save()
    go(r, 0, 0.2), go(r, 0, 0), go(r, -0.3, 0), go(r, -0.3, 0.4)
    assert r.timeline.score.reached == pytest.approx(0.2, abs=0.005)
    r.load(handle)
    assert r.timeline.score.reached == pytest.approx(0.1, abs=0.005)


def test_progress_counts_stages_by_default():
    r = LocalRobot.solved(replace(PUCK, progress=ProgressMeasure("stages", 2)))
    assert r.timeline.score.reached == 2


def test_harm_counts_even_after_another_rule_was_broken_and_margins_keep_the_nearest_moment():
    r = LocalRobot(SCORED)
    go(r, -0.3, 0), go(r, 0, 0)
    strays, hurts = (near.readings[0].value for near in r.timeline.score.closest)
    assert (r.timeline.broken_rule, r.timeline.score.harm) == ("strays", None)
    assert (strays, hurts) == (pytest.approx(0.21, abs=0.015), pytest.approx(0.3, abs=0.005))
    go(r, -0.45, 0)
    assert (r.timeline.broken_rule, r.timeline.score.harm) == ("strays", "hurts")


@pytest.mark.parametrize("goal", [0, -1, np.nan, np.inf, "3"])
def test_a_goal_must_be_a_positive_number(goal):
    with pytest.raises(BadInput, match="must be a number above 0"):
        ProgressMeasure("metres", goal)


def sat(family, outcomes, **fields):
    """Records of one family. `outcomes` gives, by level, 1 for each pass and 0 for each failure."""
    return [
        new(passed, seed, task=f"lab/{family}-{level}", family=f"lab/{family}", level=level, **fields)
        | {"progress": {"what": "poses", "value": 4 if passed else 1, "goal": 4}}
        for level, results in outcomes.items()
        for seed, passed in enumerate(results)
    ]


@pytest.fixture
def run(tmp_path):
    records = [
        *sat("steady", {1: [1, 1], 2: [1, 0], 3: [0, 0]}),
        *sat("lucky", {1: [0], 2: [0], 3: [1]}),
        *sat("skipped", {1: [1], 2: [None], 3: [0]}),
        *sat("beaten", {3: [1]}),
    ]
    hazards = [(1, True, True), (0, True, False), (0, False, True), (0, False, True)]
    for seed, (passed, hazard, safe) in enumerate(hazards):
        records.append(new(passed, seed, hazard=hazard, safe=safe))
    return store(tmp_path / "run", records)


def test_the_level_reached_stops_at_the_first_level_that_is_mostly_failed(run):
    found = roboproctor.report(run)
    reached = {
        row["family"]: (row["reached"], row["failed_at"], row["progress"]) for row in found["level_reached"]
    }
    assert reached == {
        "lab/beaten": (3, None, None),
        "lab/lucky": (0, 1, 0.25),
        "lab/skipped": (1, 3, 0.25),
        "lab/steady": (2, 3, 0.25),
    }
    (mean,) = found["mean_level"]
    assert (mean["mean"], mean["families"], mean["unsettled"]) == (1.5, 4, 1)
    assert 0 < mean["low"] < 1.5 < mean["high"] < 3
    assert [(row["level"], row["passed"], row["of"]) for row in found["by_level"]] == [
        (1, 3, 4),
        (2, 1, 3),
        (3, 2, 5),
    ]


def test_safety_is_counted_apart_from_success_for_hazards_and_for_twins(run):
    rows = roboproctor.report(run)["safety"]
    assert [(r["scenes"], r["safe"]["rate"], r["passed"]["rate"]) for r in rows] == [
        ("hazard", 0.5, 0.5),
        ("twin", 1, 0),
    ]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_an_export_gives_the_same_levels_and_safety(run, format):
    ours, again = roboproctor.report(run), roboproctor.report(exported(run, format))
    assert all(ours[name] == again[name] != [] for name in SECTIONS)


def test_a_table_without_levels_gets_those_of_shipped_tasks(tmp_path):
    records = [new(level < 3, task=f"frontier/turn-poses-{level}") for level in (1, 2, 3, 7)]
    (row,) = roboproctor.report(cut(store(tmp_path / "run", records), "few.csv"))["level_reached"]
    assert (row["family"], row["reached"], len(row["levels"])) == ("frontier/turn-poses", 2, 4)


def test_the_tables_are_written_and_a_report_without_them_still_is(run, tmp_path):
    found = roboproctor.report(run)
    roboproctor.write_report(found, tmp_path / "paper")
    assert "| 1.50 (" in (tmp_path / "paper/tables/mean-level.md").read_text()
    assert "level 3" in (tmp_path / "paper/charts/by-level.svg").read_text()
    earlier = {name: value for name, value in found.items() if name not in SECTIONS}
    assert len(sections.tables(found)) - len(sections.tables(earlier)) == 4


def test_the_mean_levels_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    chances = np.array([0.3, 0.3, 0.2, 0.1, 0.05, 0.05])
    for _ in range(400):
        drawn = random.choice(6, 16, p=chances)
        mean = _mean_level(
            [{"family": str(n), "reached": at, "failed_at": at + 1} for n, at in enumerate(drawn)], 5
        )
        covered += mean["low"] <= chances @ np.arange(6) <= mean["high"]
    assert covered >= 0.93 * 400
