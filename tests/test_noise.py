"""A setting with `+noise`."""

import dataclasses

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from local import LocalRobot
from roboproctor import Column, MujocoWorld
from roboproctor.client.robot import pack
from roboproctor.exam.session import noise
from roboproctor.sim.mujoco.chains import MujocoChain
from roboproctor.sim.world import CameraImage
from support import PUCK, sit

XML = """
<mujoco><worldbody>
  <camera name="still" pos="0 0 2"/><camera name="turning" pos="0 0 2" mode="targetbody" target="arm"/>
  <body name="arm">
    <joint name="lift" type="slide"/><geom size="0.1"/><site name="tip"/>
    <body><camera name="wrist" pos="0 0 1"/></body>
  </body>
  <body mocap="true"><camera name="carried"/></body>
</worldbody><actuator><position joint="lift" kp="500"/></actuator></mujoco>
"""


def lift(seed):
    """The same scene for every seed."""
    model = mujoco.MjModel.from_xml_string(XML)
    world = MujocoWorld(
        model,
        mujoco.MjData(model),
        robot="arm",
        control_hz=50,
        columns=[Column("lift", "m", -1, 1, "Up.")],
        cameras=dict.fromkeys(("still", "turning", "wrist", "carried"), "The arm."),
        notes="",
    )
    world.chains = {"arm": MujocoChain(model, world.data, {"lift": "lift"}, "tip", "")}
    return world


LIFT = dataclasses.replace(
    PUCK, scene=lift, stages=[dataclasses.replace(PUCK.stages[0], check=lambda world: False, target=None)]
)


