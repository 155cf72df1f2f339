"""Moves of a level poker on a UR5e: slow ones about a stack, and fast strikes along the poker."""

import math
from dataclasses import dataclass

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import polar, smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.tossing import InverseKinematics

PERIOD = 0.02
"""Of a row, in seconds."""
RUN_UP, FOLLOW_THROUGH = 0.09, 0.11
"""How far short of a bar a strike starts, and how far past the bar's near end it stops, in metres."""
_SERVO_LAG, _JOINT_SPEED, _ACCELERATION, _BRAKING = 0.05, 3.1, 18.0, 16.0
"""In seconds, rad/s, and m/s^2."""
_KNOTS, _SUBSTEPS = 9, 4


@dataclass
class Poker:
    """Makes rows, (steps, joints), for one move after another. Positions are (3,) in the world frame.

    Attributes:
        inverse: The arm's inverse kinematics.
        pivot: The point that the poker swings round when its heading changes.
        row: The last row that was made.
        position: Where that row puts the tip.
        heading: Where that row points the poker, in radians from +x towards +y.
    """

    inverse: InverseKinematics
    pivot: Floats
    row: Floats
    position: Floats
    heading: float = 0.0

    def place(self, position: Floats, heading: float) -> Floats:
        """Return the one row that puts the tip at `position`, which should be near."""
        self.position, self.heading = position, heading
        self.row = self.inverse(position, rotations.from_rotvec((0, 0, heading)), self.row)
        return self.row

    def move(self, position: Floats, heading: float | None = None, speed: float = 0.25) -> Floats:
        """Go to `position`, starting and stopping gently. `speed` is about the mean, in m/s."""
        first, last = self.heading, self.heading if heading is None else heading
        start, end = (self.position - self.pivot) @ _axes(first), (position - self.pivot) @ _axes(last)
        steps = math.ceil((0.2 + max(math.dist(start, end) / speed, 0.8 * abs(last - first))) / PERIOD)
        rows = []
        for share in (smoothstep(step / steps) for step in range(1, steps + 1)):
            now = first + share * (last - first)
            rows.append(self.place(self.pivot + _axes(now) @ (start + share * (end - start)), now))
        return np.array(rows)

    def strike(self, length: float, effort: float = 0.95) -> Floats:
        """Thrust the tip straight ahead by `length` metres, leading the servos so that it keeps its line.

        Args:
            effort: The share of the fastest joint's top speed that is used.
        """
        start, ahead, knots = self.position, polar(1, self.heading), np.linspace(0, length, _KNOTS)
        joints = np.array([self.place(start + distance * ahead, self.heading) for distance in knots])
        path = np.polynomial.polynomial.polyfit(knots, joints, 4)
        slope = np.polynomial.polynomial.polyder(path)
        rows, distance, speed, tick = [], 0.0, 0.0, PERIOD / _SUBSTEPS
        while distance < length:
            rate = np.polynomial.polynomial.polyval(distance, slope)
            rows.append(np.polynomial.polynomial.polyval(distance, path) + _SERVO_LAG * speed * rate)
            fastest = effort * _JOINT_SPEED / np.abs(rate).max()
            speed += tick * min(_ACCELERATION, (fastest - speed) / _SERVO_LAG)
            speed = min(speed, math.sqrt(2 * _BRAKING * (length - distance)))
            distance += tick * speed
        return np.array([*rows[_SUBSTEPS::_SUBSTEPS], *[self.row] * 6])


def _axes(heading: float) -> Floats:
    return rotations.as_matrix(rotations.from_rotvec((0, 0, heading)))
