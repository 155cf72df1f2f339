<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <visual><headlight ambient="0.5 0.5 0.5"/></visual>
  <worldbody>
    <geom type="plane" size="1 1 0.1" rgba="0.3 0.3 0.35 1"/>
    <camera name="top" pos="0 0 0.9"/>
    <body name="plate" pos="0 0 0.2">
      <joint name="roll" axis="1 0 0"/>
      <joint name="pitch" axis="0 1 0"/>
      <geom type="box" size="0.2 0.2 0.005" mass="1" rgba="0.85 0.85 0.8 1"/>
      <site name="goal" type="cylinder" size="0.03 0.0005" pos="0 0 0.005" rgba="0 0.8 0.1 1"/>
    </body>
    <body name="ball" pos="0 0 0.225">
      <freejoint name="ball"/>
      <geom size="0.02" mass="0.02" rgba="0.9 0.1 0.1 1" condim="6" friction="1 0.005 0.0003"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="roll" kp="50" kv="2"/>
    <position joint="pitch" kp="50" kv="2"/>
  </actuator>
</mujoco>
