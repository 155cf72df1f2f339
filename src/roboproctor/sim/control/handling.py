"""Picking and placing from above, for the references of any `ArmWorld`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.world import Floats


def downward(heading: float) -> Floats:
    """Return the quaternion of a tip that points down.

    Args:
        heading: The direction along which its fingers open, in radians from +x towards +y.
    """
    return rotations.compose(rotations.from_rotvec((0, 0, heading)), (0, 1, 0, 0))


def nearest(heading: float, to: float, period: float) -> float:
    """Return the angle nearest `to` that differs from `heading` by whole periods, in radians."""
    return to + (heading - to + period / 2) % period - period / 2


class Handler(Mover):
    """A `Mover` that picks and places from above, with a robot's first arm.

    Points are (3,) in metres in the world frame, and headings are as for `downward`.

    Args:
        robot: The client.
        height: The tip's height while it travels, in metres.
        speed: Its speed while it travels, in metres per second.
    """

    def __init__(self, robot: Robot, height: float, speed: float = 0.35) -> None:
        super().__init__(robot)
        self.height, self.speed = height, speed
        self.neutral = rotations.heading(self.tip()[1])

    def drive(self, x: float, y: float, heading: float, speed: float = 0.4) -> None:
        before = rotations.heading(self._base()[1])
        super().drive(x, y, heading, speed)
        self.neutral += heading - before

    def grip(self, opening: float) -> None:
        """Open or shut the gripper: 0 is shut, and 1 is open."""
        self.set({"gripper": opening}, 0.3, 0.3)

    def sweep(self, offset: ArrayLike, speed: float, release: float) -> None:
        """Throw: move the tip in a straight line, and open the gripper on the way.

        Args:
            offset: The stroke, (3,) in metres.
            speed: Its mean speed, in metres per second.
            release: The share of the stroke's time after which the gripper opens.
        """
        start, facing = self.tip()
        knots = self._line({next(iter(self._chains)): (start + np.asarray(offset), facing)})[0]
        rows = self._rows(knots, float(np.linalg.norm(offset)) / speed, 0)
        rows[round(release * len(rows)) :, self._names.index("gripper")] = 1
        self.robot.act(rows, wait=True)
        self.row = rows[-1]

    def rise(self) -> None:
        """Move the tip straight up to the travelling height, if it is lower."""
        position = self.tip()[0]
        if position[2] < self.height - 0.005:
            self.move((*position[:2], self.height), speed=self.speed, rest=0)

    def over(self, point: ArrayLike, heading: float | None = None) -> None:
        """Rise, and move across to above `point`, turning to `heading` if one is given.

        The wrist turns by way of its starting heading, so that it stays within its limits.
        """
        self.rise()
        start, facing = self.tip()
        goal = np.array([*np.asarray(point)[:2], self.height])
        if heading is not None:
            now = nearest(rotations.heading(facing), self.neutral, math.tau)
            heading = nearest(heading, self.neutral, math.tau)
            if abs(heading - now) > 2.5:
                self.move((start + goal) / 2, downward((heading + now) / 2), speed=self.speed, rest=0)
        self.move(goal, None if heading is None else downward(heading), speed=self.speed, rest=0.1)

    def pick(self, point: ArrayLike, heading: float, period: float = math.pi, opening: float = 1.0) -> None:
        """Grip at `point`, and rise.

        Args:
            point: Where the tip is to be when the fingers shut.
            heading: The direction along which the fingers open.
            period: The object's symmetry: a heading that differs by whole periods does as well.
            opening: How far the gripper is open on the way down, from 0 to 1.
        """
        self.set({"gripper": opening}, 0.1, 0)
        self.over(point, nearest(heading, self.neutral, period))
        self.move(point)
        self.grip(0)
        self.rise()

    def place(self, body: str, goal: ArrayLike, heading: float | None = None, opening: float = 1.0) -> None:
        """Put down a body that is held, and rise.

        Args:
            body: Its name in the model.
            goal: Where its origin is to be.
            heading: The gripper's heading. By default it stays as it is.
            opening: How far the gripper opens to let go, from 0 to 1.
        """
        self.over(goal, heading)
        for above in (self.body(body)[0][2] - np.asarray(goal)[2], 0):
            self.shift(np.add(goal, (0, 0, above)) - self.body(body)[0], rest=0.15)
        self.grip(opening)
        self.rise()
