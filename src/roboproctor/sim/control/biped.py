"""A controller that keeps the G1 standing or walking, for references and for opponents.

Footsteps follow the capture point of an inverted pendulum. Whole-body inverse dynamics, by least squares,
turns that into torques, and those into the joint targets that make the servos exert them.

MuJoCo is imported inside the methods that call it, so that listing tasks that use this module stays quick.
"""

import math
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY, Vector, bearing, clip_norm, smoothstep, wrap_angle
from roboproctor.sim.world import Floats

GAIT_STATE_SIZE = 10
"""How many numbers a `BipedController` keeps from step to step.

They are the step's phase, the swinging foot, its x, y and yaw at lift-off, the commanded velocity (2,) and
heading, the rows spent in shifting the weight, and the reach of a kick.
"""
STEP_SECONDS = 0.32
HEIGHT = 0.73
"""Of the pelvis above the floor while it walks, in metres."""
LEFT, RIGHT = 0, 1
_SIDES = (1, -1)
_SOLE = np.array([0.035, 0, -0.035])
"""The middle of a sole, from the ankle."""
_PRESSURE = np.array([0.06, 0.012])
"""How far from there the centre of pressure may go, along the foot and across it."""
_WIDTH, _NARROWEST, _LIFT, _LONGEST = 0.21, 0.14, 0.06, 0.5
_HURRIED = 0.33
"""A step that would be longer than this is taken sooner."""
_STEPS_TO_SHIFT = 14


def _yaw_matrix(yaw: float) -> Floats:
    """Return the (2, 2) matrix that turns (x, y) by `yaw`."""
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])


