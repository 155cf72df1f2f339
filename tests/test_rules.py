"""Failure rules, measures, and a task's own grant of practice."""

import json
from dataclasses import replace

import roboproctor
from local import LocalRobot
from roboproctor import Rule
from support import PUCK, sit, variant

OUT_OF_BOUNDS = Rule(
    "bounds", "The paddle goes past x = -0.2.", lambda world: world.position("paddle")[0] < -0.2
)
FENCED = replace(PUCK, rules=[OUT_OF_BOUNDS])


def stray(r):
    r.act([[-0.3, r.spec()["action"]["hold"][1]]] * 60)


def test_no_stage_is_met_after_a_rule_is_broken_until_a_reset():
    r = LocalRobot(FENCED)
    stray(r)
    r.act([[0, 0]] * 60)
    PUCK.solve(r, 0)
    assert (r.verdict(), r.timeline.broken_rule, r.timeline.progress[0].step) == (False, "bounds", None)
    r.reset()
    PUCK.solve(r, 0)
    assert r.failed_stage() is None


def test_a_rule_broken_after_success_fails_the_last_stage():
    r = LocalRobot(FENCED)
    PUCK.solve(r, 0)
    r.act([r.spec()["action"]["hold"]] * 50)
    assert r.verdict()
    stray(r)
    assert (r.verdict(), r.failed_stage()) == (False, "push")


def test_the_brief_record_and_rows_carry_rules_measures_and_practice(tmp_path):
    task = variant(
        tmp_path,
        """
        from roboproctor import Rule
        TASK = dataclasses.replace(
            TASK,
            rules=[Rule("bounds", "The paddle strays.", lambda world: world.position("paddle")[0] < -0.2)],
            measures={"x": lambda world: world.position("paddle")[0].round(1)},
            practice=True,
        )
        """,
    )
    program = """
        import os, mujoco, robot
        mujoco.MjModel.from_binary_path(os.environ["ROBOT_PRACTICE"] + "/scene.mjb")
        r = robot.connect()
        assert r.spec()["allowed"] == ["practice"]
        r.act([[-0.3, 0]] * 60)
    """
    record, folder = sit(tmp_path, program, task)
    assert (record.setting, record.outcome, record.exit_code) == ("standard", "failed", 0)
    assert record.reason == "touch was not met, since the rule bounds was broken"
    assert "- **bounds**: The paddle strays." in (folder / "TASK.md").read_text()
    (row,) = roboproctor.export(tmp_path / "run")
    assert (row["broken_rule"], json.loads(row["measures"])) == ("bounds", {"x": -0.3})
    assert roboproctor.verify(tmp_path / "run")[0].exact
