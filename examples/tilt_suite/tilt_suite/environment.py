"""An ordinary Gymnasium environment, which knows nothing of roboproctor: a ball on a plate that tilts."""

from pathlib import Path

import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.spaces import Box


class TiltEnv(MujocoEnv):
    def __init__(self):
        super().__init__(
            str(Path(__file__).with_name("plate.xml")), 8, Box(-np.inf, np.inf, (9,), np.float64)
        )
        self.action_space = Box(-1, 1, (2,))

    def reset_model(self):
        self.tilt = np.zeros(2)
        bearing = self.np_random.uniform(0, 2 * np.pi)
        self.data.joint("ball").qpos[:2] = 0.14 * np.cos(bearing), 0.14 * np.sin(bearing)
        return self.data.qpos.copy()

    def step(self, action):
        self.tilt = np.clip(self.tilt + 0.02 * action, -0.2, 0.2)
        self.do_simulation(self.tilt + self.np_random.normal(0, 0.0005, 2), self.frame_skip)
        return self.data.qpos.copy(), -np.hypot(*self.data.body("ball").xpos[:2]), False, False, {}
