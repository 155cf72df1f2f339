"""The frontier suite's robots and sensors are as their briefs say, and its planner's rollouts are exact."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor import ProgressMeasure
from roboproctor.client.robot import points
from roboproctor.exam.session import sensors
from roboproctor.sim import rotations
from roboproctor.sim.conditions import event
from roboproctor.suites.frontier import robots
from roboproctor.suites.frontier.controllers.planner import Search


def at_a_table(scene):
    scene.workbench()
    scene.fixed_cameras((0.5, 0, 0.1))
    scene.gripper()
    scene.clutter(6, (0.6, -0.5, 0), (0.9, 0.5, 0), (0.02, 0.04))


def bare(scene):
    pass


SCENES = {
    "arm": (robots.UR5E, at_a_table),
    "two arms": (robots.DUAL_UR5E, lambda scene: scene.fixed_cameras((0.5, 0, 0.1))),
    "mobile": (robots.MOBILE_UR5E, lambda scene: scene.gripper((0.5, 0, 0.8), at=(0, 0, 0.45))),
    "hand": (robots.SHADOW_HAND, bare),
    "quadruped": (robots.GO1, bare),
    "humanoid": (robots.G1, bare),
}
every_robot = pytest.mark.parametrize("name", SCENES)


def sit(name, seed=0, setting="standard"):
    robot, build_scene = SCENES[name]
    never = event("never", "body", "It never is.", lambda world: False)
    task = robot.task(
        "lab/bare-1", "Wait.", build_scene, None, [never], progress=ProgressMeasure("x", 1), horizon=60
    )
    r = LocalRobot(task, seed, setting)
    return r, r.timeline.world


def exact_view(r, camera, size):
    """Render on the session's own thread, to which the GL context belongs."""
    world = r.timeline.world
    return r.session._renderer.submit(world.render, world.pictured_pose(), camera, size, size, True).result()


def wiggles(world, *shape):
    low, high = np.array([(column.low, column.high) for column in world.columns]).T
    return np.clip(world.hold() + np.random.default_rng(0).normal(0, 0.1, (*shape, len(low))), low, high)


@every_robot
def test_rollouts_and_the_practice_copy_match_stepping_to_the_bit(name, tmp_path, monkeypatch):
    _, world = sit(name)
    monkeypatch.setenv("ROBOT_PRACTICE", str(tmp_path))
    exec(world.export(tmp_path).split("```")[1].removeprefix("python"), practice := {})
    plans, start = wiggles(world, 3, 12), world.save()
    rollouts = world.rollouts(plans)
    assert np.array_equal(world.save(), start) and not rollouts.diverged.any()
    for row in plans[1]:
        world.step(row)
        practice["step"](row)
    assert np.array_equal(rollouts.qpos[1, -1], world.data.qpos)
    assert np.array_equal(practice["data"].qpos, world.data.qpos)


def test_a_search_finds_a_target_and_stops_when_it_is_near_enough():
    _, world = sit("arm")
    hold, calls = world.hold(), []

    def cost(rollouts):
        calls.append(1)
        return np.abs(rollouts.qpos[:, -1, 0] - hold[0] - 0.2)

    def rows_of(turns):
        return np.repeat((hold + turns * np.eye(7)[0])[:, None], 25, axis=1)

    search = Search(samples=8, rounds=20, elite=3, enough=0.002)
    turn, least = search.best(world, rows_of, cost, [0.0], 0.2, np.random.default_rng(0))
    assert least <= 0.002 and turn[0] == pytest.approx(0.2, abs=0.005) and len(calls) < 20


@pytest.mark.parametrize("name, column", [("arm", 0), ("arm", 5), ("mobile", 0), ("mobile", 2), ("hand", 3)])
def test_a_joint_keeps_to_its_top_speed_when_given_a_far_target(name, column):
    r, world = sit(name)
    row, speeds = world.hold(), []
    row[column] += 1.5
    for _ in range(40):
        r.act([row])
        speeds.append(world.proprio()["joint_vel"][column])
    assert 0.85 < max(speeds) / (world.drivetrain.stride[column] * 50) < 1.12


def test_a_row_takes_effect_after_its_delay_and_a_reversal_loses_the_backlash():
    r, world = sit("hand")
    row, lost = world.hold(), world.drivetrain.backlash[3]
    controls = []
    world.after_substep = [*world.after_substep, lambda world: controls.append(world.data.ctrl[3])]
    row[3] = 0.05
    r.act([row])
    assert np.flatnonzero(controls)[0] + 1 == world.drivetrain.delay
    row[3] -= 0.9 * lost
    r.act([row])
    assert controls[-1] == controls[4] == pytest.approx(0.05 - lost / 2)


@every_robot
def test_the_robot_varies_with_the_seed_within_the_ranges_of_one_brief(name):
    (_, one), (_, other) = sit(name, 0), sit(name, 1)
    assert one.notes == other.notes
    links = [body for body in sorted(one._robot) if one.model.body_mass[body] > 0]
    ratios = one.model.body_mass[links] / other.model.body_mass[links]
    assert ratios.std() > 0.02 and ratios.min() >= 0.9 / 1.1 and ratios.max() <= 1.1 / 0.9
    assert not np.array_equal(one.drivetrain.backlash, other.drivetrain.backlash)
    assert not np.array_equal(one.model.tex_data, other.model.tex_data)


