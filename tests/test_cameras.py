"""Calibration and depth, against MuJoCo's ray caster and against points of known position."""

from operator import attrgetter

import mujoco
import numpy as np
import pytest

from local import LocalRobot
from roboproctor.client import robot
from roboproctor.sim.mujoco import cameras as mujoco_cameras
from roboproctor.sim.mujoco.cameras import Cameras, read_pose
from support import METAWORLD


@pytest.fixture(scope="module")
def r():
    r = LocalRobot(METAWORLD["pick-place"], seed=3)
    r.act([[0.1, 0.4, 0.1, -1]] * 30 + [[0, 0, 0, -1]] * 20)  # So that the wrist camera has moved.
    return r


def project(calibration, point):
    local = (np.linalg.inv(calibration["world_from_camera"]) @ [*point, 1])[:3]
    u, v, _ = calibration["K"] @ local / local[2]
    return u, v, local[2]


@pytest.mark.parametrize("size", [480, [320, 200]])
@pytest.mark.parametrize("camera", ["right", "left", "front", "wrist"])
def test_a_known_point_lands_on_its_pixel_and_depth(r, camera, size):
    goal = r.state()["markers"]["target"]["pos"]
    seen = r.observe([camera], depth=True, size=size)
    u, v, distance = project(seen["calibration"][camera], goal)
    red, green, blue = seen["images"][camera][round(v), round(u)].astype(int)
    assert green > 2 * max(red, blue)
    assert seen["depth"][camera][round(v), round(u)] == pytest.approx(distance, abs=0.006)
    assert robot.points(seen, camera)[round(v), round(u)] == pytest.approx(goal, abs=0.006)


@pytest.mark.parametrize("camera", ["right", "left", "front"])
def test_pictures_are_upright(r, camera):
    calibration = r.observe([camera])["calibration"][camera]
    assert project(calibration, (0, 0.7, 0.2))[1] < project(calibration, (0, 0.7, 0))[1]


def test_defaults_and_no_cameras(r):
    seen = r.observe()
    assert list(seen["images"]) == r.spec()["cameras"]
    assert all(image.shape == (480, 480, 3) and image.dtype == np.uint8 for image in seen["images"].values())
    assert seen["depth"] == r.observe(cameras=[])["images"] == {}


@pytest.mark.parametrize(
    "lens",
    ['fovy="50"', 'sensorsize="0.02 0.015" resolution="160 120" focal="0.02 0.025" principal="0.002 0.001"'],
)
def test_depth_agrees_with_ray_casting_to_a_fraction_of_a_pixel(lens):
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom type="box" size="9 9 0.1"/>'
        f'<camera name="eye" pos="0.2 -1 1" euler="40 10 5" {lens}/></worldbody></mujoco>'
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    view = Cameras(model).render(read_pose(data), "eye", 160, 120, True)
    for u, v in [(0, 0), (159, 0), (80, 60), (0, 119), (159, 119)]:
        ray = view.world_from_camera[:3, :3] @ np.linalg.inv(view.K) @ [u, v, 1]
        along = mujoco.mj_ray(model, data, data.cam_xpos[0], ray, None, 1, -1, np.zeros(1, np.int32))
        assert view.depth[v, u] == pytest.approx(along, rel=2e-4)  # Half a pixel is 3e-3 or more.


@pytest.mark.parametrize("during", ["for_drawing", "mujoco.MjrRect"])
def test_cameras_that_are_collected_at_a_bad_moment_do_not_disturb_others(monkeypatch, during):
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><worldbody><geom size="1" rgba="1 0 0 1"/>'
        '<camera name="eye" pos="0 0 4"/></worldbody></mujoco>'
    )

    def picture(cameras):
        return cameras.render(np.empty(0), "eye", 32, 32, False).rgb

    old = [Cameras(model)]
    expected = picture(old[0])
    real = attrgetter(during)(mujoco_cameras)
    monkeypatch.setattr(f"{mujoco_cameras.__name__}.{during}", lambda *given: old.clear() or real(*given))
    assert (picture(Cameras(model)) == expected).all() and expected[16, 16, 0] > 100
