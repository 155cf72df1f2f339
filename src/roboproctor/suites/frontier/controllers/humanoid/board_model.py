"""The linear dynamics of a nominal G1 that stands on a deck that lies on a ball.

The coordinates are the deck's travel along x and y, its tilt towards each, and the 23 ways in which the
joints can move while both feet stay put. All are measured from the balanced start. The arms' servos keep
their targets, but the arms are modelled: their sway is enough to upset a regulator that leaves it out.
"""

from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np

from roboproctor.sim.geometry import GRAVITY
from roboproctor.sim.robots import G1
from roboproctor.sim.standing import HUMANOID_FEET
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.board import DECK, Board
from roboproctor.suites.frontier.controllers.humanoid.whole_body import DRIVEN, PERIOD

COORDINATES = 27
PLACE, TRAVEL, TILT = slice(0, COORDINATES), slice(0, 2), slice(2, 4)
SPEED = slice(COORDINATES, 2 * COORDINATES)
TARGETS = slice(SPEED.stop, SPEED.stop + DRIVEN)
"""The servos' last targets."""
SLACK = slice(TARGETS.stop, TARGETS.stop + DRIVEN)
"""What each target seems to be off by, through backlash or a wrong gain."""
PUSH = slice(SLACK.stop, SLACK.stop + 4)
"""Forces and moments on the deck that the model does not explain, as from a link of another mass."""
STATES = PUSH.stop
_NUDGE = 1e-6


@dataclass(frozen=True)
class _Stance:
    """The nominal robot on a level floor. Its freedoms are the pelvis's six, and the joints.

    Attributes:
        motions: (freedoms, coordinates): how each coordinate moves the freedoms.
        inertia: (coordinates, coordinates).
        sag: The stiffness that gravity gives, of the same shape, but for what comes of the deck's tilt.
        burden: (`DRIVEN`, coordinates): the torque that each adds to what the joints need to stand.
        shift: (2, coordinates): how far each moves the centre of mass along the deck.
        wrenches: (2, 6, `DRIVEN`): what the joints' torques add to the force and the moment on each sole.
        height: Of the centre of mass above the deck's underside.
        stiffness: Of each servo, as is `damping`.
    """

    motions: Floats
    inertia: Floats
    sag: Floats
    burden: Floats
    shift: Floats
    wrenches: Floats
    mass: float
    height: float
    stiffness: Floats
    damping: Floats


@cache
def _stance() -> _Stance:
    world = G1.new_scene(0).build()
    model, data, pelvis = world.model, world.data, world.model.body("pelvis").id
    standing, centre, mass = data.qpos.copy(), data.subtree_com[pelvis].copy(), model.body_subtreemass[pelvis]
    under = {
        foot: world.position_in(foot, np.array([centre[0], world.position(foot)[1], 0]))
        for foot in HUMANOID_FEET
    }

    def soles() -> Floats:
        jacobians = np.empty((2, 6, model.nv))
        for jacobian, (foot, point) in zip(jacobians, under.items(), strict=True):
            body = data.body(foot)
            at = body.xpos + body.xmat.reshape(3, 3) @ point
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], at, body.id)
        return jacobians

    def weight(motion: Floats) -> Floats:
        """Return the generalised force of gravity, less the ground's support, after a small motion."""
        data.qpos, data.qvel = standing, 0
        mujoco.mj_integratePos(model, data.qpos, np.array(motion), _NUDGE)
        mujoco.mj_forward(model, data)
        return np.asarray(data.qfrc_bias - soles()[:, 2].sum(axis=0) * mass * GRAVITY / 2)

    bends = np.linalg.svd(soles().reshape(12, -1))[2][12:].T
    wrenches = -np.linalg.pinv(soles()[..., 6 : 6 + DRIVEN].reshape(12, -1).T).reshape(2, 6, DRIVEN)
    above = standing[2] + 2 * DECK[2]
    rigid = np.zeros((model.nv, 4))
    rigid[:2], rigid[4, 2], rigid[3, 3] = np.hstack([np.eye(2), above * np.eye(2)]), 1, -1
    inertia, centre_jacobian = np.zeros((model.nv, model.nv)), np.empty((3, model.nv))
    mujoco.mju_sym2dense(inertia, data.M, model.M_rownnz, model.M_rowadr, model.M_colind)
    mujoco.mj_jacSubtreeCom(model, data, centre_jacobian, pelvis)
    motions, sag = np.hstack([rigid, bends]), np.zeros((COORDINATES, COORDINATES))
    burden = np.transpose([weight(motion) - weight(-motion) for motion in motions.T]) / (2 * _NUDGE)
    sag[4:, 4:] = bends.T @ burden[:, 4:]
    return _Stance(
        motions=motions,
        inertia=motions.T @ inertia @ motions,
        sag=(sag + sag.T) / 2,
        shift=np.hstack([np.zeros((2, 4)), centre_jacobian[:2] @ bends]),
        burden=burden[6 : 6 + DRIVEN],
        wrenches=wrenches.astype(float),
        mass=mass,
        height=centre[2] + 2 * DECK[2],
        stiffness=-model.actuator_biasprm[:, 1],
        damping=model.dof_damping[6:] - model.actuator_biasprm[:, 2],
    )


