"""A task whose proof was stored in format 1."""

import mujoco
import numpy as np

from roboproctor import Column, MujocoWorld, Stage, Task

XML = """
<mujoco>
  <worldbody>
    <camera name="top" pos="0 0 2"/>
    <site name="goal" pos="{goal} 0 0"/>
    <body name="block"><joint name="x" type="slide" axis="1 0 0"/><geom size="0.05" mass="1"/></body>
  </worldbody>
  <actuator><position joint="x" kp="100" kv="20"/></actuator>
</mujoco>
"""


def scene(seed):
    model = mujoco.MjModel.from_xml_string(XML.format(goal=np.random.default_rng(seed).uniform(0.2, 0.9)))
    columns, cameras = [Column("x", "m", -1, 1, "Where the block should be.")], {"top": "Looking down."}
    data = mujoco.MjData(model)
    return MujocoWorld(model, data, robot="block", control_hz=10, columns=columns, cameras=cameras, notes="")


def there(world):
    return abs(world.joint("x") - world.site("goal")[0]) < 0.01


TASK = Task(
    id="stored/slide",
    robot="Block",
    embodiment="arm",
    instruction="Slide to the goal.",
    stages=[Stage("there", "The block is within 1 cm of the goal.", there, category="pose")],
    scene=scene,
    reference=lambda robot: robot.act([robot.state()["markers"]["goal"]["pos"][:1]] * 20),
    horizon=5,
)
