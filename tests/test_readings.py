"""What a stage's conditions measured, and what settling may and may not bring about."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from local import LocalRobot
from roboproctor import BadInput, Measured, Stage, at_least, at_most, holds, over, under
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim import progress
from support import PUCK


def follow(stage, values, ends_at=None):
    """The stage's standing and readings, after the world has taken each of `values` in turn."""
    standings = (progress.StageProgress(),)
    for step, value in enumerate(values):
        world = SimpleNamespace(value=value, control_hz=10)
        settling = ends_at is not None and step > ends_at
        standings = progress.advance([stage], standings, world, step, settling)
    return standings[0], *progress.readings_of(stage, standings[0], world, step)


def near(**options):
    return Stage(
        "near", "", Measured(lambda w: [under("the gap", w.value, 0.02)]), category="pose", **options
    )


def test_each_relation_keeps_its_edge_and_nan_meets_none():
    relations = (under, at_most, over, at_least)
    assert [bool(relation("x", 1, 1)) for relation in relations] == [False, True, False, True]
    assert not any(relation("x", np.nan, 1) for relation in relations)
    assert holds("it is so", np.True_) and not holds("it is so", None)


@given(st.lists(st.floats(0.021, 1), min_size=1, max_size=10))
def test_a_failed_event_is_read_at_its_closest_and_a_state_at_the_end(gaps):
    _, step, (reading,) = follow(near(kind="event"), gaps)
    assert reading.value == gaps[step] == pytest.approx(min(gaps))
    _, step, (reading,) = follow(near(), gaps)
    assert (step, reading.value, reading.limit, reading.met) == (len(gaps) - 1, gaps[-1], 0.02, False)


def test_a_short_dwell_says_how_long_it_lasted():
    _, _, (gap, lasted) = follow(near(kind="event", dwell=0.5), [1, 0, 0, 0, 1, 0])
    assert gap.met and (lasted.value, lasted.limit, lasted.unit) == (0.2, 0.5, "s")


@given(st.lists(st.sampled_from([0, 1]), min_size=2, max_size=8), st.integers(0, 6), st.booleans())
def test_settling_meets_a_stage_for_the_first_time_only_where_it_says_so(gaps, ends_at, allowed):
    standing, _, readings = follow(near(while_settling=allowed), gaps, ends_at)
    in_time = allowed or 0 in gaps[: ends_at + 1]
    assert (standing.step is not None) == (in_time and gaps[-1] == 0) == all(readings)


@pytest.mark.parametrize(("allowed", "exam_version", "met"), [(False, 2, 0), (True, 2, 1), (False, 1, 1)])
def test_an_attempt_that_ends_too_soon(allowed, exam_version, met):
    late = Stage("wait", "Wait.", lambda w: w.data.time > 0.5, category="pose", while_settling=allowed)
    timeline = Timeline(replace(PUCK, stages=[late]), 0, exam_version)
    timeline.settle()
    assert timeline.met == met
    assert ("holds still at the end" in late.terms) == allowed


def test_a_miss_is_measured_in_the_simulator():
    r = LocalRobot(PUCK)
    x, y, _ = r.state()["markers"]["goal"]["pos"]
    r.act([[0, y]] * 40)
    r.act(np.linspace([0, y], [x - 0.12, y], 60))
    assert r.failed_stage() == "push"
    _, (distance, speed) = r.timeline.readings()[1]
    assert distance.value == pytest.approx(0.08, abs=0.015) and distance.limit == 0.05 and speed.met


@pytest.mark.parametrize("change", ["mass", "gravity", "attribute"])
def test_the_scene_hash_covers_what_the_state_does_not_show(change):
    def scene(seed):
        world = PUCK.scene(0)
        if change == "mass":
            world.model.body("puck").mass *= 1 + seed
        elif change == "gravity":
            world.model.opt.gravity[0] = seed
        else:
            world.pushes = [{"at": 1.0, "force": np.full(3, seed)}]
        return world

    first, again, other = (Timeline(replace(PUCK, scene=scene), seed).scene for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("wrong", [{"version": 0}, {"version": "2"}, {"level": 1.5}, {"family": "A b"}])
def test_a_wrong_family_level_or_version_is_refused(wrong):
    with pytest.raises(BadInput, match=next(iter(wrong))):
        replace(PUCK, **wrong)