def test_a_picture_shows_the_world_as_it_was_two_to_four_steps_ago():
    ages = set()
    for seed in range(8):
        r, world = sit("arm", seed)
        poses = []
        for row in wiggles(world, 6):
            r.act([row])
            poses.insert(0, world.pose())
        ages |= {age for age, pose in enumerate(poses) if np.array_equal(pose, world.pictured_pose())}
    assert ages == {2, 3, 4}
    shown = exact_view(r, "front", 64).rgb
    assert np.array_equal(r.observe(["front"], size=64)["images"]["front"], shown)


def test_depth_has_holes_a_bias_and_errors_that_looking_again_does_not_remove():
    r, world = sit("arm")
    exact = exact_view(r, "top", 240).depth
    frames = []
    for _ in range(12):
        frames.append(r.observe(["top"], depth=True, size=240))
        r.act([world.hold()])
    depths = np.array([seen["depth"]["top"] for seen in frames])
    assert depths.dtype == np.float32 and 0.01 < (depths[0] == 0).mean() < 0.08
    assert np.array_equal(np.isnan(points(frames[0], "top")[..., 0]), depths[0] == 0)
    whole = (depths > 0).all(axis=0)
    mean, exact = depths.mean(axis=0)[whole], exact[whole]
    scale = np.median(mean / exact)
    assert abs(scale - 1) < sensors.DEPTH_SCALE + 0.001
    stated = sensors.DEPTH_ERROR[0] + sensors.DEPTH_ERROR[1] * exact**2
    assert 0.6 < ((mean - scale * exact) / stated).std() < 1.2
    assert 0.8 < ((depths[0] - depths[1])[whole] / stated).std() / 2**0.5 < 1.2


def test_a_near_edge_hides_the_stated_width_from_the_second_lens():
    depth = np.full((1, 100), 1.0, np.float32)
    depth[:, 60:80] = 0.5
    hidden = np.flatnonzero(~sensors._seen_by_second_lens(depth, 350.0)[0])
    assert hidden.tolist() == list(range(50, 60))  # 350 * 0.03 * (1 / 0.5 - 1 / 1) is 10.5 pixels.


@pytest.mark.parametrize("setting", ["standard", "standard+noise", "privileged"])
@pytest.mark.parametrize("name, camera, body", [("arm", "wrist", "tip"), ("quadruped", "head", "trunk")])
def test_a_carried_camera_has_a_pose_on_the_body_and_none_in_the_world(name, camera, body, setting):
    r, world = sit(name, setting=setting)
    seen = r.observe([camera], depth=True, size=120)
    assert seen["calibration"][camera].keys() == {"K", "body", "body_from_camera"}
    assert seen["calibration"][camera]["body"] == body
    frame = world.data.site("arm_tip") if body == "tip" else world.data.body(body)
    heights = (points(seen, camera) @ frame.xmat.reshape(3, 3).T + frame.xpos)[..., 2]
    ground = heights[:30] if body == "tip" else heights[-30:]
    assert abs(np.nanmedian(ground)) < 0.015


def test_a_legged_robots_chase_camera_is_for_videos_alone():
    r, world = sit("quadruped")
    assert (r.spec()["cameras"], world.video_cameras) == (["head"], ("chase",))


@every_robot
def test_every_sense_has_the_noise_that_the_brief_gives_and_a_reading_repeats_within_a_step(name):
    r, world = sit(name)
    exact, reader = world.proprio(), sensors.Sensors(world, "scene", False)
    readings = [reader.proprio(step) for step in range(100)]
    assert world.sensor_model.senses.keys() == exact.keys()
    for sense, (noise, bias) in world.sensor_model.senses.items():
        assert f"`{sense}` {noise:g} and {bias:g}" in sensors.notes(world)
        if sense == "orientation":
            errors = np.array([rotations.rotvec_between(exact[sense], one[sense])[:2] for one in readings])
        else:
            errors = np.array([one[sense] - exact[sense] for one in readings])
        assert errors.std(axis=0).mean() == pytest.approx(noise, rel=0.2), sense
        assert np.abs(errors.mean(axis=0)).max() < 4 * bias + 0.5 * noise, sense
    assert np.array_equal(*(r.observe([])["proprio"]["joint_pos"] for _ in range(2)))


def test_the_wrist_feels_the_grippers_weight_and_the_feet_the_robots():
    _, arm = sit("arm")
    weight = 9.81 * arm.model.body("arm_right_hand").subtreemass[0]
    assert arm.proprio()["force"] == pytest.approx((0, 0, weight), abs=0.05)
    _, dog = sit("quadruped")
    assert dog.proprio()["foot_force"].sum() == pytest.approx(
        9.81 * dog.model.body("trunk").subtreemass[0], rel=0.02
    )


def test_each_pair_of_seeds_has_one_hazard_in_no_fixed_order():
    pairs = np.reshape([robots.has_hazard("frontier/x-1", seed) for seed in range(200)], (-1, 2))
    assert (pairs.sum(axis=1) == 1).all() and 30 < pairs[:, 0].sum() < 70
