"""Time that the host takes costs an attempt its verdict. Time that the agent wastes does not."""

import os
import signal
import threading
import time
import uuid
from contextlib import suppress

import msgspec
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roboproctor
from roboproctor.exam.attempt.agent import Exit, RunningAgent
from roboproctor.exam.attempt.stalls import Stall, StallMonitor, Stalls, host_fault, time_without_a_core
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.sandbox import syscalls
from roboproctor.exam.session.clocks import Timing, timing_due_to_host
from roboproctor.host.threads import ThreadTimes
from support import COMMAND, PUCK_FILE, ROOT, eventually, living, sit, variant

FAILURE = RunFolder(ROOT / "tests" / "stored" / "run-1").records()[0]


def thread(ran=0.0, waited=0.0, state=b"S"):
    return ThreadTimes(1, 0, state, ran, waited)


@pytest.mark.parametrize(
    ("threads", "lost"),
    [
        ([thread()], 0),  # Asleep.
        ([thread(0.2, 0.8)], 0.8),  # Starved.
        ([thread(0.1, 0.1), thread(0.1, 0.7)], 0.6),
        ([thread(0.1, 0.9)] * 10, 0),  # They had a core between them.
        ([thread(0.05, 0.25)] * 6, 0),  # A burst, in which they waited for each other.
    ],
)
def test_only_waiting_for_other_programs_is_lost_time(threads, lost):
    after = dict(enumerate(threads))
    assert time_without_a_core(dict.fromkeys(after, thread()), after, 1.0)[1] == pytest.approx(lost)


@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=10), st.floats(0, 1))
def test_threads_that_wait_only_for_each_other_lose_nothing(ran, share):
    after = {tid: thread(own, share * (sum(ran) - own)) for tid, own in enumerate(ran)}
    assert time_without_a_core(dict.fromkeys(after, thread()), after, 1.0)[1] < 1e-9


@pytest.mark.parametrize(
    ("ending", "stopped", "waited", "clock", "says"),
    [
        ({"ended_by": "time_limit", "seconds": 100}, 0.9, 9, None, None),
        ({"ended_by": "time_limit", "seconds": 100}, 1.1, 0, None, "stopped the attempt for 1.1 s"),
        ({"ended_by": "time_limit", "seconds": 100}, 0, 11, None, "waiting for 11.0 s"),
        ({"ended_by": "time_limit", "seconds": 0.1}, 0, 0, None, "stopped the attempt for 99.9 s"),
        ({"ended_by": "finish", "seconds": 80}, 30, 30, None, None),
        ({"ended_by": "finish", "seconds": 95}, 30, 0, None, "stopped"),
        ({"ended_by": "exit", "seconds": 40, "exit_code": 0}, 30, 0, None, None),
        ({"ended_by": "exit", "seconds": 40, "exit_code": 1}, 30, 0, None, "then the agent crashed"),
        ({"ended_by": "horizon", "seconds": 60}, 0.1, 0, (30, 60), "while its clock ran"),
        ({"ended_by": "horizon", "seconds": 60}, 9, 9, (50, 60), None),  # Before the first action.
        ({"ended_by": "horizon", "seconds": 60}, 0, 7, (30, 60), None),
        ({"ended_by": "horizon", "seconds": 60}, 0, 8, (30, 60), "--slowdown"),
    ],
)
def test_which_stalls_may_have_caused_a_failure(ending, stopped, waited, clock, says):
    record = msgspec.structs.replace(FAILURE, time_limit=100, **ending)
    why = host_fault(record, Stalls([Stall(10, 40, stopped)], [Stall(10, 40, waited)]), clock)
    assert says in why if says else why is None


def test_ticks_that_a_freeze_made_late_are_the_hosts_however_busy_the_agent_was():
    late = [(10.0, 3.0), (20.0, 0.1)]
    assert timing_due_to_host(500, late, [9.9, 20.0]) == Timing(500, 0, 0.0)
    assert timing_due_to_host(500, late, [9.9, 20.0], [Stall(9.95, 13.0, 3.0)]) == Timing(500, 1, 3.0)


class Unseen(RunningAgent):
    fileno = stop = None


def test_waits_are_the_agents_own_while_it_swamps_the_cores_or_once_it_gave_way(monkeypatch):
    monitor = StallMonitor(os.getpid(), Unseen(), 100, False)
    monkeypatch.setattr(monitor, "_waits", [Stall(at, at + 1, 1) for at in (10, 20, 30)])
    assert monitor.stalls(Exit(crowded_at=[10.5], reprioritised_at=25), []).waits == [Stall(20, 21, 1)]


def test_the_filters_calls_have_their_numbers():
    seccomp = pytest.importorskip("pyseccomp")
    named = syscalls.CAN_STOP | syscalls.CAN_SLOW | {"seccomp": syscalls.SECCOMP, "clone3": syscalls.CLONE3}
    for name, call in named.items():
        assert call[:2] == tuple(
            seccomp.resolve_syscall(arch, name) for arch in (seccomp.Arch.X86_64, seccomp.Arch.AARCH64)
        )


