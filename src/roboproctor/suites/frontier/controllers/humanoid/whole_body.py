"""Whole-body inverse dynamics on a nominal model of the G1, for servos that get their rows late."""

from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import GRAVITY, Vector, smoothstep
from roboproctor.sim.mujoco.scene import CONTROL_HZ
from roboproctor.sim.robots import G1
from roboproctor.sim.world import Floats

LEFT, RIGHT = FEET = 0, 1
UPRIGHT = (1, 0, 0, 0)
PERIOD = 1 / CONTROL_HZ
PRESSURE = np.array([0.065, 0.013])
"""How far from a sole's middle its centre of pressure may go, along the foot and across it, in metres."""
FREQUENCY = 3.75
"""Of the robot as an inverted pendulum, in rad/s."""
_SIDES = ("left", "right")
_SOLE = np.array([0.039, 0, -0.035])
"""The middle of a sole, from the ankle."""
DRIVEN = 15
"""How many joints the inverse dynamics drives: those of the legs and the waist, which come first."""
_FOREARM = (0.17, 0, 0.06)
"""Where a load is taken to lie, from the elbow."""
_CRADLE, _SECONDS_TO_CRADLE = {"elbow": -0.05, "wrist_pitch": -0.2}, 0.8
"""How the arms bend from their first posture, in radians, so that a load creeps back and not off."""
_ROWS_TO_LEARN = 90
"""The time constant of the estimate of the centre of mass's offset: about four steps."""
_STRAIGHTEST = 0.45
"""A knee is pushed back once it is bent by less than this many radians, since a straight one locks."""


@dataclass(frozen=True)
class Planted:
    """A foot that bears weight.

    Attributes:
        share: Of the weight, from 0 to 1.
        orientation: The quaternion of the ground under it.
    """

    share: float
    orientation: Floats


@dataclass(frozen=True)
class Swinging:
    """A foot in the air.

    Attributes:
        motion: The position, velocity and acceleration that its sole should have, (3, 3) in the world frame.
        orientation: The quaternion that it should have.
    """

    motion: Floats
    orientation: Floats


@dataclass
class Memory:
    """What a `WholeBody` keeps from row to row.

    Attributes:
        acceleration: Of each degree of freedom, as the last row should cause it.
        shares: Each foot's share of the weight in the last row, (2,).
        expected: The x and y to which the last row should take the capture point.
        offset: How far left of the model's the real centre of mass seems to be, in metres.
        rows: How many rows it has given.
    """

    acceleration: Floats
    shares: Floats
    expected: Floats | None = None
    offset: float = 0.0
    rows: int = 0


