"""Outcomes: whatever the agent does is judged on the world, and only our own faults give no verdict."""

import json

import numpy as np
import pytest

import roboproctor
from roboproctor.exam.runs.folder import place_of
from support import PUCK_FILE, sit, variant

SOLVE = """
import numpy, robot
r = robot.connect()
x, y, _ = r.state()["markers"]["goal"]["pos"]
r.act([[0, y]] * 40)
r.act(numpy.linspace([0, y], [x - 0.04, y], 60))
"""


def sit_freely(tmp_path, program, task=PUCK_FILE, **options):
    return sit(tmp_path, program, task, allow="state", isolation="none", **options)


def test_what_an_attempt_stores(tmp_path):
    record, folder = sit_freely(tmp_path, SOLVE + "r.finish('done'); print('after'); open('notes', 'w')")
    assert (record.outcome, record.claim, record.steps, record.calls) == ("passed", "done", 100, 4)
    assert 40 < record.stages[0].step < record.stages[1].step <= 150
    assert set(record.versions) == {"roboproctor", "python", "mujoco", "numpy"}
    assert (folder / "output.txt").read_text() == "after\n"
    assert sorted(path.name for path in (folder / "workspace").iterdir()) == ["TASK.md", "agent.py", "notes"]
    assert np.load(folder / "actions.npy").shape == (150, 2)  # With a second of settling.
    assert len(np.load(folder / "track.npz")["poses"]) == 151
    calls = [json.loads(line) for line in (folder / "calls.jsonl").read_text().splitlines()]
    assert [(call["verb"], call["step"]) for call in calls] == [
        ("state", 0),
        ("act", 0),
        ("act", 40),
        ("finish", 100),
    ]
    assert [call["time"] for call in calls] == sorted(call["time"] for call in calls)


@pytest.mark.parametrize(
    ("ending", "code"), [("1 / 0", 1), ("import os; os.kill(os.getpid(), 9)", 137), ("r.finish('failed')", 0)]
)
def test_a_crash_or_a_modest_claim_does_not_undo_a_pass(tmp_path, ending, code):
    record, _ = sit_freely(tmp_path, SOLVE + ending)
    assert (record.outcome, record.exit_code) == ("passed", code)


def test_the_world_is_judged_after_it_settles(tmp_path):
    record, _ = sit_freely(
        tmp_path, SOLVE + "r.act([[x - 0.04, y]] * 40); r.act([[0.5, y]]); r.finish('done')"
    )
    failed = record.failed_stage
    assert (failed.name, failed.step, failed.touched) == ("push", None, True)
    assert failed.first_step < record.steps


def test_a_false_claim_is_recorded_even_if_it_is_not_unicode(tmp_path):
    record, _ = sit_freely(tmp_path, r"import robot; robot.connect().finish('done \ud800')")
    assert (record.outcome, record.claim, record.failed_stage.touched) == ("failed", "done ?", False)


def test_a_command_that_does_not_exist_is_the_agents_failure(tmp_path):
    (record,) = roboproctor.run(PUCK_FILE, "cmd:no-such-program", tmp_path, isolation="none")
    assert (record.outcome, record.reason) == (
        "failed",
        "touch was not met when the agent exited with status 127",
    )


def test_blowing_up_the_physics_is_a_failure_even_after_success(tmp_path):
    task = variant(
        tmp_path,
        "Column = lambda name, *_, Column=Column: Column(name, 'm', -1e9, 1e9, 'Anywhere.')",
    )
    record, _ = sit_freely(tmp_path, SOLVE + "r.act([[x - 0.04, y]] * 40); r.act([[1e9, 1e9]] * 9)", task)
    assert all(stage.step for stage in record.stages)
    assert (record.outcome, record.ended_by) == ("failed", "diverged")
    assert [replay.exact for replay in roboproctor.verify(tmp_path / "run")] == [True]


@pytest.mark.parametrize(("fault", "says"), [("os._exit(3)", "worker died"), ("1 / 0", "ZeroDivisionError")])
def test_our_fault_gives_no_verdict_and_is_tried_again(tmp_path, fault, says):
    (broken := tmp_path / "broken").touch()
    task = variant(
        tmp_path,
        f"""
        def fragile(world):
            if world.data.time > 0.1 and os.path.exists({str(broken)!r}):
                {fault}
            return on_goal(world)
        TASK = dataclasses.replace(TASK, stages=[dataclasses.replace(TASK.stages[1], check=fragile)])
        """,
    )
    record, _ = sit_freely(tmp_path, SOLVE, task)
    assert record.outcome == "no_verdict"
    assert says in record.reason
    (rate,) = roboproctor.report(tmp_path / "run")["rates"]
    assert (rate["passed"], rate["failed"], rate["no_verdict"], rate["rate"]) == (0, 0, 1, None)

    broken.unlink()
    record, _ = sit_freely(tmp_path, SOLVE, task)
    assert (record.outcome, record.tries) == ("passed", 2)
    assert len(roboproctor.export(tmp_path / "run")) == 1


def test_the_shell_command_has_every_verb(tmp_path):
    script = """
        set -e
        robot spec > spec.json; robot state > state.json; robot save > save.json
        robot act '[[0.1, 0]]' --repeat 5 > act.json; echo '[[0, 0]]' | robot act - > piped.json
        robot observe --depth --size 64 > observe.json; robot verdict > verdict.json
        robot load 1 > load.json; robot reset > reset.json
        robot act '[[1]]' 2> refused.txt && exit 9
        robot finish --claim failed
    """
    (record,) = roboproctor.run(
        PUCK_FILE, f"cmd:{script}", tmp_path, allow="state,resets,verdict", isolation="none"
    )
    workspace = tmp_path / place_of(record) / "workspace"
    reply = {path.stem: json.loads(path.read_text()) for path in workspace.glob("*.json")}
    assert (record.exit_code, record.claim, record.setting) == (0, "failed", "standard+resets+state+verdict")
    assert [reply[name]["step"] for name in ("act", "piped", "load")] == [5, 6, 0]
    assert reply["verdict"]["met"] is False
    assert np.load(workspace / reply["observe"]["depth"]["top"]).max() == pytest.approx(1.2, abs=1e-3)
    assert (workspace / reply["observe"]["images"]["top"]).read_bytes().startswith(b"\x89PNG")
    assert (workspace / "refused.txt").read_text().startswith("robot: rows must be")


def test_the_brief_states_the_rules_of_its_own_setting(tmp_path):
    settings = ["standard", "realtime+resets=3", "privileged"]
    records = roboproctor.run(PUCK_FILE, "noop", tmp_path, settings=settings, time_limit=77)
    standard, realtime, privileged = briefs = [
        (tmp_path / place_of(r) / "TASK.md").read_text() for r in records
    ]
    for brief in briefs:
        for stated in (
            "Push the red puck",
            "within 5 cm",
            "along y.",
            "-0.5 to 0.5",
            "3000 steps",
            "77 s",
            "`top`",
        ):
            assert stated in brief
    assert "**paused**" in standard and "r.state()" not in standard and "r.reset()" not in standard
    assert "**real time**" in realtime and "3 times in all" in realtime
    assert all(verb in privileged for verb in ("r.state()", "r.reset()", "r.verdict()", "scene.mjb"))