def marker():
    return f"99.{uuid.uuid4().int % 10**12}"


def sit_while_stopped(folder, command, sleeper, victims, **options):
    """Once the agent has become `sleep SLEEPER`, stop the processes that `victims` picks for a while."""

    def stop():
        eventually(lambda: any(process.name() == "sleep" for process in living(sleeper)))
        chosen = victims()
        for process in chosen:
            process.suspend()
        time.sleep(0.6)
        for process in chosen:
            with suppress(psutil.NoSuchProcess):
                process.resume()

    (stopping := threading.Thread(target=stop)).start()
    (record,) = roboproctor.run(PUCK_FILE, f"cmd:{command}", folder, **options)
    stopping.join()
    return record


def simulators():
    fork_servers = [p for p in psutil.Process().children() if str(PUCK_FILE) in p.cmdline()]
    return [worker for fork_server in fork_servers for worker in fork_server.children()]


@pytest.mark.parametrize("victim", ["agent", "simulator"])
def test_a_short_stop_from_outside_gives_no_verdict_when_the_time_runs_out(tmp_path, sandbox, victim):
    sleeper = marker()
    victims = simulators if victim == "simulator" else lambda: living(sleeper)
    record = sit_while_stopped(tmp_path, f"exec sleep {sleeper}", sleeper, victims, time_limit=2)
    assert (record.outcome, record.ended_by) == ("no_verdict", "time_limit")
    assert "the host had stopped the attempt" in record.reason
    assert record.stalled_seconds > 0.25


def test_a_stop_changes_nothing_for_an_agent_that_ends_in_good_time(tmp_path, sandbox):
    sleeper = marker().replace("99.", "1.0")
    record = sit_while_stopped(
        tmp_path, f"exec sleep {sleeper}", sleeper, lambda: living(sleeper), time_limit=20
    )
    assert (record.outcome, record.ended_by) == ("failed", "exit")


def test_a_frozen_run_gives_no_verdict(tmp_path, sandbox):
    sleeper = marker()
    command = ["run", PUCK_FILE, "-a", f"cmd:exec sleep {sleeper}", "--time-limit", "2", "-o", tmp_path]
    with psutil.Popen([*COMMAND, *command]) as runner:
        eventually(lambda: living(sleeper))
        family = [runner, *runner.children(recursive=True)]
        for number, pause in ((signal.SIGSTOP, 2.0), (signal.SIGCONT, 0)):
            for process in reversed(family):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
            time.sleep(pause)
        assert runner.wait(60) == 1
    assert "the host had stopped the attempt" in RunFolder(tmp_path).records()[0].reason


def test_in_real_time_a_stop_of_the_agent_alone_gives_no_verdict(tmp_path, sandbox):
    sleeper = marker().replace("99.", "1.0")
    command = f"robot act '[[0, 0]]'; exec sleep {sleeper}"
    options = {"settings": "realtime", "slowdown": 50}
    record = sit_while_stopped(tmp_path, command, sleeper, lambda: living(sleeper), **options)
    assert (record.outcome, record.ended_by) == ("no_verdict", "exit")


def test_a_simulator_that_blocks_in_its_steps_gives_no_verdict(tmp_path):
    task = variant(
        tmp_path,
        "never = Stage('never', 'Never.', lambda world: bool(time.sleep(0.05)), category='pose')\n"
        "TASK = dataclasses.replace(TASK, stages=[never], settle=0)",
    )
    record, _ = sit(tmp_path, "import robot; robot.connect().act([[0, 0]] * 999)", task, time_limit=3)
    assert (record.outcome, record.ended_by) == ("no_verdict", "time_limit")


@pytest.mark.parametrize(
    "command", ["kill -STOP $$", "sleep 99 & kill -STOP $!; wait", "kill -TSTP $$; sleep 9"]
)
def test_an_agent_that_stops_its_own_processes_has_failed(tmp_path, sandbox, command):
    (record,) = roboproctor.run(PUCK_FILE, f"cmd:{command}", tmp_path, time_limit=0.8)
    assert (record.outcome, record.ended_by) == ("failed", "time_limit")


@pytest.mark.clock
@pytest.mark.parametrize(
    "waste",
    [
        "r.act([[0, 0]] * 500), r.observe(), r.reset()",
        "[threading.Thread(target=hashlib.sha256, args=[zeros]).start() for _ in range(8)], time.sleep(0.2)",
    ],
    ids=["calls", "threads"],
)
def test_an_agent_that_spends_its_time_on_its_own_load_has_failed(tmp_path, sandbox, waste):
    program = f"""
        import hashlib, robot, threading, time
        r, zeros = robot.connect(), bytes(2**25)
        while True:
            {waste}
    """
    record, _ = sit(tmp_path, program, allow="resets", time_limit=2)
    assert (record.outcome, record.ended_by) == ("failed", "time_limit")
