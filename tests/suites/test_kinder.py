"""Near misses that upstream would count as successes."""

import math

import numpy as np
import pytest

from local import LocalRobot, blown_up_by_extreme_rows
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.mujoco.scenery import set_pose
from roboproctor.suites.kinder import common, reasoning


def set_down(r, poses, seconds=0.5):
    """Put bodies where a shortcut would leave them, and let them rest."""
    for body, pose in poses.items():
        set_pose(r.timeline.world.data, body, *pose)
    Handler(r, height=0.25).wait(seconds)


def unmet(check, r):
    return [reading.what for reading in check.read(r.timeline.world) if not reading]


def test_a_cube_that_is_held_in_its_box_is_not_placed(suite):
    r = LocalRobot(suite.tasks["kinder/pick-place"])
    arm = Handler(r, height=0.25)
    common.fetch_cube(arm, "cube1")
    goal = arm.marker("cube1_goal")
    common.drive_up_to(arm, goal)
    arm.shift(goal - arm.body("cube1")[0])
    assert r.timeline.world.in_goal("cube1")
    assert r.failed_stage() == "place"


def test_a_cube_that_is_dropped_and_then_shoved_into_its_box_is_not_carried(suite):
    r = LocalRobot(suite.tasks["kinder/pick-place"])
    arm = Handler(r, height=0.25)
    common.fetch_cube(arm, "cube1")
    arm.grip(1)
    set_down(r, {"cube1": [arm.marker("cube1_goal")]})
    assert r.timeline.task.stages[-1].check(r.timeline.world)
    assert r.failed_stage() == "carry"


def test_a_toss_fails_once_the_barrier_is_pushed_away(suite):
    r = LocalRobot.solved(suite.tasks["kinder/toss"])
    arm = Handler(r, height=0.7)
    arm.drive(0.5, 0, 0)
    arm.drive(1.15, 0, 0)
    assert reasoning.IN_THE_BIN(r.timeline.world)
    assert (r.failed_stage(), r.timeline.broken_rule) == ("toss", "barrier-moved")


def test_the_barrier_may_not_be_swung_about_its_middle(suite):
    r = LocalRobot(suite.tasks["kinder/toss"])
    middle = r.timeline.world.position("cuboid_barrier")
    set_down(r, {"cuboid_barrier": [middle, rotations.from_rotvec((0, 0, 0.05))]}, 0.1)
    assert r.timeline.broken_rule == "barrier-moved"


def test_the_base_may_not_drive_round_the_barriers_end(suite):
    r = LocalRobot(suite.tasks["kinder/toss"])
    arm = Handler(r, height=0.7)
    arm.drive(0, 5.7, 0, speed=1.5)
    assert r.timeline.broken_rule is None
    arm.drive(1.5, 5.7, 0, speed=1.5)
    assert r.timeline.broken_rule == "barrier-passed"


def test_a_bin_that_is_fetched_over_the_barrier_does_not_count(suite):
    r = LocalRobot(suite.tasks["kinder/toss"])
    set_down(r, {"bin_0": [(0.8, 1, 0)], "cube_0": [(0.8, 1, 0.05)]})
    assert unmet(reasoning.tossed, r) == ["the bin's distance beyond the barrier"]


@pytest.mark.parametrize(
    ("place", "roll", "cube_z"), [((0, 0.4, 0.5), math.pi, 0.41), ((0, 0.45, 0.45), math.pi / 2, 0.42)]
)
def test_a_cube_is_not_in_a_bin_that_is_turned_over_or_lies_on_its_side(suite, place, roll, cube_z):
    r = LocalRobot(suite.tasks["kinder/sort"])
    set_down(r, {"bin_red": [place, rotations.from_rotvec((roll, 0, 0))], "cube1": [(0, 0.4, cube_z)]})
    assert unmet(common.in_bin("cube1", "cube", "bin_red", 0.1, 0.1), r) == ["the bin's tilt"]
    assert r.failed_stage() == "sort-1"


@pytest.mark.parametrize(
    ("places", "seconds", "failed"),
    [((-0.08, 0.08, 0), 2, None), ((-0.08, 0.08, 0), 0.5, "balance"), ((0.08, 0.12, 0.16), 2, "balance")],
)
def test_the_loaded_beam_must_stay_level(suite, places, seconds, failed):
    r = LocalRobot(suite.tasks["kinder/balance"])
    beam = r.timeline.world.position(reasoning.BEAM)
    halves = {"small_block_1": 0.012, "small_block_2": 0.012, "large_block": 0.018}
    poses = {b: [beam + (0, y, 0.005 + halves[b])] for b, y in zip(halves, places, strict=True)}
    set_down(r, poses, seconds)
    assert r.failed_stage() == failed


def test_the_seed_moves_the_cupboard_but_not_in_version_1(suite):
    task = suite.tasks["kinder/shelve"]
    assert np.ptp([task.scene(seed).site("cube1_goal")[1] for seed in range(4)]) > 0.3
    assert task.with_scenes_of(1).scene(0).position("cupboard_1")[:2] == pytest.approx((1.5, 0))


def test_chairs_start_at_rest(suite):
    world = suite.tasks["kinder/clear-way"].scene(0)
    for _ in range(40):
        world.step(world.hold())
    assert np.abs([world.moved(f"obstacle_chair_{number}") for number in (1, 2, 3)]).max() < 0.02


def test_rows_that_jump_between_the_limits_do_not_blow_up_the_arm(suite):
    assert not blown_up_by_extreme_rows(suite.tasks["kinder/sort"], seed=1)
