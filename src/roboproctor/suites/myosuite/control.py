"""Controllers for the reference solutions, which choose excitations on coarse copies of the model."""

import copy
from collections.abc import Callable, Iterator

import mujoco
import numpy as np
from scipy.optimize import lsq_linear

from roboproctor.sim.control.planner import Planner
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Floats

LONG_STEP, LOOKAHEAD = 0.04, 0.12
"""A prediction takes one step of physics of `LONG_STEP` seconds, then coasts for `LOOKAHEAD` seconds."""
_DIFFERENCE, _RESTING_EXCITATION = 0.02, 0.1


def plan_coarsely(world: MujocoWorld, planner: Planner, substeps: int) -> Iterator[Floats]:
    """Yield a planner's rows, planned on a copy of the world that takes only `substeps` time steps a row."""
    coarse = copy.copy(world)
    coarse.model, coarse.substeps = copy.copy(world.model), substeps
    coarse.model.opt.timestep = 1 / (substeps * world.control_hz)
    coarse.model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    coarse.data = mujoco.MjData(coarse.model)
    rows = planner.rows(coarse)
    while True:
        coarse.load(world.save())
        yield next(rows)


def minimise_error(
    world: MujocoWorld, error: Callable[[mujoco.MjData], Floats], regularisation: float = 0.2
) -> Iterator[Floats]:
    """Yield rows, without end, that drive `error` towards zero.

    Every second step, it estimates each muscle's effect by finite differences, and solves a bounded
    least-squares problem for the change in the excitations.

    Args:
        error: Returns a vector from an `MjData`. It may read positions, but nothing that needs dynamics.
        regularisation: The error that costs as much as changing one excitation by 1.
    """
    model = copy.copy(world.model)
    model.opt.timestep, model.opt.integrator = LONG_STEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    data = mujoco.MjData(model)

    def predicted_error(activation: Floats) -> Floats:
        data.qpos, data.qvel, data.mocap_pos = world.data.qpos, world.data.qvel, world.data.mocap_pos
        data.act = data.ctrl = activation
        mujoco.mj_step(model, data)
        mujoco.mj_integratePos(model, data.qpos, data.qvel, LOOKAHEAD)
        mujoco.mj_kinematics(model, data)
        return error(data)

    while True:
        current, identity = world.hold(), np.eye(model.nu)
        residual = predicted_error(current)
        jacobian = (
            np.column_stack([predicted_error(current + _DIFFERENCE * unit) - residual for unit in identity])
            / _DIFFERENCE
        )
        wanted = np.concatenate([-residual, 0.02 * regularisation * (_RESTING_EXCITATION - current)])
        row = (
            current
            + lsq_linear(
                np.vstack([jacobian, regularisation * identity]),
                wanted,
                (-current, 1 - current),
                method="bvls",
            ).x
        )
        yield from (row, row)
