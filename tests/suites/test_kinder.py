"""Near misses that upstream would count as successes."""

import numpy as np

from local import LocalRobot
from roboproctor.sim.handling import Handler
from roboproctor.suites.kinder import define


def test_a_cube_that_is_held_in_its_box_is_not_placed(suite):
    r = LocalRobot(suite.tasks["kinder/pick-place"])
    arm = Handler(r, height=0.25)
    define.fetch(arm, "cube1")
    goal = arm.marker("cube1_goal")
    define.face(arm, goal)
    arm.shift(goal - arm.body("cube1")[0])
    assert r.timeline.world.in_goal("cube1")
    assert r.failed_stage() == "place"


def test_a_toss_fails_once_the_barrier_is_pushed_away(suite):
    r = LocalRobot.solved(suite.tasks["kinder/toss"])
    arm = Handler(r, height=0.7)
    arm.drive(0.5, 0, 0)
    arm.drive(1.15, 0, 0)
    assert define.in_bin("cube_0", "bin_0", 0.3, 0.2, r.timeline.world)
    assert r.failed_stage() == "toss"


def test_chairs_start_at_rest(suite):
    world = suite.tasks["kinder/clear-way"].scene(0)
    for _ in range(40):
        world.step(world.hold())
    assert np.abs([world.moved(f"obstacle_chair_{number}") for number in (1, 2, 3)]).max() < 0.02