class BoardModel:
    """One control step is `state = transition @ state + control @ targets`.

    Args:
        delay: From a row to its effect, in seconds.

    Attributes:
        transition: (`STATES`, `STATES`).
        control: (`STATES`, `DRIVEN`).
        outputs: By name, the matrix that gives a quantity from the state.
    """

    def __init__(self, board: Board, delay: float) -> None:
        robot, pick = _stance(), np.eye(STATES)
        joints, lean = robot.motions[6 : 6 + DRIVEN], robot.motions[3:5]
        kp, kd = robot.stiffness[:DRIVEN], robot.damping[:DRIVEN]
        inertia, stiffness, damping = _mechanics(robot, board)
        forces = joints.T * kp @ (pick[TARGETS] + pick[SLACK]) + np.eye(COORDINATES, 4) @ pick[PUSH]
        rate = np.zeros((STATES, STATES))
        rate[PLACE] = pick[SPEED]
        rate[SPEED] = np.linalg.solve(inertia, forces - stiffness @ pick[PLACE] - damping @ pick[SPEED])
        before, after = _exponential(rate * delay), _exponential(rate * (PERIOD - delay))
        before[TARGETS] = 0
        self.transition, self.control = after @ before, after[:, TARGETS]
        strain = pick[TARGETS] + pick[SLACK] - joints @ pick[PLACE]
        torques = kp[:, None] * strain - kd[:, None] * joints @ pick[SPEED]
        left, right = robot.wrenches @ (torques - robot.burden @ pick[PLACE])
        self.outputs = {
            "travel": pick[TRAVEL],
            "velocity": pick[SPEED][TRAVEL],
            "tilt": pick[TILT],
            "lean": lean @ pick[PLACE],
            "gyro": lean @ pick[SPEED],
            "joint_pos": joints @ pick[PLACE],
            "joint_vel": joints @ pick[SPEED],
            "joint_torque": torques,
            "both_soles": left + right,
            "between_soles": left - right,
        }


def _mechanics(robot: _Stance, board: Board) -> tuple[Floats, Floats, Floats]:
    """Return the matrices of inertia, stiffness and damping, each (coordinates, coordinates)."""
    pick, joints = np.eye(COORDINATES), robot.motions[6:]
    travel, tilt, mass = pick[TRAVEL], pick[TILT], robot.mass + board.deck
    # The ball goes half as far as the deck, and spins as it does.
    inertia = robot.inertia + (board.deck + 1.4 * board.ball / 4) * travel.T @ travel
    inertia += tilt.T * board.deck * np.square(DECK[:2]) / 3 @ tilt
    # A tilt lowers the weight by as much as that lies beyond the ball.
    overhang = GRAVITY * tilt.T @ (robot.mass * robot.shift + mass * travel / 2)
    toppling = GRAVITY * (robot.mass * robot.height + board.deck * DECK[2] - mass * board.radius)
    stiffness = joints.T * robot.stiffness @ joints + robot.sag - overhang - overhang.T
    stiffness += (board.tilt_spring - toppling) * tilt.T @ tilt + board.spring * travel.T @ travel
    damping = (
        joints.T * robot.damping @ joints + board.drag * travel.T @ travel + board.tilt_drag * tilt.T @ tilt
    )
    return inertia, stiffness, damping


def _exponential(matrix: Floats) -> Floats:
    """Return the matrix exponential, by scaling and squaring."""
    small, one = matrix / 2**16, np.eye(len(matrix))
    return np.linalg.matrix_power(one + small + small @ small / 2, 2**16)
