"""Where the Go1 is, from its joints, its inertial unit and the forces on its feet."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot, points
from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped.body import (
    FOOT_RADIUS,
    FOOT_SHARE,
    PERIOD,
    UP,
    Body,
    Legs,
    skew,
)

_PLANTED = 15.0
"""The force from which a foot is taken to stand still, in newtons."""
_LAST_PUSH = 0.14
"""The speed that a jump still gains in the row in which the feet leave the ground, in m/s."""
_PICTURE_AGE = 3
"""The middle of its stated range, in rows."""
_DROP = 0.16
"""What lies further than this under the feet is not ground to tread on. In metres."""
_WEIGHING_ROWS = 8
_BARE_MASS, _BARE_CENTRE_HEIGHT, _PAYLOAD_HEIGHT = 12.6, -0.02, 0.12


class Odometer:
    """Drives the robot through its client, and keeps track of it by dead reckoning.

    Its frame has the inertial unit's axes, and its origin on the ground under the robot at the start.
    Making one takes a few rows, for which the robot stands still and weighs itself.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        readings = []
        for _ in range(_WEIGHING_ROWS):
            robot.act([robot.spec()["action"]["hold"]])
            readings.append(self._read())
        senses = {name: np.mean([one[name] for one in readings], axis=0) for name in readings[0]}
        legs, axes = Legs(senses["joint_pos"]), rotations.as_matrix(senses["orientation"])
        self._mass = float(senses["foot_force"].sum() / GRAVITY)
        balance_point = senses["foot_force"] @ legs.feet / senses["foot_force"].sum()
        payload = max(self._mass - _BARE_MASS, 0)
        height = (_BARE_MASS * _BARE_CENTRE_HEIGHT + payload * _PAYLOAD_HEIGHT) / self._mass
        balance_point += axes[2] * (height - balance_point[2])  # It is plumb above the centre of pressure.
        self._core = balance_point - FOOT_SHARE * legs.feet.sum(axis=0)
        body = self._body(senses, np.zeros(3), np.zeros(3))
        body = replace(body, centre=(FOOT_RADIUS - body.feet[:, 2].mean()) * UP)
        self._history = deque([body] * (_PICTURE_AGE + 1), maxlen=_PICTURE_AGE + 1)

    def sense(self) -> Body:
        """Return the present estimate."""
        return self._history[-1]

    def play(self, rows: Rows) -> None:
        """Play rows one at a time, and update the estimate after each."""
        for row in rows:
            self._robot.act([row])
            self._history.append(self._follow(self.sense(), self._read()))

    def look(self, size: tuple[int, int], sight: float) -> tuple[Floats, Floats]:
        """Take a picture, and return the points of raised ground in it, (n, 3), and their colours, (n, 3).

        Args:
            size: The picture's width and height, in pixels.
            sight: Points further than this from the robot are left out. In metres.
        """
        seen, then = self._robot.observe(["head"], depth=True, size=list(size)), self._history[0]
        offsets = (points(seen, "head") - then.balance_point) @ then.axes.T
        cloud = then.centre + offsets
        kept = (np.linalg.norm(offsets, axis=-1) < sight) & (cloud[..., 2] > then.feet[:, 2].mean() - _DROP)
        return cloud[kept], seen["images"]["head"][kept].astype(float)

    def _read(self) -> dict[str, Any]:
        return {name: np.asarray(value) for name, value in self._robot.observe([])["proprio"].items()}

    def _body(self, senses: dict[str, Any], centre: Floats, velocity: Floats) -> Body:
        legs, orientation = Legs(senses["joint_pos"]), senses["orientation"]
        spin = rotations.as_matrix(orientation) @ senses["gyro"]
        balance_point = self._core + FOOT_SHARE * legs.feet.sum(axis=0)
        return Body(
            centre, velocity, orientation, spin, legs, senses["foot_force"], self._mass, balance_point
        )

    def _follow(self, last: Body, senses: dict[str, Any]) -> Body:
        """Move the estimate on by a row: as planted feet roll without slipping, or else in free fall."""
        velocity = last.velocity - GRAVITY * PERIOD * UP
        body = self._body(senses, last.centre + PERIOD * (last.velocity + velocity) / 2, velocity)
        planted = np.minimum(last.forces, body.forces) > _PLANTED
        if not planted.any():
            lifts_off = last.forces.max() > _PLANTED and last.velocity[2] > 1
            return replace(body, velocity=velocity + lifts_off * _LAST_PUSH * UP)
        weights = planted * body.forces / (planted @ body.forces)
        legs, axes, rates = body.legs, body.axes, senses["joint_vel"].reshape(4, 3)

        def rolled(joints: Floats, trunk: Floats) -> Floats:
            return np.asarray(FOOT_RADIUS * (trunk + np.vecmat(joints, legs.joint_axes) @ axes.T) @ skew(UP))

        turn = rotations.rotvec_between(last.orientation, body.orientation)
        shift = last.feet + rolled(legs.angles - last.legs.angles, turn) - body.feet
        moving = np.vecmat(rates, legs.jacobians)
        relative = (moving - FOOT_SHARE * moving.sum(axis=0)) @ axes.T
        relative += (body.feet - body.centre) @ skew(body.spin).T
        velocity = weights @ (rolled(rates, body.spin) - relative)
        return replace(body, centre=body.centre + weights @ shift, velocity=velocity)
