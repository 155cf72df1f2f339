"""A contact with a flex has geom -1, and must count for the flex and for no geom."""

import mujoco
import numpy as np
import pytest

from roboproctor import Column, MujocoWorld, Stage, Task
from roboproctor.exam.worker.rollouts import RolloutRunner

SCENE = """
<mujoco><option timestep="0.002" solver="CG"/><worldbody>
  <body name="table"><geom type="box" size=".5 .5 .05" pos="0 0 -.05"/></body>
  <body name="robot" pos="0 0 .1"><joint name="down" type="slide" axis="0 0 -1" damping="20"/>
    <geom size=".03"/></body>
  <body name="{holder}">
    <flexcomp name="cloth" type="grid" dim="2"
        count="4 4 1" spacing=".04 .04 .04" pos="0 0 .012" radius=".01">
      <edge equality="true"/></flexcomp></body>
  <body name="last" pos="2 2 1"><geom size=".03"/></body>
</worldbody><actuator><position joint="down" kp="200"/></actuator></mujoco>
"""


def world_after(press, holder="holder"):
    model = mujoco.MjModel.from_xml_string(SCENE.format(holder=holder))
    columns = [Column("down", "m", 0, 1, "")]
    world = MujocoWorld(
        model, mujoco.MjData(model), robot="robot", control_hz=20, columns=columns, cameras={}, notes=""
    )
    for _ in range(10):
        world.step([press])
    return world


@pytest.mark.parametrize(("holder", "name"), [("holder", "cloth"), ("holder", "holder"), ("cloth", "cloth")])
def test_a_cloth_is_touched_by_its_own_name_or_its_bodys(holder, name):
    above, pressing = world_after(0.0, holder), world_after(0.06, holder)
    assert above.in_contact(name, "table") and not above.touches(name)
    assert pressing.touches(name)


def test_the_scenes_last_geom_is_not_blamed():
    world = world_after(0.06)
    assert (world.data.contact.geom < 0).any()
    assert not world.touches("last") and not world.in_contact("table", "last")
    pairs = {frozenset(map(world.part_name, pair)) for pair in world.contact_pairs()}
    assert pairs == {frozenset({"robot", "cloth"}), frozenset({"table", "cloth"})}


def test_the_probe_plays_a_task_whose_target_is_a_cloth():
    stage = Stage("press", "It touches.", lambda w: w.touches("cloth"), category="material", target="cloth")
    about = {"id": "test/press", "robot": "ball", "embodiment": "arm", "instruction": "Press the cloth."}
    runner = RolloutRunner(Task(**about, stages=[stage], scene=lambda seed: world_after(0.0)), 0)
    assert runner.play([np.array([0.06])] * 10).failed_stage is None


def test_a_misspelt_name_is_still_an_error():
    with pytest.raises(KeyError, match="clot"):
        world_after(0.0).touches("clot")
