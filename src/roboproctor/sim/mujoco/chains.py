"""A Chain through a MuJoCo model."""

from collections.abc import Mapping

import mujoco
import numpy as np

from roboproctor.sim.chains import Chain, Tip
from roboproctor.sim.world import Floats


class MujocoChain(Chain):
    """A `Chain` through a MuJoCo model, with poses in the world frame.

    Joints outside the chain stay as they were when it was made.

    Args:
        model: The compiled scene.
        data: The scene at step 0.
        joints: The hinge or slide that each action column drives, by the column's name.
        site: The site that is the tip.
        notes: For the brief: where the tip is, and how its axes point.
    """

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, joints: Mapping[str, str], site: str, notes: str
    ) -> None:
        self.columns, self.notes = list(joints), notes
        ids = [model.joint(name).id for name in joints.values()]
        self._positions, self._dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
        self.start = data.qpos[self._positions]
        self.low, self.high = np.where(
            model.jnt_limited[ids, None], model.jnt_range[ids], (-np.inf, np.inf)
        ).T
        self._model, self._site = model, model.site(site).id
        self._data = mujoco.MjData(model)
        self._data.qpos = data.qpos

    def forward(self, joints: Floats) -> Tip:
        model, data = self._model, self._data
        data.qpos[self._positions] = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        jacobian, quaternion = np.empty((6, model.nv)), np.empty(4)
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], self._site)
        mujoco.mju_mat2Quat(quaternion, data.site_xmat[self._site])
        return Tip(data.site_xpos[self._site].copy(), quaternion, jacobian[:, self._dofs])
