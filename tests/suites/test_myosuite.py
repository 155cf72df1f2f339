"""A pose must last, no goal is met blindly, and falling is neither standing nor walking."""

import math
from functools import partial

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim import progress
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.suites.myosuite import handling


def judge(task, world, steps=1, standings=None):
    """The standings after the world has stayed as it is for some steps."""
    standings = standings or (progress.StageProgress(),) * len(task.stages)
    for step in range(steps):
        standings = progress.advance(task.stages, standings, world, step)
    return standings


def met(task, standings):
    return [stage.name for stage, one in zip(task.stages, standings, strict=True) if one.step is not None]


def pose(world, **joints):
    for joint, angle in joints.items():
        world.data.joint(joint).qpos = angle
    world.load(world.save())


def test_resuming_from_the_last_steps_positions_changes_no_bit(suite):
    for task in suite.tasks.values():
        quick, plain = task.scene(0), task.scene(0)
        plain.integrate = partial(MujocoWorld.integrate, plain)
        for step, row in enumerate(np.random.default_rng(0).uniform(0, 1, (20, len(quick.columns)))):
            for world in (quick, plain):
                world.data.qvel[0] += 0.1 * (step == 10)  # A push, which the last step knows nothing of.
                world.step(row)
        assert quick.save().tobytes() == plain.save().tobytes(), task.id


def test_a_pose_that_is_let_slack_fails(suite):
    r = LocalRobot.solved(suite.tasks["myosuite/elbow-reach"])
    r.act([np.zeros_like(r.spec()["action"]["hold"])])
    assert r.failed_stage() == "hold"


def test_swinging_past_the_balls_is_not_holding(suite):
    task = suite.tasks["myosuite/elbow-reach"]
    world, standings, nearest = task.scene(0), None, np.full(2, np.inf)
    for angle in [*np.linspace(0, 2.2, 100), *np.linspace(2.2, 0, 100)]:
        pose(world, r_elbow_flex=angle)
        nearest = np.minimum(nearest, np.linalg.norm(world.tips() - world.data.mocap_pos, axis=1))
        standings = judge(task, world, 1, standings)
    assert nearest.max() < 0.01
    assert met(task, standings) == []


def test_a_fist_is_not_enough_with_the_wrist_elsewhere(suite):
    task = suite.tasks["myosuite/hand-fist"]
    world = task.scene(0)
    pose(world, **{f"{joint}{finger}_flexion_r": 1.3 for joint in ("mcp", "pm") for finger in range(2, 6)})
    assert met(task, judge(task, world, 60)) == []
    world.data.mocap_pos = world.tips()[-2:]
    assert met(task, judge(task, world, 50)) == ["near"]
    assert met(task, judge(task, world, 51)) == ["near", "hold"]


@pytest.mark.parametrize(("name", "within"), [("hand-fist", 0.008), ("elbow-reach", 0.01)])
def test_the_goals_of_two_scenes_are_seldom_alike(suite, name, within):
    balls = np.array(
        [suite.tasks[f"myosuite/{name}"].scene(seed).data.mocap_pos.copy() for seed in range(40)]
    )
    apart = np.linalg.norm(balls[:, None] - balls, axis=-1).max(axis=-1)[np.triu_indices(len(balls), 1)]
    assert np.mean(apart <= within) < 0.04


def test_a_constant_row_that_turns_the_key_does_not_pass(suite):
    r = LocalRobot(suite.tasks["myosuite/hand-key"], 100)
    row = np.ones(39)
    row[[5, 16, 19, 24, 25, 28, 30, 31, 32, 37]] = 0
    r.act([row] * 150)
    assert r.timeline.world.joint("keyjoint") > 2
    assert r.failed_stage() in ("pause", "turn")


def test_the_key_must_stop_at_the_red_ball_and_then_at_the_green(suite):
    task = suite.tasks["myosuite/hand-key"]
    world = task.scene(0)
    start = world.joint("keyjoint")
    angles = {ball: start + handling.angle_to_ball(ball, world) for ball in (handling.RED, handling.GREEN)}
    standings, seen = None, []
    for ball in (handling.GREEN, handling.RED, handling.GREEN):
        pose(world, keyjoint=angles[ball])
        assert math.dist(world.site("needle"), world.data.mocap_pos[ball]) < 1e-6
        standings = judge(task, world, 51, standings)
        seen.append(met(task, standings))
    assert seen == [[], ["start", "pause"], ["start", "pause", "turn"]]


@pytest.mark.parametrize(("name", "balls"), [("elbow-reach", 1), ("hand-fist", 0), ("hand-key", 0)])
def test_the_scenes_of_version_1_can_still_be_played(suite, name, balls):
    timeline = Timeline(suite.tasks[f"myosuite/{name}"].with_scenes_of(1), 0, exam_version=1)
    timeline.advance(timeline.world.hold())
    assert len(timeline.world.data.mocap_pos) == balls and timeline.readings()[0]


def test_standing_must_be_unbroken(suite):
    task = suite.tasks["myosuite/legs-stand"]
    world = task.scene(0)
    upright, standings = world.save(), judge(task, world, 150)
    world.data.qpos[2] -= 0.5
    pose(world)
    standings = judge(task, world, 1, standings)
    world.load(upright)
    assert met(task, judge(task, world, 150, standings)) == ["catch"]
    assert met(task, judge(task, world, 251, standings)) == ["catch", "stand"]


def test_a_jump_is_not_a_walk_and_strides_are(suite):
    task = suite.tasks["myosuite/legs-walk"]
    world = task.scene(0)
    for _ in range(3):  # The feet come down.
        world.step(world.hold())
    world.data.qpos[1:3] -= (2.1, 0.04)
    pose(world)
    standings = judge(task, world)
    assert met(task, standings) == ["step"]
    for left, right in ((0.4, 0.0), (0.0, 0.4)):
        pose(world, hip_flexion_l=left, hip_flexion_r=right)
        standings = judge(task, world, 1, standings)
    assert progress.all_met(standings)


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