def errors(width, height, step=0):
    """The noise on a grey wall 1 m away, in standard deviations: (H, W, 4), of colour and then depth."""
    lens = np.array([[height, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])
    wall = CameraImage(
        np.full((height, width, 3), 128, np.uint8), np.ones((height, width), np.float32), lens, np.eye(4)
    )
    seen = noise.Noise(lift(0), "scene", step).view("still", wall)
    return np.dstack([(seen.rgb - 128.0) / noise.COLOUR_LEVELS, (seen.depth - 1) / noise.DEPTH_AT_ONE_METRE])


def readings(setting, seed=0):
    r, felt = LocalRobot(PUCK, seed, setting), []
    for _ in range(300):
        r.act([[0.01, 0]])
        felt.append(r.observe(cameras=[])["proprio"]["joint_pos"])
    return np.array(felt), r.timeline.digest()


def test_noise_has_the_stated_spread_is_seeded_and_leaves_the_world_alone():
    (clean, world), (noisy, same_world) = readings("standard"), readings("standard+noise")
    assert (noisy - clean).std() == pytest.approx(0.001, rel=0.1)
    assert world == same_world
    assert np.array_equal(noisy, readings("standard+noise")[0])
    assert not np.allclose(noisy - clean, readings("standard+noise", 1)[0] - readings("standard", 1)[0])


def test_pictures_are_noisy_and_a_second_look_does_not_average_it_out():
    noisy = LocalRobot(PUCK, setting="standard+noise")
    clean, once, twice = (r.observe(depth=True, size=96) for r in (LocalRobot(PUCK), noisy, noisy))
    assert np.array_equal(once["images"]["top"], twice["images"]["top"])
    assert np.array_equal(once["images"]["top"], noisy.observe(size=96)["images"]["top"])
    assert (once["images"]["top"] - clean["images"]["top"].astype(float)).std() == pytest.approx(4, rel=0.2)
    error = (once["depth"]["top"] - clean["depth"]["top"]) / clean["depth"]["top"] ** 2
    assert error.std() == pytest.approx(0.002, rel=0.1)
    for margin in (1, 2, 7):
        wider = noisy.observe(depth=True, size=[96 + 2 * margin, 96])["depth"]["top"][:, margin:-margin]
        assert wider[20:-20, 20:-20] == pytest.approx(once["depth"]["top"][20:-20, 20:-20], abs=1e-5)


@settings(max_examples=15)
@given(st.integers(16, 80), st.integers(16, 80), st.integers(0, 60), st.sampled_from([1, 3, 5]))
def test_a_ray_has_the_same_noise_in_a_picture_of_any_size_or_shape(width, height, margin, scale):
    other = errors(scale * (width + 2 * margin), scale * height)
    same_rays = other[scale // 2 :: scale, scale // 2 :: scale][:, margin : margin + width]
    assert same_rays[..., 3] == pytest.approx(errors(width, height)[..., 3], abs=1e-3)
    assert same_rays[..., :3] == pytest.approx(errors(width, height)[..., :3], abs=0.26)  # One level.


@pytest.mark.parametrize("size", [(16, 16), (100, 37), (1024, 16), (16, 1024)])
def test_every_size_has_the_stated_spread(size):
    assert np.std([errors(*size, step) for step in range(3)]) == pytest.approx(1, rel=0.12)


def test_the_noise_is_gaussian_and_its_channels_are_independent():
    found = np.vstack([errors(96, 96, step).reshape(-1, 4) for step in range(8)])
    assert np.corrcoef(found.T) == pytest.approx(np.eye(4), abs=0.05)
    assert np.quantile(found[:, 3], [0.023, 0.159, 0.5, 0.841, 0.977]) == pytest.approx(range(-2, 3), abs=0.1)


def test_binning_the_largest_picture_leaves_most_of_the_noise():
    """Were each pixel's noise its own, a sixteenth would be left."""
    assert errors(1024, 1024).reshape(64, 16, 64, 16, 4).mean(axis=(1, 3)).std() > 0.65


def test_the_noise_is_new_at_each_step_and_does_not_repeat_across_a_wide_picture():
    one, other = (errors(1024, 32, step)[..., 3] for step in (0, 1))
    assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.05
    assert max(abs((one * np.roll(one, shift, axis=1)).mean()) for shift in range(8, 512)) < 0.1


def test_going_back_to_a_step_brings_back_its_noise_whatever_was_played():
    noisy, clean = LocalRobot(PUCK, setting="privileged+noise"), LocalRobot(PUCK)

    def error(row):
        for r in (noisy, clean):
            r.reset()
            r.act([row] * 3)
        return np.subtract(*(r.observe(cameras=[])["proprio"]["joint_pos"] for r in (noisy, clean)))

    assert error([0, 0]) == pytest.approx(error([1e-9, 0.2]), abs=1e-12)
    handle, before = noisy.save(), pack(noisy.observe(depth=True, size=16))
    noisy.act([[0, 0]])
    noisy.load(handle)
    assert pack(noisy.observe(depth=True, size=16)) == before


def test_noise_tells_nothing_of_the_seed_that_the_scene_does_not():
    one, other = (LocalRobot(LIFT, seed, "standard+noise").observe(["wrist"], size=16) for seed in (0, 4321))
    assert pack(one) == pack(other)


def test_kinematics_does_not_give_the_exact_joints_of_the_start():
    r = LocalRobot(LIFT, setting="standard+noise")
    felt = r.observe(cameras=[])["proprio"]["joint_pos"]
    assert r.kinematics()["joints"] == felt != 0
    assert r.kinematics([0.25])["position"][2] == pytest.approx(0.25, abs=1e-12)


def test_the_pose_of_a_camera_that_moves_is_as_noisy_as_the_brief_says():
    world, view = (
        lift(0),
        CameraImage(np.zeros((16, 16, 3), np.uint8), None, np.diag([16.0, 16, 1]), np.eye(4)),
    )
    assert np.array_equal(noise.Noise(world, "", 0).view("still", view).world_from_camera, np.eye(4))
    poses = np.array(
        [noise.Noise(world, "", step).view("wrist", view).world_from_camera for step in range(60)]
    )
    assert poses[:, :3, 3].std() == pytest.approx(0.001, rel=0.15)
    assert poses[:, (2, 0, 1), (1, 2, 0)].std() == pytest.approx(0.003, rel=0.15)
    assert poses[0, :3, :3] @ poses[0, :3, :3].T == pytest.approx(np.eye(3))
    assert "(`turning`, `wrist`, `carried`) has 0.001 m along each axis, and 0.003 rad" in noise.notes(world)


def test_the_brief_names_the_senses_that_are_exact():
    world = lift(0)
    world.senses = {**world.senses, "battery": "In volts."}
    assert "There is none on `battery`." in noise.notes(world)


def test_the_brief_and_the_record_name_it(tmp_path):
    record, folder = sit(tmp_path, "", settings="standard+noise")
    assert record.setting == "standard+noise"
    assert "`joint_pos` 0.001" in (folder / "TASK.md").read_text()
