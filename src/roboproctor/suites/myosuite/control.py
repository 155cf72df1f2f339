"""Choose excitations on coarse models of what each muscle does. For references."""

import copy
from collections.abc import Callable, Iterator

import mujoco
import numpy as np
from scipy.optimize import lsq_linear

from roboproctor.sim.control.planner import Planner
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Floats

LEAP, AHEAD = 0.04, 0.12
"""It takes one long step of physics, and carries on at the speed that this gives. Both are seconds."""
_NUDGE, _TONE = 0.02, 0.1


def plan_coarsely(world: MujocoWorld, planner: Planner, substeps: int) -> Iterator[Floats]:
    """The planner's rows, found on a copy of the world that takes only `substeps` time steps for a row."""
    sketch = copy.copy(world)
    sketch.model, sketch.substeps = copy.copy(world.model), substeps
    sketch.model.opt.timestep = 1 / (substeps * world.control_hz)
    sketch.model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    sketch.data = mujoco.MjData(sketch.model)
    rows = planner.rows(sketch)
    while True:
        sketch.load(world.save())
        yield next(rows)


def steer(
    world: MujocoWorld, error: Callable[[mujoco.MjData], Floats], calm: float = 0.2
) -> Iterator[Floats]:
    """Rows without end that bring `error` to zero. It may read positions, and nothing that needs dynamics.

    Args:
        calm: The error that weighs as much as a change of one excitation by 1.
    """
    model = copy.copy(world.model)
    model.opt.timestep, model.opt.integrator = LEAP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    data = mujoco.MjData(model)

    def foreseen(activation: Floats) -> Floats:
        data.qpos, data.qvel, data.mocap_pos = world.data.qpos, world.data.qvel, world.data.mocap_pos
        data.act = data.ctrl = activation
        mujoco.mj_step(model, data)
        mujoco.mj_integratePos(model, data.qpos, data.qvel, AHEAD)
        mujoco.mj_kinematics(model, data)
        return error(data)

    while True:
        now, each = world.hold(), np.eye(model.nu)
        miss = foreseen(now)
        effects = np.column_stack([foreseen(now + _NUDGE * one) - miss for one in each]) / _NUDGE
        wanted = np.concatenate([-miss, 0.02 * calm * (_TONE - now)])
        row = now + lsq_linear(np.vstack([effects, calm * each]), wanted, (-now, 1 - now), method="bvls").x
        yield from (row, row)
