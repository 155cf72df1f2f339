"""How many attempts a machine takes, and faults of the host's that must not become an agent's failure."""

import os
import signal
import threading
from itertools import pairwise

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roboproctor
from local import LocalRobot
from roboproctor.client import robot
from roboproctor.exam.runs.host import capacity
from roboproctor.exam.session.server import Server
from roboproctor.host.paths import cache_folder
from support import PUCK, PUCK_FILE, eventually, living, sit


@given(st.integers(1, 256), st.none() | st.integers(1, 1024), st.floats(1, 8))
def test_real_time_never_gets_more_seats_than_its_cores_hold_or_than_were_asked_for(cores, jobs, slowdown):
    assert (
        1 <= capacity(cores, jobs, slowdown) <= min(capacity(cores, jobs, None), max(1, cores * slowdown / 2))
    )
    assert capacity(cores, jobs, None) == (jobs or max(1, cores // 2))


def test_attempts_in_real_time_go_last_and_alone_on_two_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    records = roboproctor.run(
        PUCK_FILE, "cmd:sleep 0.3", tmp_path, settings="realtime,standard", seeds=2, jobs=4
    )
    records.sort(key=lambda record: record.started_at)
    assert [record.setting for record in records] == ["standard"] * 2 + ["realtime"] * 2
    assert all(a.started_at + a.seconds < b.started_at for a, b in pairwise(records[1:]))


@pytest.mark.parametrize(
    ("ours", "xdg", "expected"),
    [
        ("", "", "/nowhere/me/.cache/roboproctor"),
        ("", "relative", "/nowhere/me/.cache/roboproctor"),
        ("", "/nowhere/caches", "/nowhere/caches/roboproctor"),
        ("/nowhere/ours", "/nowhere/caches", "/nowhere/ours"),
    ],
)
def test_the_cache_folder_is_the_one_chosen_or_else_the_usual_one(monkeypatch, ours, xdg, expected):
    for name, value in {"ROBOPROCTOR_CACHE": ours, "XDG_CACHE_HOME": xdg, "HOME": "/nowhere/me"}.items():
        monkeypatch.setenv(name, value)
    assert str(cache_folder()) == expected


def test_a_damaged_record_is_set_aside_and_sat_again(tmp_path):
    roboproctor.run(PUCK_FILE, "noop", tmp_path)
    os.truncate(next(tmp_path.rglob("record.json")), 100)
    assert roboproctor.run(PUCK_FILE, "noop", tmp_path)[0].outcome == "failed"
    assert next(tmp_path.glob("damaged/*/record.json")).stat().st_size == 100
    assert len(roboproctor.export(tmp_path)) == 1


def test_a_call_log_that_cannot_be_written_is_our_fault(tmp_path_factory):
    local, path = LocalRobot(PUCK), tmp_path_factory.mktemp("s") / "s"
    Server(local.session, path, open("/dev/full", "w", buffering=1))  # noqa: PTH123, SIM115
    with robot.connect(path) as r:
        r.spec()
    assert isinstance(local.session.fault, OSError)


@pytest.mark.parametrize(("kills", "outcome"), [([0, 0], "failed"), ([0, 1], "no_verdict")])
def test_an_agent_that_is_killed_has_crashed_unless_the_host_ran_out_of_memory(
    tmp_path, monkeypatch, kills, outcome
):
    monkeypatch.setattr("roboproctor.exam.sandbox.supervisor._oom_kills", iter(kills).__next__)
    assert sit(tmp_path, "import os; os.kill(os.getpid(), 9)")[0].outcome == outcome


def test_time_that_runs_out_on_a_stalled_simulator_gives_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr("roboproctor.exam.attempt.attempt.STALL", 0.5)

    def stall():
        eventually(lambda: living("9.87"))
        fork_servers = [p for p in psutil.Process().children() if str(PUCK_FILE) in p.cmdline()]
        for worker in (child for fork_server in fork_servers for child in fork_server.children()):
            worker.suspend()
            threading.Timer(2.5, worker.send_signal, [signal.SIGCONT]).start()

    threading.Thread(target=stall).start()
    (record,) = roboproctor.run(PUCK_FILE, "cmd:sleep 9.87", tmp_path, time_limit=1.5)
    assert (record.outcome, record.reason) == ("no_verdict", "the simulator had hung when the time ran out")
