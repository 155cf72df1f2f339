"""The real-time clock. These check what it does; benchmarks/ measures how punctual it is."""

import time

import pytest

import roboproctor
from local import LocalRobot
from roboproctor.exam.session.clocks import Timing, timing_due_to_host
from support import PUCK, PUCK_FILE, eventually, sit, variant

pytestmark = pytest.mark.clock

STALLS_ONCE = """
    def stall(world):
        if 0.19 < world.data.time < 0.21:
            time.sleep(0.7)
        return False
    TASK = dataclasses.replace(TASK, stages=[Stage("never", "Never.", stall, category="pose")])
"""


@pytest.fixture
def r():
    r = LocalRobot(PUCK, setting="realtime+resets")
    yield r
    r.session.end("exit")


def played(r):
    r.finish()
    return r.timeline.path()[0][:, 0].tolist()


def test_time_starts_at_the_first_action_and_then_runs_on_with_the_robot_holding(r):
    time.sleep(0.1)
    assert r.observe(cameras=[])["step"] == 0
    assert r.act([[0.1, 0]] * 3)["step"] == 0
    eventually(lambda: r.observe(cameras=[])["step"] > 10)
    assert set(played(r)) == {0.1}


def test_steps_never_run_ahead_of_the_slowed_clock():
    r = LocalRobot(PUCK, setting="realtime", slowdown=4)
    began = time.monotonic()
    assert r.act([[0, 0]] * 6, wait=True)["step"] == 6
    assert time.monotonic() - began >= 5 * 4 / 50
    r.finish()


def test_act_replaces_the_plan_from_its_step(r):
    r.act([[0.1, 0]] * 500)
    r.act([[0.2, 0]] * 2, at=30)
    r.act([[0.3, 0]], at=35, wait=True)
    assert played(r)[:36] == [0.1] * 30 + [0.2] * 5 + [0.3]


def test_rows_in_the_past_are_dropped_and_counted(r):
    r.act([[0, 0]] * 5, wait=True)
    reply = r.act([[step / 1000, 0] for step in range(40)], at=0)
    assert reply["dropped"] == reply["step"] >= 5
    eventually(lambda: r.spec()["step"] >= 40)
    assert played(r)[reply["step"] : 40] == [step / 1000 for step in range(reply["step"], 40)]


def test_a_reset_discards_the_plan_and_the_clock_runs_on(r):
    r.act([[0.1, 0]] * 500)
    r.reset()
    eventually(lambda: r.spec()["step"] > 3)
    assert set(played(r)) == {0.0}


def test_physics_goes_on_while_a_picture_is_rendered(r, monkeypatch):
    render = r.timeline.world.render

    def slow(*arguments):
        eventually(lambda: r.timeline.step > 20, seconds=10)
        return render(*arguments)

    monkeypatch.setattr(r.timeline.world, "render", slow)
    r.act([[0.3, 0]])
    assert r.observe()["step"] < 20 < r.spec()["step"]


@pytest.mark.parametrize(
    ("timing", "kept"),
    [
        (Timing(1000, 50, 0.1), True),
        (Timing(1000, 51, 0.1), False),
        (Timing(40, 20, 0.4), True),
        (Timing(9, 1, 0.6), False),
    ],
)
def test_when_the_clock_counts_as_kept(timing, kept):
    assert timing.kept == kept


def test_a_realtime_attempt_passes_and_replays_exactly(tmp_path):
    (record,) = roboproctor.run(PUCK_FILE, "reference", tmp_path, settings="realtime", slowdown=1.5)
    assert (record.outcome, record.slowdown) == ("passed", 1.5)
    assert record.seconds >= 99 * 1.5 / 50
    assert [replay.exact for replay in roboproctor.verify(tmp_path)] == [True]


def test_a_host_that_loses_the_clock_gives_no_verdict(tmp_path):
    program = "import robot; robot.connect().act([[0, 0]] * 20, wait=True)"
    record, _ = sit(tmp_path, program, variant(tmp_path, STALLS_ONCE), settings="realtime", isolation="none")
    assert record.outcome == "no_verdict"
    assert "could not keep the clock" in record.reason
    (row,) = roboproctor.export(tmp_path / "run")
    assert row["stages_met"] is row["failed_stage"] is row["steps"] is None


def test_swamping_the_cores_earns_no_retry(tmp_path, sandbox):
    program = """
        import os, robot
        for _ in range(len(os.sched_getaffinity(0)) + 2):
            if os.fork() == 0:
                while True: pass
        robot.connect().act([[0, 0]] * 20, wait=True)
    """
    record, _ = sit(tmp_path, program, variant(tmp_path, STALLS_ONCE), settings="realtime")
    assert not record.timing.kept
    assert (record.outcome, "its own load" in record.reason) == ("failed", True)


def test_a_flood_of_calls_does_not_cost_the_clock(tmp_path, sandbox):
    program = """
        import numpy, robot, threading
        def flood(call):
            r = robot.connect()
            while r.spec()["step"] < 100:
                call(r)
        calls = [lambda r: r.act(numpy.zeros((10000, 2))), lambda r: r.observe(size=1024, depth=True)] * 8
        robot.connect().act([[0, 0]])
        for thread in [threading.Thread(target=flood, args=[call]) for call in calls]:
            thread.start()
    """
    record, _ = sit(tmp_path, program, settings="realtime")
    assert (record.outcome, record.exit_code) == ("failed", 0)
    assert record.calls > 50


def test_refused_calls_that_hold_up_the_clock_earn_no_retry(tmp_path, sandbox):
    program = """
        import robot
        r = robot.connect()
        r.act([[0, 0]])
        while r.spec()["step"] < 100:
            try:
                r._call("act", rows=[[0, 0]] * 9999 + [[0, None]])
            except robot.Refused:
                pass
    """
    record, _ = sit(tmp_path, program, variant(tmp_path, ""), settings="realtime")
    assert (record.outcome, record.exit_code) == ("failed", 0)


def test_only_swamping_at_the_time_excuses_a_late_tick():
    late = [(10.0, 2.0), (20.0, 0.1)]
    assert timing_due_to_host(500, late, [3.0, 20.2]) == Timing(500, 1, 2.0)
    assert timing_due_to_host(500, late, [11.0]) == Timing(500, 1, 0.1)
