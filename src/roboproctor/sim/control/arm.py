"""Cartesian moves for a UR5e, for references that read the world at every step.

For a reference that plays through the client, see `Mover` and `Handler`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import Vector, polar, smoothstep
from roboproctor.sim.world import Floats

SERVO_LEAD = 0.06
"""Seconds by which targets must run ahead of a moving thing, to make up for the servos' lag."""


def forward(heading: float = 0.0, dip: float = 0.0) -> Floats:
    """Return the quaternion of a gripper that points ahead, with its fingers opening sideways.

    Args:
        heading: Where it points seen from above, in radians from +x towards +y.
        dip: How far below the horizontal it points, in radians.
    """
    level = rotations.compose(rotations.from_rotvec((0, dip - math.pi / 2, 0)), downward(math.pi / 2))
    return rotations.compose(rotations.from_rotvec((0, 0, heading)), level)


class ArmController:
    """Moves one arm's tip by inverse kinematics. It does not avoid obstacles.

    Positions are (3,) in metres and each `facing` is a quaternion (w, x, y, z), all in the world frame.
    A move starts from the present targets, yields rows, and leaves the columns of any other arm as they are.

    Args:
        world: The world that the rows are played on.
        arm: The arm's name, which is "left" or "right" where there are two.
    """

    def __init__(self, world: Any, arm: str = "arm") -> None:
        self.world, self._chain = world, world.chains[arm]
        names = [column.name for column in world.columns]
        self._joints = [names.index(column) for column in self._chain.columns]
        self._gripper, self._mobile = self._joints[-1] + 1, "base_x" in names

    def _base_pose(self) -> tuple[Floats, Floats]:
        x, y, heading = self.world.hold()[:3] if self._mobile else (0, 0, 0)
        return np.array([x, y, 0.0]), rotations.from_rotvec((0, 0, heading))

    def pose(self) -> tuple[Floats, Floats]:
        """Return the position and the quaternion at which the present targets put the tip."""
        (origin, base_rotation), tip = self._base_pose(), self._chain.forward(self.world.hold()[self._joints])
        return origin + rotations.as_matrix(base_rotation) @ tip.position, rotations.compose(
            base_rotation, tip.quaternion
        )

    def aim(self, position: Vector, facing: Vector) -> Floats:
        """Return the one row whose targets put the tip at that pose, or as near to it as the arm reaches."""
        (origin, base_rotation), row = self._base_pose(), self.world.hold()
        local = (position - origin) @ rotations.as_matrix(base_rotation)
        wanted = rotations.compose(rotations.inverse(base_rotation), facing)
        row[self._joints] = self._chain.inverse(local, wanted, row[self._joints])[0]
        return np.asarray(row)

    def follow(self, path: Callable[[float], tuple[Vector, Vector]], seconds: float) -> Rows:
        """Follow a path for `seconds`. `path` maps a fraction from 0 to 1 to a position and a quaternion."""
        steps = max(1, round(seconds * self.world.control_hz))
        for step in range(1, steps + 1):
            yield self.aim(*path(step / steps))

    def track(self, goal: Callable[..., Vector], facing: Vector | None, seconds: float) -> Rows:
        """Arrive in `seconds` at a position that may move. `goal()` is asked for it at each step.

        With a `facing` of None, the tip keeps its orientation.
        """
        start, start_facing = self.pose()
        turn = rotations.rotvec_between(start_facing, start_facing if facing is None else facing)

        def path(fraction: float) -> tuple[Floats, Floats]:
            fraction = smoothstep(fraction)
            return start + fraction * (goal() - start), rotations.compose(
                rotations.from_rotvec(fraction * turn), start_facing
            )

        yield from self.follow(path, seconds)

    def move(
        self, position: Vector, facing: Vector | None = None, speed: float = 0.35, rest: float = 0.15
    ) -> Rows:
        """Move the tip along a straight line, starting and stopping gently.

        Args:
            facing: With None, the tip keeps its orientation.
            speed: The mean speed, in m/s. A turn of 4 rad counts as a metre.
            rest: Seconds to hold still at the end, while the servos catch up.
        """
        start, start_facing = self.pose()
        turn = 0 if facing is None else rotations.angle_between(start_facing, facing)
        seconds = max(float(np.linalg.norm(position - start)), turn / 4) / speed + 0.15
        yield from self.track(lambda: position, facing, seconds)
        yield from wait(self.world, rest)

    def shift(self, offset: Vector, speed: float = 0.35, rest: float = 0.15) -> Rows:
        """Move the tip by `offset`, as `move` does, and keep its orientation."""
        yield from self.move(self.pose()[0] + offset, None, speed, rest)

    def gripper_row(self, opening: float) -> Floats:
        """Return the one row that changes nothing but the gripper's opening, from 0 (shut) to 1."""
        row = self.world.hold()
        row[self._gripper] = opening
        return np.asarray(row)

    def grip(self, opening: float) -> Rows:
        """Bring the gripper to an opening from 0 (shut) to 1, in under half a second."""
        for value in np.linspace(self.world.hold()[self._gripper], opening, 15):
            yield self.gripper_row(value)
        yield from wait(self.world, 0.15)

    def downward_along(self, heading: float, period: float = math.pi) -> Floats:
        """Return the quaternion of a gripper that points down and opens along `heading`, in radians.

        The heading is changed by whole periods, to need the least turn from the present one.
        """
        return downward(nearest(heading, rotations.heading(self.pose()[1]), period))

    def pick(self, point: Vector, facing: Vector | None = None, rise: float = 0.12) -> Rows:
        """Come down on `point` from 10 cm above it, shut the gripper, and rise by `rise` metres."""
        yield from self.move(np.add(point, (0, 0, 0.1)), facing, rest=0)
        yield from self.move(point)
        yield from self.grip(0)
        yield from self.shift((0, 0, rise))

    def carry(self, body: str, position: Vector, facing: Vector | None = None, speed: float = 0.35) -> Rows:
        """Bring a held body's origin to `position`, and the body itself to the quaternion `facing`."""
        (tip, start_facing), now = self.pose(), self.world.orientation(body)
        turn = rotations.compose(now if facing is None else facing, rotations.inverse(now))
        lever = rotations.as_matrix(turn) @ (tip - self.world.position(body))
        yield from self.move(position + lever, rotations.compose(turn, start_facing), speed, rest=0.25)

    def place(self, body: str, position: Vector, facing: Vector | None = None, above: float = 0.08) -> Rows:
        """Lower a held body to `position` from `above` metres higher, let it go, and rise 10 cm."""
        yield from self.carry(body, np.add(position, (0, 0, above)), facing)
        yield from self.carry(body, position, facing, speed=0.15)
        yield from self.grip(1)
        yield from self.shift((0, 0, 0.1))

    def drive(self, place: Vector, heading: float, back: float = 0.0) -> Rows:
        """Drive a mobile base in a straight line, to face `place` along `heading` from `back` metres away."""
        start = self.world.hold()
        end = np.concatenate(
            [np.subtract(np.asarray(place)[:2], polar(back, heading)[:2]), [heading], start[3:]]
        )
        steps = round(self.world.control_hz * max(0.5, *np.abs(end - start)[:3] * (2, 2, 1.2)))
        for step in range(steps + 10):
            yield start + smoothstep(step / steps) * (end - start)
