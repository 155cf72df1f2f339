"""Two runs from before and after an edit, and the test on those very tasks."""

import re
import shlex
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import exported, new, store

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.analysis.inference import scene_test
from support import cli

EDITED = {"program_hash": "b" * 16}


def test_two_runs_of_an_edited_program_list_what_was_fixed_and_broken(tmp_path):
    reference = {"agent": "reference", "ceiling": True}
    before = store(tmp_path / "before", [new(seed == 0, seed) for seed in range(12)] + [new(1, **reference)])
    after = store(tmp_path / "after", [new(0 < seed < 11, seed, **EDITED) for seed in range(13)])
    for arguments in (
        ([], before, after),
        ([before, after], before, after),
        ([exported(before), after], "agent.py", "agent.py"),
        ([after, before], "program aaaaaa", "bbbbbb"),
    ):
        (one,) = roboproctor.compare(*arguments)["comparisons"]
        assert [[scene["seed"] for scene in one[key]] for key in ("fixed", "broken")] == [
            [*range(1, 11)],
            [0],
        ]
        assert (one["verdict"], one["unshared_scenes"]) == ("cannot tell", 1)
        assert one["on_these_tasks"]["p"] == pytest.approx(2 * 12 / 2**11)
    printed = cli("compare", "before", "after", cwd=tmp_path).stdout
    assert "after: agent.py [program bbbbbb]" in printed and "On these very tasks: after is better" in printed
    assert "Broken: the second does worse than the first on 1 scenes:\n  lab/reach: seed 0" in printed


def test_runs_of_one_unchanged_agent_or_of_two_names_can_be_compared(tmp_path):
    a, same, renamed = (
        store(tmp_path / name, [new(passed, agent=agent)])
        for name, passed, agent in (("a", 0, "x.py"), ("same", 1, "x.py"), ("renamed", 1, "y.py"))
    )
    for other in (same, renamed):
        assert len(roboproctor.compare([], a, other)["comparisons"][0]["fixed"]) == 1
    for arguments, complaint in [
        (([a], "x.py", "x.py"), "Both sides are"),
        (([], a, a), "not two runs"),
        (([], "x.py", "y.py"), "not two runs"),
        (([a, renamed], "x.py", "x.py"), "has no such attempt"),
    ]:
        with pytest.raises(BadInput, match=complaint):
            roboproctor.compare(*arguments)


def test_two_versions_of_a_task_are_paired_only_when_both_are_named(tmp_path):
    before = store(tmp_path / "before", [new(0), new(0, task="lab/push")])
    after = store(tmp_path / "after", [new(1, task_version=2, **EDITED), new(1, task="lab/push", **EDITED)])
    (one,) = roboproctor.compare([], before, after)["comparisons"]
    assert ([scene["task"] for scene in one["fixed"]], one["unshared_scenes"]) == (["lab/push"], 1)
    old, later = (store(tmp_path / f"v{v}", [new(v - 1, task_version=v, agent=f"v{v}")]) for v in (1, 2))
    names = "v1/standard [task version 1]", "v2/standard [task version 2]"
    for sides in (("v1", "v2"), ("v1/standard", "v2/standard"), (old, later)):
        with pytest.raises(BadInput, match="no scene in common") as refusal:
            roboproctor.compare([old, later], *sides)
        assert all(name in str(refusal.value) for name in names)
    assert roboproctor.compare([old, later], *names)["comparisons"][0]["difference"] == -1


@pytest.mark.parametrize("arguments", [("old run", "new run"), ("old run", "new run", "v1", "v2")])
def test_the_command_advised_for_pairing_two_versions_works(tmp_path, arguments):
    for version, name in enumerate(("old run", "new run"), 1):
        store(tmp_path / name, [new(version - 1, task_version=version, agent=f"v{version}")])
    refusal = cli("compare", *arguments, cwd=tmp_path, status=2).stderr
    advised = shlex.split(re.search("`roboproctor (.*)`", refusal)[1])
    assert "Difference: -100.0 points" in cli(*advised, cwd=tmp_path).stdout


def test_isolations_are_paired_with_their_like_if_there_is_one_and_are_named(tmp_path):
    boxed = store(tmp_path / "boxed", [new(1, agent="x"), new(0, agent="y")])
    free = store(tmp_path / "free", [new(1, agent=agent, isolation="none") for agent in "yz"])
    for other, limits in (("y", "isolation bwrap"), ("z", "isolation none")):
        (one,) = roboproctor.compare([boxed, free], "x", other)["comparisons"]
        assert (one["a"]["limits"], one["b"]["limits"]) == ("isolation bwrap", limits)


def test_ten_tasks_of_one_family_do_not_settle_the_general_question(tmp_path):
    for family, verdict in (("one", "cannot tell"), (None, "x is better")):
        records = [
            new(agent == "x", agent=agent, task=f"lab/t{task}", family=family or f"f{task}")
            for agent, task in product("xy", range(10))
        ]
        (one,) = roboproctor.compare(store(tmp_path / str(family), records), "x", "y")["comparisons"]
        assert (one["verdict"], one["on_these_tasks"]["verdict"]) == (verdict, "x is better")


def test_repeats_of_one_scene_are_not_more_scenes():
    assert scene_test([([True] * 20, [False] * 20)]) == (1, 1)
    assert scene_test([([True], [False])] * 20) == (1, 2 / 2**20)


OUTCOMES = st.lists(st.booleans(), min_size=1, max_size=4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(OUTCOMES, OUTCOMES), min_size=1, max_size=8))
def test_the_scene_test_is_the_share_of_all_swaps_that_differ_as_much(scenes):
    gaps = np.array([np.mean(a[: len(b)]) - np.mean(b[: len(a)]) for a, b in scenes])
    sums = np.array(list(product((-1, 1), repeat=len(gaps)))) @ gaps
    assert scene_test(scenes) == pytest.approx((gaps.mean(), np.mean(abs(sums) >= abs(gaps.sum()) - 1e-9)))


def test_equal_agents_with_unequal_repeats_are_seldom_told_apart():
    chance = np.random.default_rng(0)
    draws = (chance.random((30, 21)) < 0.1 for _ in range(300))
    alarms = [scene_test([(row[:1], row[1:]) for row in draw.tolist()])[1] < 0.05 for draw in draws]
    assert np.mean(alarms) <= 0.05
