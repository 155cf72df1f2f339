"""`play --sandbox`: a player's commands run in the sandbox, on one task after another."""

import json
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

import roboproctor
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.play.sandboxed import SandboxedPlayer
from roboproctor.exam.runs.playing import plan_play, play_in_turn
from support import COMMAND, PUCK_FILE, cli, variant

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.extensions]

TWO_TASKS = "TASKS = [TASK, dataclasses.replace(TASK, id='examples/second')]"
SNAPSHOT = """python - <<'END'
import robot, PIL.Image
PIL.Image.fromarray(next(iter(robot.connect().observe(size=64)["images"].values()))).save("seen.png")
END"""


def shell(run, commands, status=0):
    """Run commands in a new shell that has entered the sitting, and return what they print."""
    done = subprocess.run(
        ["sh", "-ec", f". {run}/activate; {commands}"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def sitting(tasks, run, *flags):
    command = [*COMMAND, "play", tasks, "--sandbox", "-o", run, "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
        try:
            assert any("next-task" in line for line in host.stderr)
            yield host
        finally:
            host.kill()


def rows_of(host, status=0):
    printed, noted = host.communicate(timeout=60)
    assert host.returncode == status and "Traceback" not in noted, noted
    return json.loads(printed)


def test_tasks_are_sat_in_turn_each_in_a_fresh_workspace(tmp_path):
    run = tmp_path / "run"
    with sitting(variant(tmp_path, TWO_TASKS), run) as host:
        assert "Run next-task" in shell(run, "robot spec", status=1)
        assert "Task 1 of 2 has begun" in shell(run, "next-task")
        workspace = Path(shell(run, "sandbox pwd").strip())
        shell(run, SNAPSHOT)
        assert Image.open(workspace / "seen.png").size == (64, 64)
        assert "still open" in shell(run, "next-task", status=1)
        assert shell(run, "mkdir a; cd a; echo hi > b; sandbox 'cat b; exit 7'", status=7) == "hi\n"
        shell(run, "sandbox no-such-program x", status=127)
        shell(run, "sandbox 'sleep 600 >/dev/null 2>&1 &'; robot act '[[0.1, 0]]'; robot finish")
        assert (
            shell(run, "next-task >/dev/null; ls; sandbox 'cat /proc/*/comm | grep -c sleep || :'")
            == "TASK.md\n0\n"
        )
        shell(run, "robot finish")
        rows = rows_of(host)
    assert [(row["task"], row["steps"], row["ended_by"], row["isolation"]) for row in rows] == [
        ("examples/push-puck", 1, "finish", "bwrap-commands"),
        ("examples/second", 0, "finish", "bwrap-commands"),
    ]
    first = next(run.glob("attempts/examples/push-puck/*/*/*"))
    assert (first / "workspace/seen.png").is_file() and "$ robot finish" in (first / "output.txt").read_text()
    assert [(replay.exact, replay.faults) for replay in roboproctor.verify(run)] == [(True, ())] * 2
    assert "sitting is over" in (workspace / "TASK.md").read_text()
    late = subprocess.run(workspace.with_name("bin") / "next-task", capture_output=True, text=True)
    assert (late.returncode, late.stderr) == (1, "The sitting is over. No task is left.\n")


def test_stopping_earns_no_second_try_and_sittings_side_by_side_are_reported_together(tmp_path):
    tasks, one, other = variant(tmp_path, TWO_TASKS), tmp_path / "one", tmp_path / "other"
    with sitting(tasks, one) as first, sitting(tasks, other, "--seed", "1") as second:
        shell(one, "next-task")
        first.send_signal(signal.SIGINT)
        second.send_signal(signal.SIGINT)
        assert [(row["task"], row["outcome"]) for row in rows_of(first, 1)] == [
            ("examples/push-puck", "failed")
        ]
        assert rows_of(second, 1) == []
    with sitting(tasks, one) as first, sitting(tasks, other, "--seed", "1") as second:
        assert "Task 1 of 1" in shell(one, "next-task; robot finish")
        shell(other, "next-task; robot finish; next-task; robot finish")
        assert (len(rows_of(first)), len(rows_of(second))) == (2, 2)
    (rate,) = roboproctor.report([one, other])["rates"]
    assert (rate["agent"], rate["failed"]) == ("player", 4)


def test_a_command_ends_with_its_client_or_its_attempt(tmp_path):
    with sitting(PUCK_FILE, tmp_path, "--time-limit", "6") as host:
        shell(tmp_path, "next-task; timeout 0.5 sandbox 'sleep 1; touch late'", status=124)
        assert shell(tmp_path, "sandbox 'kill $PPID; sleep 1.5; ls'") == "TASK.md\n"
        assert "The attempt has ended" in shell(tmp_path, "sandbox sleep 600", status=1)
        assert [(row["outcome"], row["ended_by"]) for row in rows_of(host)] == [("failed", "time_limit")]


def test_a_task_that_cannot_start_has_no_verdict_and_the_next_goes_on(tmp_path):
    broken = "TASKS = [dataclasses.replace(TASK, id='examples/a', scene=lambda seed: 1 / 0), TASK]"
    with sitting(variant(tmp_path, broken), run := tmp_path / "run") as host:
        assert "could not be started" in shell(run, "next-task", status=1)
        shell(run, "next-task; robot finish")
        assert [row["outcome"] for row in rows_of(host, 1)] == ["no_verdict", "failed"]


@pytest.mark.parametrize("isolation", ["bwrap", "landlock"])
def test_commands_see_neither_the_hosts_files_nor_its_variables(tmp_path, monkeypatch, isolation):
    (secret := tmp_path / "secret").write_text("the answer")
    monkeypatch.setenv("MY_SECRET", "the answer")
    run, printed = tmp_path / "run", []
    files = f"{secret} {roboproctor.__file__} {run}/run.json"
    look = f"sandbox 'env; for file in {files}; do cat $file || echo hidden; done; echo kept > note'"
    commands = f"next-task; {look}; robot finish"
    thread = threading.Thread(target=lambda: printed.append(shell(run, commands)))
    player = SandboxedPlayer("me", Conditions(isolation=isolation))
    plan = plan_play(PUCK_FILE, run, player, time_limit=30)
    (record,) = play_in_turn(plan, player, lambda *_: thread.start(), lambda _: None)
    thread.join()
    assert printed[0].count("hidden") == 3 and "the answer" not in printed[0]
    assert record.isolation == f"{isolation}-commands"
    assert next(run.rglob("note")).read_text() == "kept\n"
    assert [replay.faults for replay in roboproctor.verify(run)] == [()]


def test_bad_input(tmp_path):
    assert "--sandbox" in cli("play", variant(tmp_path, TWO_TASKS), "-o", tmp_path / "a", status=2).stderr
    assert "--mcp" in cli("play", PUCK_FILE, "--sandbox", "--mcp", "-o", tmp_path / "b", status=2).stderr
