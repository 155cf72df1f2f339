"""A pose must last, and falling is neither standing nor walking."""

import numpy as np
import pytest

from local import LocalRobot


def test_a_pose_that_is_let_slack_fails(suite):
    r = LocalRobot.solved(suite.tasks["myosuite/elbow-reach"])
    r.act([np.zeros_like(r.spec()["action"]["hold"])])
    assert r.failed_stage() == "hold"


def test_holding_keeps_the_last_excitations(suite):
    r = LocalRobot(suite.tasks["myosuite/elbow-reach"])
    r.act([[0.3] * 6] * 25)
    assert r.spec()["action"]["hold"] == pytest.approx([0.3] * 6)
    assert r.observe(cameras=[])["proprio"]["activation"] == pytest.approx([0.3] * 6, abs=0.01)


@pytest.mark.parametrize("excitation", [0, 1])
@pytest.mark.parametrize(("name", "stage"), [("legs-stand", "catch"), ("legs-walk", "step")])
def test_legs_that_topple_meet_no_stage(suite, name, stage, excitation):
    r = LocalRobot(suite.tasks[f"myosuite/{name}"])
    r.act([[excitation] * 80] * 125)
    assert r.timeline.world.position("pelvis")[2] < 0.5
    assert r.failed_stage() == stage
