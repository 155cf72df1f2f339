"""A task of your own, in one file. Try it with: roboproctor check examples/push_puck.py"""

import mujoco
import numpy as np

from roboproctor import Column, Measured, MujocoWorld, Stage, Task, under

XML = """
<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <visual><headlight ambient="0.5 0.5 0.5"/></visual>
  <worldbody>
    <geom type="plane" size="0.6 0.6 0.1" rgba="0.6 0.6 0.6 1" friction="0.5"/>
    <camera name="top" pos="0 0 1.2"/>
    <site name="goal" type="cylinder" size="0.05 0.001" pos="{goal_x} {y} 0" rgba="0 0.8 0.1 1"/>
    <body name="paddle" pos="0 0 0.025">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <geom type="box" size="0.01 0.05 0.02" mass="1" rgba="0.1 0.2 0.9 1"/>
    </body>
    <body name="puck" pos="0.1 {y} 0.02">
      <freejoint/>
      <geom type="cylinder" size="0.03 0.02" mass="0.1" rgba="0.9 0.1 0.1 1" friction="0.5"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="x" kp="300" kv="40"/>
    <position joint="y" kp="300" kv="40"/>
  </actuator>
</mujoco>
"""


def scene(seed):
    rng = np.random.default_rng(seed)
    model = mujoco.MjModel.from_xml_string(
        XML.format(goal_x=rng.uniform(0.25, 0.4), y=rng.uniform(-0.3, 0.3))
    )
    return MujocoWorld(
        model,
        mujoco.MjData(model),
        robot="paddle",
        control_hz=50,
        columns=[Column(axis, "m", -0.5, 0.5, f"Where the paddle should be, along {axis}.") for axis in "xy"],
        cameras={"top": "Fixed, looking straight down: +x is right in the picture and +y is up."},
        notes="A blue paddle, 2 cm along x and 10 cm along y, slides over the floor from the origin.",
    )


@Measured
def on_goal(world):
    distance = np.linalg.norm((world.position("puck") - world.site("goal"))[:2])
    yield under("the puck's distance from the disc", distance, 0.05)
    yield under("the puck's speed", world.speed("puck"), 0.01, "m/s")


def solve(robot):
    x, y, _ = robot.state()["markers"]["goal"]["pos"]
    robot.act([[0, y]] * 40, wait=True)
    robot.act(np.linspace([0, y], [x - 0.04, y], 60), wait=True)


TASK = Task(
    id="examples/push-puck",
    robot="Paddle",
    embodiment="arm",
    instruction="Push the red puck onto the green disc.",
    stages=[
        Stage(
            "touch",
            "The paddle touches the puck.",
            lambda world: world.touches("puck"),
            kind="event",
            category="relation",
            target="puck",
        ),
        Stage(
            "push",
            "The puck's centre is within 5 cm of the disc's, and moves slower than 1 cm/s.",
            on_goal,
            category="relation",
            target="puck",
            while_settling=True,
        ),
    ],
    scene=scene,
    reference=solve,
    horizon=60,
)
