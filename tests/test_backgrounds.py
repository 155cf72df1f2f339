"""Keeping a fixed camera's background, and drawing floors last, change no pixel and no depth."""

import mujoco
import numpy as np
import pytest

from roboproctor.sim.mujoco import framebuffers
from roboproctor.sim.mujoco.cameras import Cameras, read_pose

SCENE = """
<mujoco>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.2 0.4 0.9" rgb2="1 1 1" width="16" height="16"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0 0.5 0" rgb2="1 1 0" width="16" height="16"/>
    <material name="tiles" texture="tiles" reflectance="0.3"/>
    <material name="shiny" reflectance="0.5" rgba="1 0.5 0 1"/>
  </asset>
  <worldbody>
    {first}
    <light pos="0 0 3" dir="0.2 0.1 -1"/>
    <camera name="fixed" pos="0 -2 0.8" euler="75 0 0"/>
    <camera name="other" pos="2 0 0.8" euler="0 75 0"/>
    <body name="scenery">
      <geom name="floor" type="plane" size="0 0 1" material="tiles"/>
      <geom name="pillar" type="box" size="0.1 0.1 0.4" pos="0 -0.3 0.4" rgba="0.5 0.5 1 1"/>
      <geom name="glass" type="box" size="0.3 0.01 0.3" pos="0.3 -0.7 0.3" rgba="1 0 1 0.4"/>
      <geom name="screen" type="plane" size="0.2 0.2 1" pos="-0.4 -0.6 0.4" euler="-90 0 0"/>
      <site name="goal" size="0.06" pos="-0.6 0 0.5" rgba="0 1 0 1"/>
    </body>
    <body pos="0 0 0.4">
      <freejoint/>
      <geom type="box" size="0.25 0.2 0.1" material="shiny"/>
      <site name="hook" size="0.15" pos="0 0 0.2" rgba="1 0 0 0.5"/>
      <camera name="carried" pos="0 -1 0.5" euler="70 0 0"/>
      {carried}
    </body>
    <body mocap="true" pos="0.5 0 0.2"><body><geom size="0.1" rgba="0 0 0 1"/></body></body>
  </worldbody>
  <tendon><spatial width="0.02"><site site="goal"/><site site="hook"/></spatial></tendon>
</mujoco>
"""
CLOTH = '<flexcomp name="cloth" type="grid" count="3 3 1" spacing="0.2 0.2 0.2" pos="0 0 0.9" dim="2"/>'


class PlainCameras(Cameras):
    def _save_shading(self, viewport):
        pass


class Pair:
    """Our cameras and plain ones, on one model."""

    def __init__(self, first="", carried=""):
        self.model = mujoco.MjModel.from_xml_string(SCENE.format(first=first, carried=carried))
        self.start = read_pose(mujoco.MjData(self.model))
        self.quick, self.plain = Cameras(self.model), PlainCameras(self.model)

    def picture(self, pose=None, camera="fixed", size=(96, 72)):
        pose = self.start if pose is None else pose
        quick, plain = (one.render(pose, camera, *size, True) for one in (self.quick, self.plain))
        assert np.array_equal(quick.rgb, plain.rgb) and np.array_equal(quick.depth, plain.depth)
        return quick.rgb


@pytest.fixture
def saves(monkeypatch):
    """The sizes of the backgrounds that have been drawn."""
    sizes, save = [], framebuffers.SavedFrame.save
    monkeypatch.setattr(
        framebuffers.SavedFrame, "save", lambda frame, view: sizes.append(view.width) or save(frame, view)
    )
    return sizes


@pytest.mark.parametrize("parts", [{}, {"first": CLOTH}, {"carried": '<light pos="0 0 1"/>'}])
def test_any_run_of_poses_cameras_and_sizes_gives_the_plain_pictures(parts):
    pair, random = Pair(**parts), np.random.default_rng(0)
    for _ in range(25):
        pose = pair.start + random.normal(0, 0.2, len(pair.start))
        pair.picture(
            pose, random.choice(["fixed", "other", "carried"]), [(96, 72), (50, 80)][random.integers(2)]
        )


def test_a_picture_does_not_depend_on_the_camera_before_it():
    pair = Pair()
    pair.picture()
    assert np.array_equal(pair.picture(camera="other"), pair.picture(camera="other"))


def test_a_background_is_drawn_once_for_each_fixed_camera(saves):
    pair = Pair()
    for shift in (0, 0.1, 0.2):
        for camera in ("fixed", "other", "carried"):
            pair.picture(pair.start + shift, camera)
    assert len(saves) == 2 * framebuffers.is_software_renderer()
    assert pair.quick._backgrounds._usable == framebuffers.is_software_renderer()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.geom("pillar").rgba[:3],
        lambda model: model.geom("pillar").size,
        lambda model: model.geom("glass").rgba[3:],
        lambda model: model.site("goal").size,
        lambda model: model.body("scenery").pos,
        lambda model: model.material("tiles").rgba[:3],
        lambda model: model.camera("fixed").pos,
        lambda model: model.light_diffuse,
        lambda model: model.vis.headlight.ambient,
    ],
)
def test_a_change_to_the_model_shows_in_the_next_picture(change):
    pair = Pair()
    before = pair.picture()
    change(pair.model)[:] += 0.6
    assert not np.array_equal(pair.picture(), before)


def test_a_new_texture_shows_in_the_next_picture():
    pair = Pair()
    before, tiles = pair.picture(), pair.model.texture("tiles")
    tiles.data[:] = 40
    for cameras in (pair.quick, pair.plain):
        cameras._gl.make_current()
        mujoco.mjr_uploadTexture(pair.model, cameras._context, tiles.id)
        cameras.textures_changed()
    assert not np.array_equal(pair.picture(), before)


def test_where_a_background_cannot_be_restored_everything_is_drawn(monkeypatch, saves):
    monkeypatch.setattr(framebuffers.SavedFrame, "restore_through", lambda frame, slot: None)
    pair = Pair()
    pair.picture()
    pair.picture(camera="other")
    assert len(saves) <= 1
