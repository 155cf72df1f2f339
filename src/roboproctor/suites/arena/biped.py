"""A controller that keeps the G1 standing or walking. The references use it, and so does the soccer opponent.

Footsteps follow the capture point of an inverted pendulum. Whole-body inverse dynamics, by least squares,
turns that into torques, and those into the joint targets that make the servos exert them.
"""

import math
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import GRAVITY, Rows, Vector, bearing, eased, limited, wrapped
from roboproctor.suites.arena.upright import MEMORY

STEP_SECONDS, HEIGHT = 0.32, 0.73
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


def _flat(yaw: float) -> Floats:
    """Turns (x, y) by `yaw`."""
    return np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])


class Biped:
    """Each of `stand` and `walk` reads the world, and gives the joint targets for its next step.

    Args:
        prefix: Of the robot's names in the model.
        memory: Where to keep the gait's state, `MEMORY` zeros at first. A tally makes `load` restore it.
    """

    def __init__(self, world: Any, prefix: str = "", memory: Floats | None = None) -> None:
        self.world, model = world, world.model
        self._memory = np.zeros(MEMORY) if memory is None else memory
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
        self._look()

    def _look(self) -> None:
        model, data = self.world.model, self.world.data
        mujoco.mj_subtreeVel(model, data)
        self.centre, self.drift = (
            data.subtree_com[self._pelvis].copy(),
            data.subtree_linvel[self._pelvis].copy(),
        )
        self.soles = [data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ _SOLE for foot in self._feet]
        self._yaws = [rotations.heading(data.xquat[foot]) for foot in self._feet]
        self.heading = rotations.heading(data.xquat[self._pelvis])
        self._rate = math.sqrt(GRAVITY / max(self.centre[2], 0.3))
        self.capture = self.centre[:2] + self.drift[:2] / self._rate

    @property
    def phase(self) -> float:
        """From 0 to 1 through a step."""
        return float(self._memory[0])

    @property
    def swinging(self) -> int:
        """The foot that is in the air, or is the next to be."""
        return int(self._memory[1])

    def stand(
        self, height: float = HEIGHT, share: float = 0.5, raised: Vector | None = None, lean: float = 0.0
    ) -> Floats:
        """With `share` of the weight on the right foot. At 0 or 1, the free one may be `raised` there."""
        self._look()
        self._memory[:] = 0
        left, right = (sole[:2] for sole in self.soles)
        yaw = self._yaws[LEFT] + wrapped(self._yaws[RIGHT] - self._yaws[LEFT]) * share
        pressure = self.capture + 1.5 * (self.capture - (left + share * (right - left)))
        if raised is not None:
            bearing_foot = round(share)
            return self._solve(
                {bearing_foot: 1.0},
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
        """At (ahead, left) metres a second and `turn` radians a second.

        Args:
            kick: Metres by which a step that starts now swings past its place, before it lands there.
        """
        self._look()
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
        memory[7] = yaw_of_stance + np.clip(wrapped(memory[7] + turn * period - yaw_of_stance), -0.35, 0.35)
        yaw, axes, growth = memory[7], _flat(memory[7]), math.exp(self._rate * STEP_SECONDS)

        # Where the capture point stands from a foot as that lands, in a steady gait.
        stride, sway = memory[5:7] * STEP_SECONDS / (growth - 1), np.array([0, side * _WIDTH / (growth + 1)])
        phase = self.phase
        planned = stance[:2] + axes @ (stride + sway) * growth**phase
        pressure = stance[:2] + self._underfoot(1 - swing, 1.5 * (self.capture - planned))

        def step_after(share: float) -> Floats:
            at_landing = pressure + (self.capture - pressure) * growth**share
            return np.asarray((at_landing - stance[:2]) @ axes - stride + sway)

        hurry = float(np.clip(1 + 5 * (math.hypot(*step_after(1 - phase)) - _HURRIED), 1, 1.7))
        step = step_after((1 - phase) / hurry)
        step[1] = side * max(side * step[1], _NARROWEST)
        landing = stance[:2] + axes @ limited(step, _LONGEST)

        def foot(at: float) -> Floats:
            reach = memory[9] * math.sin(math.pi * min(max(at - 0.1, 0) / 0.85, 1)) ** 2
            over = memory[2:4] + eased((at - 0.05) / 0.85) * (landing - memory[2:4]) + axes @ (reach, 0)
            return np.append(over, _LIFT * math.sin(math.pi * at) ** 2 - 0.004 * at)

        tick = hurry * period / STEP_SECONDS
        now, soon, later = foot(phase), foot(phase + tick / 2), foot(phase + tick)
        speed, push = (4 * soon - 3 * now - later) / period, 4 * (now - 2 * soon + later) / period**2
        aimed = memory[4] + wrapped(yaw - memory[4]) * eased(phase / 0.8)
        memory[0] += tick
        if memory[0] > 1 - tick / 2:
            memory[:2] = 0, 1 - swing
        return self._solve({1 - swing: 1.0}, pressure, HEIGHT, yaw, (now, speed, push, aimed))

    def catch_itself(self, foot: int) -> None:
        """Make the next `walk` step with that foot at once, as after a push."""
        self._memory[[1, 7, 8]] = foot, self.heading, _STEPS_TO_SHIFT

    def halt(self) -> Rows:
        """Walk on the spot until it is calm, and come to a stand that the servos can hold alone."""
        for step in range(200):
            if step >= 45 and self.phase == 0:
                between = (self.soles[LEFT] + self.soles[RIGHT])[:2] / 2
                if math.dist(self.capture, between) < 0.085 and math.dist(*self.soles) < 0.26:
                    break
            yield self.walk()
        for _ in range(70):
            yield self.stand()

    def towards(
        self, place: Vector, heading: float | None = None, speed: float = 0.5, kick: float = 0.0
    ) -> Floats:
        """Walk to (x, y), facing it while it is far, and `heading` once it is near."""
        offset = np.asarray(place)[:2] - self.centre[:2]
        far = math.hypot(*offset) > 0.6
        facing = bearing(offset) if far else self.heading if heading is None else heading
        velocity = np.clip(limited(1.2 * offset, speed) @ _flat(self.heading), (-0.25, -0.15), (speed, 0.15))
        return self.walk(velocity, float(np.clip(2 * wrapped(facing - self.heading), -0.7, 0.7)), kick)

    def _underfoot(self, foot: int, offset: Floats) -> Floats:
        axes = _flat(self._yaws[foot])
        return np.asarray(axes @ np.clip(offset @ axes, -_PRESSURE, _PRESSURE))

    def _jacobian(self, body: int, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Linear rows, then angular; the point's velocity; and its acceleration if no joint accelerates."""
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
        """The unknowns are the joints' accelerations, then each standing foot's force and moment.

        Args:
            loads: Each standing foot's share of the weight.
            pressure: (x, y) of the centre of pressure that is wanted.
            swing: The other foot's position, velocity, acceleration and heading.
        """
        model, data = self.world.model, self.world.data
        mujoco.mj_fullM(model, self._mass, data.qM)
        mass, bias = self._mass[self._dofs, self._dofs], data.qfrc_bias[self._dofs]
        angles, speeds, count = data.qpos[self._angles], data.qvel[self._dofs], len(bias)
        size = count + 6 * len(loads)
        rows, goals = [], []

        def want(weight: Vector | float, matrix: Floats, goal: Vector | float, at: int = 0) -> None:
            block = np.zeros((len(matrix), size))
            block[:, at : at + matrix.shape[1]] = matrix
            rows.append(block * np.reshape(weight, (-1, 1)))
            goals.append(np.multiply(goal, weight) + np.zeros(len(matrix)))

        def turn_to(body: int, heading: float, pitch: float = 0.0) -> Floats:
            goal = rotations.compose(
                rotations.from_rotvec((0, 0, heading)), rotations.from_rotvec((0, pitch, 0))
            )
            return rotations.rotvec_between(data.xquat[body], goal)

        supports: list[Floats] = []
        slack = pressure - sum(load * self.soles[foot][:2] for foot, load in loads.items())
        for foot, body in enumerate(self._feet):
            jacobian, velocity, drift = self._jacobian(body, self.soles[foot])
            if foot in loads:
                at = count + 6 * len(supports)
                supports.append(jacobian.T)
                planted = np.concatenate(
                    [(0, 0, -400 * max(self.soles[foot][2], 0)), 400 * turn_to(body, self._yaws[foot])]
                )
                want(30, jacobian, planted - 25 * velocity - drift)
                x, y = self._underfoot(foot, slack)
                want(10, np.array([[0, 0, -y, 1, 0, 0], [0, 0, x, 0, 1, 0]]), 0, at)
                want((0.01, 0.01, 0, 0, 0, 0.3), np.eye(6), 0, at)
            elif swing:
                place, speed, push, heading = swing
                miss = np.concatenate([place - self.soles[foot], turn_to(body, heading)])
                ahead = np.append(speed, (0, 0, 0)), np.append(push, (0, 0, 0))
                want((3, 3, 3, 1, 1, 1), jacobian, ahead[1] + 600 * miss + 40 * (ahead[0] - velocity) - drift)
        if len(loads) == 2:
            want(1, np.array([[0, 0, loads[RIGHT], 0, 0, 0, 0, 0, -loads[LEFT]]]), 0, count)
        jacobian, velocity, drift = self._jacobian(self._pelvis, data.xpos[self._pelvis])
        miss = np.append(height - data.xpos[self._pelvis, 2], turn_to(self._pelvis, yaw, lean))
        want((5, 1.5, 1.5, 0.5), jacobian[2:], 150 * miss - 22 * velocity[2:] - drift[2:])
        firmness = np.where(np.arange(len(angles)) < 12, 0.01, 0.5)
        want(firmness, np.eye(len(angles)), 150 * (self._posture - angles) - 22 * speeds[6:], 6)
        dynamics = np.hstack([mass, -np.hstack(supports)])
        want(30, dynamics[:6], -bias[:6])

        matrix, goal = np.vstack(rows), np.concatenate(goals)
        solved = np.linalg.solve(matrix.T @ matrix + 1e-6 * np.eye(size), matrix.T @ goal)
        torques, speeding, period = (
            dynamics[6:] @ solved + bias[6:],
            solved[6:count],
            1 / self.world.control_hz,
        )
        stiffness, damping = -model.actuator_biasprm[self.servos, 1:3].T
        damping = damping + model.dof_damping[self._dofs][6:]
        # The targets at which the servos exert those torques, on average over the coming period.
        mean_angles = angles + speeds[6:] * period / 2 + speeding * period**2 / 6
        return np.asarray(
            mean_angles + (torques + damping * (speeds[6:] + speeding * period / 2)) / stiffness
        )
