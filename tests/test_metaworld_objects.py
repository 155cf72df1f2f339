"""Attempts at the placing and pushing tasks that stop short, or cheat, fail at the right stage."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.suites.metaworld import fitting, placing, pushing
from roboproctor.suites.metaworld.arm import SawyerMover, up
from roboproctor.suites.metaworld.fitting import RING_TO_HANDLE, WRENCH
from support import METAWORLD, play


def without_letting_go(solve):
    def attempt(arm):
        arm.release = lambda clearance=0: None
        solve(arm)

    return attempt


def aiming_off(solve, offset, body=None):
    """`solve`, with a wrong idea of where the goal is, or where `body` is."""

    def attempt(arm):
        goal, find = arm.goal, arm.body
        if body:
            arm.body = lambda name: find(name) + np.multiply(offset, name == body)
        else:
            arm.goal = lambda: goal() + offset
        solve(arm)

    return attempt


@pytest.mark.parametrize(
    ("name", "solve", "stage"),
    [
        ("pick-place", placing.pick_and_place, "place"),
        ("pick-out-of-hole", placing.pick_and_place, "place"),
        ("bin-picking", placing.change_bins, "place"),
        ("shelf-place", placing.shelve, "place"),
        ("box-close", fitting.close_box, "close"),
        ("assembly", fitting.assemble, "place"),
        ("disassemble", fitting.disassemble, "remove"),
        ("coffee-pull", placing.move_mug, "place"),
        ("push", pushing.drag, "arrive"),
    ],
)
def test_an_object_still_held_is_not_placed(name, solve, stage):
    assert play(name, 0, without_letting_go(solve)) == stage


@pytest.mark.parametrize(
    ("name", "solve", "stage"),
    [
        ("pick-place", aiming_off(placing.pick_and_place, (0.06, 0, 0)), "place"),
        ("hand-insert", aiming_off(placing.pick_and_place, (0.11, 0, 0.05)), "place"),
        ("box-close", aiming_off(fitting.close_box, (0.04, 0, 0), "boxbody"), "close"),
        ("assembly", aiming_off(fitting.assemble, (0.1, 0, 0), "peg"), "place"),
        ("basketball", aiming_off(fitting.dunk, (0.07, 0, 0), "hooplink"), "aim"),
        ("reach", aiming_off(pushing.reach, (0.06, 0, 0)), "reach"),
        ("sweep-into", aiming_off(pushing.drag, (0, -0.1, 0)), "sink"),
        ("soccer", aiming_off(pushing.shoot, (-0.16, 0, 0), "goal_whole"), "score"),
    ],
)
def test_a_near_miss_fails(name, solve, stage):
    assert play(name, 0, solve) == stage


def test_dragging_is_not_picking_up():
    assert play("pick-place", 0, aiming_off(pushing.drag, (0, -0.02, 0))) == "lift"


def test_carrying_is_not_pushing():
    assert play("push", 0, placing.pick_and_place) == "arrive"


def test_a_push_needs_no_grasp():
    def shove(arm):
        arm.grip(1)
        arm.align(arm.body("obj") + np.array([-0.06, 0, 0.1]))
        arm.shift((0, 0, -0.09))
        arm.shift((arm.goal()[0] - arm.body("obj")[0] + 0.025, 0, 0), speed=0.2)
        arm.shift((-0.05, 0, 0))

    assert play("sweep", 0, shove) is None


def test_loading_forgets_a_lift():
    r = LocalRobot(METAWORLD["push"])
    start = r.save()
    placing.pick_and_place(SawyerMover(r))
    r.load(start)
    pushing.drag(SawyerMover(r))
    assert r.failed_stage() is None


def test_passing_through_the_point_is_not_reaching_it():
    def visit(arm):
        pushing.reach(arm)
        arm.shift((0, -0.1, 0.1))

    assert play("reach", 0, visit) == "reach"


def test_a_ball_held_over_the_hoop_has_not_scored():
    def hover(arm):
        grip = arm.grip
        arm.grip = lambda effort, steps=40: grip(1, steps)
        fitting.dunk(arm)

    assert play("basketball", 0, hover) == "score"


def test_a_ring_dropped_back_on_the_peg_is_not_removed():
    def put_back(arm):
        ring = arm.body(WRENCH)
        arm.transfer(WRENCH, ring + RING_TO_HANDLE - up(0.012), ring, height=0.15)

    assert play("disassemble", 0, put_back) == "remove"
