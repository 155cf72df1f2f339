"""A Go1 that starts with a carton standing still on a tray on its back."""

from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.suites.frontier.robots.unitree import RealQuadrupedScene


class TrayScene(RealQuadrupedScene):
    """The task adds a body "tray" whose origin is on its top, and a free "carton" with its own underneath."""

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        """Stand the carton up again once the robot has dropped onto its feet, which shakes it."""
        world = super().make_world(model, data, **common)
        tray, carton = data.body("tray"), data.joint("carton")
        carton.qpos, carton.qvel = np.append(tray.xpos, tray.xquat), 0
        mujoco.mj_forward(model, data)
        return world
