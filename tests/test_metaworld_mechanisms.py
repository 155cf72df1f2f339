"""Near misses on Meta-World's hinges, slides and tools fail, and at the right stage."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.suites.metaworld import panels, tools
from roboproctor.suites.metaworld.arm import CLOSED, OPEN
from roboproctor.suites.metaworld.joints import FAR_FINGER, descend, only_joint, swing
from support import METAWORLD, play


def test_a_button_pushed_half_way_is_not_pressed():
    def solve(arm):
        descend(arm, arm.body("button") + (0, 0, 0.165), height=0.36)

    assert play("button-press-topdown", 0, solve) == "press"


def test_a_button_may_spring_back():
    def solve(arm):
        METAWORLD["button-press"].reference(arm.robot)
        arm.shift((0, -0.13, 0), rest=80)
        assert only_joint(arm)["value"] > -0.01

    assert play("button-press", 0, solve) is None


def test_a_handle_pulled_half_way_is_not_raised():
    def solve(arm):
        descend(arm, arm.body("handle_link") + (0.054, -0.166, -0.025), height=0.17, effort=OPEN)
        arm.grip(CLOSED)
        arm.shift((0, 0, 0.06), speed=0.2)

    assert play("handle-pull", 0, solve) == "raise"


def test_turning_the_tap_the_wrong_way_meets_nothing():
    assert play("faucet-open", 0, lambda arm: METAWORLD["faucet-close"].reference(arm.robot)) == "start"


def test_a_door_left_ajar_is_not_shut():
    def solve(arm):
        outside = panels.point_on_door(arm, (0.24, -0.09, 0.06))
        descend(arm, outside, height=0.33)
        swing(arm, outside, 82, speed=0.2)
        assert 4 < -np.degrees(only_joint(arm)["value"]) < 11  # Shut, by upstream's rule.

    assert play("door-close", 0, solve) == "shut"


def test_a_drawer_left_4_cm_out_is_not_shut():
    def solve(arm):
        descend(arm, arm.body("drawer_link") + (0, -0.18, -0.02) - FAR_FINGER, height=0.15, effort=OPEN)
        arm.shift((0, 0.11, 0), speed=0.1)
        assert -0.055 < only_joint(arm)["value"] < -0.02  # Shut, by upstream's rule.

    assert play("drawer-close", 0, solve) == "shut"


def test_a_puck_under_a_finger_is_not_placed():
    def solve(arm):
        METAWORLD["plate-slide-back"].reference(arm.robot)
        arm.shift((0, 0, -0.06))

    assert play("plate-slide-back", 0, solve) == "place"


def test_a_nail_pushed_in_by_hand_is_not_struck():
    def solve(arm):
        arm.pick(arm.body("hammer") + (0.07, 0, -0.02))
        arm.shift((0, 0, 0.06))
        arm.shift((0, 0, -0.06))
        arm.release()
        descend(arm, arm.body("nail_link") + (0, -0.03, -0.02) - FAR_FINGER, height=0.2, effort=OPEN)
        arm.shift((0, 0.13, 0))
        assert only_joint(arm)["value"] > tools.NAIL_HOME

    assert play("hammer", 0, solve) == "strike"


@pytest.mark.parametrize("name", ["stick-push", "stick-pull"])
def test_the_flask_starts_at_rest(name):
    joints = LocalRobot(METAWORLD[name]).state()["joints"]
    assert abs(joints["obj_slidex"]["value"]) < 1e-3
    assert abs(joints["obj_slidex"]["velocity"]) < 1e-3


def test_a_stick_drawn_out_of_the_handle_no_longer_hooks_it():
    def solve(arm):
        tools.pull_flask(arm)
        arm.shift((-0.15, 0, 0))

    assert play("stick-pull", 0, solve) == "hook"


@pytest.mark.parametrize(("height", "stage"), [(0.005, "insert"), (0.11, "enter")])
def test_a_peg_held_in_the_hole_or_over_the_block_is_not_inserted(height, stage):
    def solve(arm):
        arm.pick(arm.body("peg") + (0.075, 0, -0.008))
        arm.shift((0, 0, 0.12 + height))
        arm.steer("peg", arm.body("box") + tools.HOLE + (0.24, 0, height))
        arm.shift((-0.12, 0, 0))

    assert play("peg-insert-side", 0, solve) == stage


def test_a_plug_that_is_only_held_is_not_out():
    def solve(arm):
        descend(arm, arm.body("plug") + (0.04, 0, -0.02), height=0.22, effort=OPEN)
        arm.grip(CLOSED)

    assert play("peg-unplug-side", 0, solve) == "unplug"
