"""The verbs and switches, on the paused clock."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from local import LocalRobot
from roboproctor.client.robot import Ended, Refused
from roboproctor.exam.session import session
from roboproctor.exam.session.timeline import Timeline
from support import PUCK

GUARDED = {"state": "state", "reset": "resets", "save": "resets", "verdict": "verdict"}


@pytest.mark.parametrize("switch", ["", "state", "resets", "verdict", "practice"])
def test_each_switch_opens_its_own_verbs_and_no_others(switch):
    r = LocalRobot(PUCK, setting=f"standard+{switch}".rstrip("+"))
    assert r.spec()["allowed"] == ([switch] if switch else [])
    for verb, needs in GUARDED.items():
        if needs == switch:
            getattr(r, verb)()
        else:
            with pytest.raises(Refused, match=f"needs the switch '{needs}'"):
                getattr(r, verb)()


def test_a_world_that_was_looked_at_is_freed_with_its_session():
    r = LocalRobot(PUCK)
    r.observe(size=16)
    world = weakref.ref(r.timeline.world)
    r.session._renderer.submit(int).result()  # The thread has let go of the picture's job.
    del r
    gc.collect()
    assert world() is None


def test_act_reports_clipping_and_steps_left():
    r = LocalRobot(PUCK)
    reply = r.act([[9, 0], [0, 0], [-9, 9]])
    assert (reply["step"], reply["steps_left"], reply["clipped"], reply["time"]) == (3, 2997, 3, 0.06)
    assert r.timeline.path()[0].tolist() == [[0.5, 0], [0, 0], [-0.5, 0.5]]
    assert r.spec()["action"]["hold"] == [-0.5, 0.5]


def test_at_holds_through_a_gap_and_drops_the_past():
    r = LocalRobot(PUCK)
    r.act([[0.1, 0]])
    r.act([[0.2, 0]], at=3)
    assert r.act([[0.3, 0], [0.3, 0], [0.4, 0]], at=2)["dropped"] == 2
    assert r.timeline.path()[0][:, 0].tolist() == [0.1, 0.1, 0.1, 0.2, 0.4]


def test_the_horizon_ends_the_attempt():
    r = LocalRobot(replace(PUCK, horizon=0.1))
    reply = r.act([[0, 0]] * 8)
    assert (reply["step"], reply["dropped"], reply["ended"]) == (5, 3, "horizon")
    with pytest.raises(Ended):
        r.reset()


def test_only_the_path_to_the_end_counts():
    r = LocalRobot(PUCK)
    PUCK.reference(r)
    r.act([r.spec()["action"]["hold"]] * 50)
    solved = r.save()
    assert r.verdict()
    assert r.reset()["step"] == 0
    assert not r.verdict()
    assert [(one.first_step, one.touched) for one in r.timeline.progress] == [(None, False)] * 2
    r.load(solved)
    assert r.failed_stage() is None


def test_resets_and_loads_share_one_limit():
    r = LocalRobot(PUCK, setting="standard+resets=2")
    handle = r.save()
    assert [r.reset()["resets_left"], r.load(handle)["resets_left"]] == [1, 0]
    r.act([[0.1, 0]])
    with pytest.raises(Refused, match="all 2 resets"):
        r.load(handle)
    assert r.spec()["step"] == 1


def test_saving_stops_at_its_memory_limit_and_loading_goes_on(monkeypatch):
    monkeypatch.setattr(session, "MAX_SAVED_BYTES", 10)
    r = LocalRobot(PUCK)
    handle = r.save()
    with pytest.raises(Refused, match="earlier handles still load"):
        r.save()
    assert r.load(handle)["step"] == 0


rows = st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5)).map(lambda row: [row] * 15)


@given(st.lists(st.one_of(rows, st.just("save"), st.just("reset"), st.integers(0, 9)), max_size=14))
def test_any_mix_of_saves_and_loads_equals_its_path_played_straight(calls):
    r = LocalRobot(PUCK, seed=1)
    path, saved = [], {r.save(): []}
    for call in calls:
        if call == "save":
            saved[r.save()] = path
        elif call == "reset":
            r.reset()
            path = []
        elif isinstance(call, int):
            handle = call % len(saved) + 1
            r.load(handle)
            path = saved[handle]
        else:
            r.act(call)
            path = path + call
    straight = Timeline(PUCK, 1)
    for row in path:
        straight.advance(np.array(row))
    assert r.timeline.digest() == straight.digest()
    assert r.timeline.progress == straight.progress
    for ours, theirs in zip(r.timeline.path(), straight.path(), strict=True):
        assert np.array_equal(ours, theirs)


def test_state_gives_poses_velocities_and_sizes():
    r = LocalRobot(PUCK)
    y = r.state()["bodies"]["puck"]["pos"][1]
    r.act([[0, y]] * 40)
    r.act(np.linspace([0, y], [0.2, y], 50))
    before = r.state()["bodies"]["puck"]
    r.act([[0.204, y]])
    state = r.state()
    after = state["bodies"]["puck"]
    assert "paddle" not in state["bodies"]
    assert after["shapes"][0]["half_size"] == pytest.approx([0.03, 0.03, 0.02])
    assert after["velocity"][0] == pytest.approx((after["pos"][0] - before["pos"][0]) * 50, rel=0.2)
    assert after["velocity"][0] > 0.1