class BipedController:
    """Balances the G1 on a level floor. Each call reads the world, and gives the row for its next step.

    Args:
        world: The world that the rows are played on.
        prefix: Of the robot's names in the model, where the scene has several.
        memory: Where to keep the gait's state: (`GAIT_STATE_SIZE`,), zeros at first. Give a tally, and
            `load` restores the gait too.

    Attributes:
        com: The centre of mass, (3,) in the world frame. This and the next four are as of the last call.
        com_velocity: Its velocity, (3,) in m/s.
        capture_point: Where on the floor a foot would bring it to rest, (2,).
        soles: The middles of the left and the right sole, each (3,).
        heading: Which way the pelvis faces, in radians.
        servos: The robot's slice of `data.ctrl`.
    """

    def __init__(self, world: Any, prefix: str = "", memory: Floats | None = None) -> None:
        self.world, model = world, world.model
        self._memory = np.zeros(GAIT_STATE_SIZE) if memory is None else memory
        self._pelvis = model.body(f"{prefix}pelvis").id
        self._feet = [model.body(f"{prefix}{side}_ankle_roll_link").id for side in ("left", "right")]
        root, first = (
            model.joint(f"{prefix}floating_base_joint"),
            model.actuator(f"{prefix}left_hip_pitch").id,
        )
        count = len(world.columns)
        self.servos = slice(first, first + count)
        self._dofs = slice(root.dofadr[0], root.dofadr[0] + 6 + count)
        self._angles = slice(root.qposadr[0] + 7, root.qposadr[0] + 7 + count)
        self._posture = world.stance
        self._mass = np.zeros((model.nv, model.nv))
        self._read_state()

    def _read_state(self) -> None:
        import mujoco

        model, data = self.world.model, self.world.data
        mujoco.mj_subtreeVel(model, data)
        self.com, self.com_velocity = (
            data.subtree_com[self._pelvis].copy(),
            data.subtree_linvel[self._pelvis].copy(),
        )
        self.soles = [data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ _SOLE for foot in self._feet]
        self._yaws = [rotations.heading(data.xquat[foot]) for foot in self._feet]
        self.heading = rotations.heading(data.xquat[self._pelvis])
        self._natural_frequency = math.sqrt(GRAVITY / max(self.com[2], 0.3))
        self.capture_point = self.com[:2] + self.com_velocity[:2] / self._natural_frequency

    @property
    def phase(self) -> float:
        """How far the present step has gone, from 0 to 1."""
        return float(self._memory[0])

    @property
    def swinging(self) -> int:
        """The foot that is in the air, or is the next to be: `LEFT` or `RIGHT`."""
        return int(self._memory[1])

    def stand(
        self, height: float = HEIGHT, share: float = 0.5, raised: Vector | None = None, lean: float = 0.0
    ) -> Floats:
        """Return the next row for standing in place. It also resets the gait.

        Args:
            height: Of the pelvis, in metres.
            share: How much of the weight is on the right foot, from 0 to 1.
            raised: Where to hold the free foot's sole, (3,) in the world frame, when `share` is 0 or 1.
            lean: How far the pelvis pitches forward while both feet are down, in radians.
        """
        self._read_state()
        self._memory[:] = 0
        left, right = (sole[:2] for sole in self.soles)
        yaw = self._yaws[LEFT] + wrap_angle(self._yaws[RIGHT] - self._yaws[LEFT]) * share
        pressure = self.capture_point + 1.5 * (self.capture_point - (left + share * (right - left)))
        if raised is not None:
            stance_foot = round(share)
            return self._solve(
                {stance_foot: 1.0},
                pressure,
                height,
                yaw,
                (np.asarray(raised), np.zeros(3), np.zeros(3), yaw),
            )
        on_right = float(
            np.clip((pressure - left) @ (right - left) / ((right - left) @ (right - left)), 0.02, 0.98)
        )
        return self._solve({LEFT: 1 - on_right, RIGHT: on_right}, pressure, height, yaw, lean=lean)

    def walk(self, velocity: Vector = (0, 0), turn: float = 0.0, kick: float = 0.0) -> Floats:
        """Return the next row, for a `velocity` of (ahead, left) m/s and a `turn` of so many rad/s.

        Args:
            kick: Metres by which a step that starts now swings past its place, before it lands there.
        """
        self._read_state()
        memory, period = self._memory, 1 / self.world.control_hz
        if memory[8] < _STEPS_TO_SHIFT:  # First the weight goes onto the right foot.
            shifted, row = memory[8] + 1, self.stand(share=0.85)
            memory[7:9] = self.heading, shifted
            return row
        swing = self.swinging
        stance, side = self.soles[1 - swing], _SIDES[swing]
        if memory[0] == 0:
            memory[2:4], memory[4] = self.soles[swing][:2], self._yaws[swing]
            memory[5:7] += np.clip(velocity - memory[5:7], -0.15, 0.15)
            memory[9] = kick
        yaw_of_stance = self._yaws[1 - swing]
        memory[7] = yaw_of_stance + np.clip(
            wrap_angle(memory[7] + turn * period - yaw_of_stance), -0.35, 0.35
        )
        yaw, axes, growth = (
            memory[7],
            _yaw_matrix(memory[7]),
            math.exp(self._natural_frequency * STEP_SECONDS),
        )

        # Where the capture point stands from a foot as that lands, in a steady gait.
        stride, sway = memory[5:7] * STEP_SECONDS / (growth - 1), np.array([0, side * _WIDTH / (growth + 1)])
        phase = self.phase
        planned = stance[:2] + axes @ (stride + sway) * growth**phase
        pressure = stance[:2] + self._clip_to_sole(1 - swing, 1.5 * (self.capture_point - planned))

        def step_after(share: float) -> Floats:
            at_landing = pressure + (self.capture_point - pressure) * growth**share
            return np.asarray((at_landing - stance[:2]) @ axes - stride + sway)

        hurry = float(np.clip(1 + 5 * (math.hypot(*step_after(1 - phase)) - _HURRIED), 1, 1.7))
        step = step_after((1 - phase) / hurry)
        step[1] = side * max(side * step[1], _NARROWEST)
        landing = stance[:2] + axes @ clip_norm(step, _LONGEST)

        def foot(at: float) -> Floats:
            reach = memory[9] * math.sin(math.pi * min(max(at - 0.1, 0) / 0.85, 1)) ** 2
            over = memory[2:4] + smoothstep((at - 0.05) / 0.85) * (landing - memory[2:4]) + axes @ (reach, 0)
            return np.append(over, _LIFT * math.sin(math.pi * at) ** 2 - 0.004 * at)

        tick = hurry * period / STEP_SECONDS
        now, soon, later = foot(phase), foot(phase + tick / 2), foot(phase + tick)
        speed, acceleration = (4 * soon - 3 * now - later) / period, 4 * (now - 2 * soon + later) / period**2
        aimed = memory[4] + wrap_angle(yaw - memory[4]) * smoothstep(phase / 0.8)
        memory[0] += tick
        if memory[0] > 1 - tick / 2:
            memory[:2] = 0, 1 - swing
        return self._solve({1 - swing: 1.0}, pressure, HEIGHT, yaw, (now, speed, acceleration, aimed))

    def step_now(self, foot: int) -> None:
        """Make the next `walk` step with that foot at once, with no shift of weight, as after a push."""
        self._memory[[1, 7, 8]] = foot, self.heading, _STEPS_TO_SHIFT

    def halt(self) -> Rows:
        """Walk on the spot until it is calm, and come to a stand that the servos can hold alone."""
        for step in range(200):
            if step >= 45 and self.phase == 0:
                between = (self.soles[LEFT] + self.soles[RIGHT])[:2] / 2
                if math.dist(self.capture_point, between) < 0.085 and math.dist(*self.soles) < 0.26:
                    break
            yield self.walk()
        for _ in range(70):
            yield self.stand()

    def towards(
        self, place: Vector, heading: float | None = None, speed: float = 0.5, kick: float = 0.0
    ) -> Floats:
        """Return the next row of a walk towards `place`, whose x and y are in the world frame.

        Args:
            heading: Which way to face once it is within 60 cm, in radians. Until then it faces the place.
            speed: The most that it walks at, in m/s.
            kick: As for `walk`.
        """
        offset = np.asarray(place)[:2] - self.com[:2]
        far = math.hypot(*offset) > 0.6
        facing = bearing(offset) if far else self.heading if heading is None else heading
        velocity = np.clip(
            clip_norm(1.2 * offset, speed) @ _yaw_matrix(self.heading), (-0.25, -0.15), (speed, 0.15)
        )
        return self.walk(velocity, float(np.clip(2 * wrap_angle(facing - self.heading), -0.7, 0.7)), kick)

    def _clip_to_sole(self, foot: int, offset: Floats) -> Floats:
        axes = _yaw_matrix(self._yaws[foot])
        return np.asarray(axes @ np.clip(offset @ axes, -_PRESSURE, _PRESSURE))

    def _jacobian(self, body: int, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return a point's Jacobian (linear rows first), its velocity, and its bias acceleration."""
        import mujoco

        model, data = self.world.model, self.world.data
        jacobian, change = np.empty((2, 6, model.nv))
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, body)
        mujoco.mj_jacDot(model, data, change[:3], change[3:], point, body)
        return jacobian[:, self._dofs], jacobian @ data.qvel, change @ data.qvel

    def _solve(
        self,
        loads: dict[int, float],
        pressure: Floats,
        height: float,
        yaw: float,
        swing: tuple[Floats, Floats, Floats, float] | None = None,
        lean: float = 0.0,
    ) -> Floats:
        """Solve the inverse dynamics, and return the joint targets that exert its torques.

        The unknowns are the joints' accelerations, then each standing foot's force and moment.

        Args:
            loads: Each standing foot's share of the weight.
            pressure: (x, y) of the centre of pressure that is wanted.
            swing: The other foot's position, velocity, acceleration and heading.
        """
        import mujoco

        model, data = self.world.model, self.world.data
        # Not `mj_fullM`, whose arguments differ between versions of MuJoCo.
        mujoco.mju_sym2dense(self._mass, data.M, model.M_rownnz, model.M_rowadr, model.M_colind)
        mass, bias = self._mass[self._dofs, self._dofs], data.qfrc_bias[self._dofs]
        angles, speeds, count = data.qpos[self._angles], data.qvel[self._dofs], len(bias)
        size = count + 6 * len(loads)
        rows, goals = [], []

        def add_objective(weight: Vector | float, matrix: Floats, goal: Vector | float, at: int = 0) -> None:
            block = np.zeros((len(matrix), size))
            block[:, at : at + matrix.shape[1]] = matrix
            rows.append(block * np.reshape(weight, (-1, 1)))
            goals.append(np.multiply(goal, weight) + np.zeros(len(matrix)))

        def orientation_error(body: int, heading: float, pitch: float = 0.0) -> Floats:
            goal = rotations.compose(
                rotations.from_rotvec((0, 0, heading)), rotations.from_rotvec((0, pitch, 0))
            )
            return rotations.rotvec_between(data.xquat[body], goal)

        supports: list[Floats] = []
        slack = pressure - sum(load * self.soles[foot][:2] for foot, load in loads.items())
        for foot, body in enumerate(self._feet):
            jacobian, velocity, bias_acceleration = self._jacobian(body, self.soles[foot])
            if foot in loads:
                at = count + 6 * len(supports)
                supports.append(jacobian.T)
                planted = np.concatenate(
                    [
                        (0, 0, -400 * max(self.soles[foot][2], 0)),
                        400 * orientation_error(body, self._yaws[foot]),
                    ]
                )
                add_objective(30, jacobian, planted - 25 * velocity - bias_acceleration)
                x, y = self._clip_to_sole(foot, slack)
                add_objective(10, np.array([[0, 0, -y, 1, 0, 0], [0, 0, x, 0, 1, 0]]), 0, at)
                add_objective((0.01, 0.01, 0, 0, 0, 0.3), np.eye(6), 0, at)
            elif swing:
                place, speed, acceleration, heading = swing
                error = np.concatenate([place - self.soles[foot], orientation_error(body, heading)])
                ahead = np.append(speed, (0, 0, 0)), np.append(acceleration, (0, 0, 0))
                add_objective(
                    (3, 3, 3, 1, 1, 1),
                    jacobian,
                    ahead[1] + 600 * error + 40 * (ahead[0] - velocity) - bias_acceleration,
                )
        if len(loads) == 2:
            add_objective(1, np.array([[0, 0, loads[RIGHT], 0, 0, 0, 0, 0, -loads[LEFT]]]), 0, count)
        jacobian, velocity, bias_acceleration = self._jacobian(self._pelvis, data.xpos[self._pelvis])
        error = np.append(height - data.xpos[self._pelvis, 2], orientation_error(self._pelvis, yaw, lean))
        add_objective(
            (5, 1.5, 1.5, 0.5), jacobian[2:], 150 * error - 22 * velocity[2:] - bias_acceleration[2:]
        )
        posture_weights = np.where(np.arange(len(angles)) < 12, 0.01, 0.5)
        add_objective(
            posture_weights, np.eye(len(angles)), 150 * (self._posture - angles) - 22 * speeds[6:], 6
        )
        dynamics = np.hstack([mass, -np.hstack(supports)])
        add_objective(30, dynamics[:6], -bias[:6])

        matrix, goal = np.vstack(rows), np.concatenate(goals)
        solved = np.linalg.solve(matrix.T @ matrix + 1e-6 * np.eye(size), matrix.T @ goal)
        torques, accelerations, period = (
            dynamics[6:] @ solved + bias[6:],
            solved[6:count],
            1 / self.world.control_hz,
        )
        stiffness, damping = -model.actuator_biasprm[self.servos, 1:3].T
        damping = damping + model.dof_damping[self._dofs][6:]
        # The targets at which the servos exert those torques, on average over the coming period.
        mean_angles = angles + speeds[6:] * period / 2 + accelerations * period**2 / 6
        return np.asarray(
            mean_angles + (torques + damping * (speeds[6:] + accelerations * period / 2)) / stiffness
        )
