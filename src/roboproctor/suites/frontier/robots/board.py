"""A G1 that starts in balance on a deck that lies on a ball."""

from typing import Any

import mujoco

from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.suites.frontier.robots.unitree import RealHumanoidScene

_HOLD, _CALM = 1e6, 250.0
"""While the scene settles: the damping that holds the deck, and that which stills the robot's sway."""


class BoardScene(RealHumanoidScene):
    """The task adds a free body "ball", and a body "deck" with six joints, of which the third is upward."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        # With the usual friction, the ball would creep from under the deck by millimetres a second.
        self.spec.option.cone, self.spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 20
        # It stands a little further forward than usual, with its weight on the middle of its soles.
        for side in ("left", "right"):
            self.start_angles |= {f"{side}_hip_pitch": -0.3, f"{side}_ankle_pitch": -0.369}

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        """Let the robot settle on a deck that is held, put the ball under their weight, and let go."""
        damping, carried = model.dof_damping.copy(), [model.body(name).id for name in ("pelvis", "deck")]
        robot, deck = model.body_dofadr[carried]
        model.dof_damping[robot : robot + 3] = _CALM
        model.dof_damping[[deck + index for index in (0, 1, 3, 4, 5)]] = _HOLD
        world = super().make_world(model, data, **common)
        model.dof_damping[:] = damping
        masses = model.body_subtreemass[carried]
        data.joint("ball").qpos[:2] = masses @ data.subtree_com[carried, :2] / masses.sum()
        data.qvel[:] = 0
        return world