class WholeBody:
    """Turns a centre of pressure and the feet's motions into rows. It faces +x, and keeps its arms still.

    Args:
        posture: The row that the robot starts with, from which the arms' angles are taken.

    Attributes:
        model: The nominal robot.
        data: Its state, as last set.
        memory: What it keeps from row to row.
    """

    def __init__(self, posture: Floats) -> None:
        scene = G1.new_scene(0)
        for side in _SIDES:
            load = scene.body(f"{side}_load", _FOREARM, on=scene.spec.body(f"{side}_elbow_link"))
            scene.shape(load, "sphere", 0.1, None, mass=0.01, contype=0, conaffinity=0)
        world = scene.build()
        self.model, self.data = model, _ = world.model, world.data
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        self.memory = Memory(np.zeros(model.nv), np.full(2, 0.5))
        self._posture = np.array(posture)
        self._cradle = np.array([_CRADLE.get(column.name.partition("_")[2], 0) for column in world.columns])
        self._pelvis = model.body("pelvis").id
        self._feet = [model.body(f"{side}_ankle_roll_link").id for side in _SIDES]
        self._ankles = [model.actuator(f"{side}_ankle_pitch").id + np.arange(2) for side in _SIDES]
        self._knees = np.array([model.actuator(f"{side}_knee").id for side in _SIDES])
        self._stiffness = -model.actuator_biasprm[:, 1]
        self._damping = model.dof_damping[6:] - model.actuator_biasprm[:, 2]
        self._mass = np.zeros((model.nv, model.nv))

    def weigh_load(self, torques: Floats) -> None:
        """Put on each forearm the mass that explains the elbow's torque, given all the joints' at rest."""
        model, data = self.model, self.data
        state = data.qpos.copy(), data.qvel.copy()
        for side in _SIDES:
            elbow, load = model.actuator(f"{side}_elbow").id, model.body(f"{side}_load")
            lever = self._jacobian(load.id, data.xpos[load.id])[2, 6 + elbow]
            load.mass = max((torques[elbow] - data.qfrc_bias[6 + elbow]) / (GRAVITY * lever), 0.01)
        mujoco.mj_setConst(model, data)
        self.set_state(*state)

    def set_state(self, qpos: Floats, qvel: Floats) -> None:
        """Put the model in a state: the pelvis's free joint, and then the other joints."""
        self.data.qpos, self.data.qvel = qpos, qvel
        mujoco.mj_forward(self.model, self.data)

    def look_ahead(self, delay: float) -> None:
        """Advance the model by `delay` seconds, to the moment at which the next row will take effect."""
        qpos, change = self.data.qpos.copy(), self.memory.acceleration * delay
        mujoco.mj_integratePos(self.model, qpos, self.data.qvel + change / 2, delay)
        self.set_state(qpos, self.data.qvel + change)

    def sole(self, foot: int) -> Floats:
        """Return the middle of a sole, (3,) in the world frame."""
        body = self._feet[foot]
        return np.asarray(self.data.xpos[body] + self.data.xmat[body].reshape(3, 3) @ _SOLE)

    def sole_velocity(self, foot: int) -> Floats:
        """Return its velocity, (3,) in the world frame."""
        return np.asarray(self._jacobian(self._feet[foot], self.sole(foot))[:3] @ self.data.qvel)

    def capture_point(self) -> Floats:
        """Return the x and y at which pressure would bring the robot to rest.

        It is found from the angular momentum about the feet, which a swinging leg hardly disturbs.
        """
        model, data, pelvis = self.model, self.data, self._pelvis
        mujoco.mj_subtreeVel(model, data)
        centre, velocity = data.subtree_com[pelvis], data.subtree_linvel[pelvis]
        arm = centre - self.memory.shares @ [self.sole(foot) for foot in FEET]
        about_x, about_y, _ = data.subtree_angmom[pelvis] / model.body_subtreemass[pelvis]
        momentum = arm[2] * velocity[:2] - arm[:2] * velocity[2] + (about_y, -about_x)
        return np.asarray(centre[:2] + (0, self.memory.offset) + momentum * FREQUENCY / GRAVITY)

    def row(self, feet: Mapping[int, Planted | Swinging], pressure: Floats, height: Floats) -> Floats:
        """Return the row that comes nearest to what is wanted.

        Args:
            feet: What `LEFT` and `RIGHT` each do.
            pressure: The x and y of the centre of pressure.
            height: The pelvis's z, and its rate and acceleration, (3,).
        """
        torques = self._solve(feet, pressure, height)
        data, lag = self.data, PERIOD / 2 + self._damping / self._stiffness
        angles, speeds, accelerations = (
            data.qpos[7:].copy(),
            data.qvel[6:].copy(),
            self.memory.acceleration[6:].copy(),
        )
        for foot, wanted in feet.items():
            # A foot is too light to be steered by torque at this rate, so its servos do that themselves.
            body, ankle = self._feet[foot], self._ankles[foot]
            turning = self._jacobian(body, data.xpos[body])[3:]
            axes, error = (
                turning[:, 6 + ankle],
                rotations.rotvec_between(data.xquat[body], wanted.orientation),
            )
            angles[ankle] += (0.1 if isinstance(wanted, Planted) else 0.7) * error @ axes
            speeds[ankle] -= turning @ data.qvel @ axes
            accelerations[ankle] = 0
            self.memory.shares[foot] = wanted.share if isinstance(wanted, Planted) else 0
        arms = self._posture + self._cradle * smoothstep(self.memory.rows * PERIOD / _SECONDS_TO_CRADLE)
        angles[DRIVEN:], speeds[DRIVEN:] = arms[DRIVEN:], 0
        # The targets at which the servos exert those torques, on average over the coming period.
        return np.asarray(
            angles
            + speeds * lag
            + accelerations * (lag - PERIOD / 6) * PERIOD / 2
            + torques / self._stiffness
        )

    def _remember(self, pressure: Floats) -> None:
        """Learn the offset from where the last row took the capture point, and say where this one should."""
        memory = self.memory
        if memory.expected is not None:
            unexplained = (self.capture_point() - memory.expected)[1] / (FREQUENCY * PERIOD)
            memory.offset += unexplained / min(memory.rows + 20, _ROWS_TO_LEARN)
        now = self.capture_point()
        memory.expected, memory.rows = now + FREQUENCY * PERIOD * (now - pressure), memory.rows + 1

    def _jacobian(self, body: int, point: Floats) -> Floats:
        """Return that of a point on a body, (6, nv), with the linear rows first."""
        jacobian = np.empty((6, self.model.nv))
        mujoco.mj_jac(self.model, self.data, jacobian[:3], jacobian[3:], point, body)
        return jacobian

    def _motion(self, body: int, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return a point's Jacobian over the driven freedoms, its velocity, and its bias acceleration."""
        jacobian, change = self._jacobian(body, point), np.empty((6, self.model.nv))
        mujoco.mj_jacDot(self.model, self.data, change[:3], change[3:], point, body)
        return jacobian[:, : 6 + DRIVEN], jacobian @ self.data.qvel, change @ self.data.qvel

    def _solve(self, feet: Mapping[int, Planted | Swinging], pressure: Floats, height: Floats) -> Floats:
        """Set `acceleration`, and return each joint's torque, which is 0 for the arms.

        The unknowns are the driven accelerations, then each planted foot's wrench along the ground's axes.
        """
        model, data, count = self.model, self.data, 6 + DRIVEN
        planted = {foot: wanted for foot, wanted in feet.items() if isinstance(wanted, Planted)}
        problem, supports = _LeastSquares(count + 6 * len(planted)), list[Floats]()
        middle = sum(wanted.share * self.sole(foot)[:2] for foot, wanted in planted.items())
        x, y = np.clip(pressure - middle, -PRESSURE, PRESSURE)
        self._remember(np.add(middle, (x, y)))
        for foot, wanted in feet.items():
            jacobian, velocity, bias = self._motion(self._feet[foot], self.sole(foot))
            if isinstance(wanted, Planted):
                at, axes = count + 6 * len(supports), rotations.as_matrix(wanted.orientation)
                supports.append(np.hstack([jacobian[:3].T @ axes, jacobian[3:].T @ axes]))
                problem.add(30, jacobian, -25 * velocity - bias)
                problem.add(10, np.array([[0, 0, -y, 1, 0, 0], [0, 0, x, 0, 1, 0]]), 0, at)
                problem.add(np.array([0.01, 0.01, 0, 0, 0, 0.2]) / max(wanted.share, 0.1), np.eye(6), 0, at)
            else:
                turn = rotations.rotvec_between(data.xquat[self._feet[foot]], wanted.orientation)
                error = np.append(wanted.motion[0] - self.sole(foot), turn)
                speed, acceleration = np.hstack([wanted.motion[1:], np.zeros((2, 3))])
                goal = acceleration + 500 * error + 35 * (speed - velocity)
                problem.add((3, 3, 3, 1, 1, 1), jacobian, goal - bias)
        if len(planted) == 2:
            one, other = (wanted.share for wanted in planted.values())
            problem.add(1, np.array([[0, 0, other, 0, 0, 0, 0, 0, -one]]), 0, count)

        jacobian, velocity, bias = self._motion(self._pelvis, data.xpos[self._pelvis])
        goal = 220 * np.append(height[0] - data.qpos[2], rotations.rotvec_between(data.qpos[3:7], UPRIGHT))
        goal[0] += 26 * height[1] + height[2]
        problem.add((5, 1.5, 1.5, 0.5), jacobian[2:], goal - 26 * velocity[2:] - bias[2:])
        to_posture = 150 * (self._posture - data.qpos[7:]) - 22 * data.qvel[6:]
        weights = np.repeat((0.01, 1), (12, 3))
        too_straight = np.maximum(_STRAIGHTEST - data.qpos[7 + self._knees], 0)
        weights[self._knees] += (
            8 * too_straight * ((data.qvel[6 + self._knees] < 0) | (self.memory.shares > 0))
        )
        problem.add(weights, np.eye(DRIVEN), to_posture[:DRIVEN], 6)
        mujoco.mju_sym2dense(self._mass, data.M, model.M_rownnz, model.M_rowadr, model.M_colind)
        dynamics = np.hstack([self._mass[:count, :count], -np.hstack(supports)])
        problem.add(30, dynamics[:6], -data.qfrc_bias[:6])

        solved, torques = problem.solve(), np.zeros(model.nu)
        self.memory.acceleration[:count] = solved[:count]
        torques[:DRIVEN] = dynamics[6:] @ solved + data.qfrc_bias[6:count]
        return torques


class _LeastSquares:
    """Weighted linear objectives on `size` unknowns."""

    def __init__(self, size: int) -> None:
        self._normal, self._goal = 1e-6 * np.eye(size), np.zeros(size)

    def add(self, weight: Vector | float, matrix: Floats, goal: Floats | float, at: int = 0) -> None:
        """Ask that `matrix`, times the unknowns from `at` on, be `goal`."""
        part, weighted = slice(at, at + matrix.shape[1]), matrix.T * np.square(weight)
        self._normal[part, part] += weighted @ matrix
        self._goal[part] += (weighted * goal).sum(axis=1)

    def solve(self) -> Floats:
        return np.asarray(np.linalg.solve(self._normal, self._goal), float)
