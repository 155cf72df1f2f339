"""Arm moves for references that see their world at every step."""

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rows, Vector, eased, polar, wait

LEAD = 0.06
"""Seconds by which targets must run ahead of a moving thing, to make up for the servos' lag."""


def forward(heading: float = 0.0, dip: float = 0.0) -> Floats:
    """A gripper that points along `heading`, and `dip` below the level, with its fingers opening sideways."""
    level = rotations.compose(rotations.from_rotvec((0, dip - math.pi / 2, 0)), downward(math.pi / 2))
    return rotations.compose(rotations.from_rotvec((0, 0, heading)), level)


class Guide:
    """Leads one arm's tip. Poses are in the world frame, and each move starts from the present targets."""

    def __init__(self, world: Any, arm: str = "arm") -> None:
        self.world, self._chain = world, world.chains[arm]
        names = [column.name for column in world.columns]
        self._joints = [names.index(column) for column in self._chain.columns]
        self._gripper, self._mobile = self._joints[-1] + 1, "base_x" in names

    def _base(self) -> tuple[Floats, Floats]:
        x, y, heading = self.world.hold()[:3] if self._mobile else (0, 0, 0)
        return np.array([x, y, 0.0]), rotations.from_rotvec((0, 0, heading))

    def pose(self) -> tuple[Floats, Floats]:
        (origin, turned), tip = self._base(), self._chain.forward(self.world.hold()[self._joints])
        return origin + rotations.as_matrix(turned) @ tip.position, rotations.compose(turned, tip.quaternion)

    def aim(self, position: Vector, facing: Vector) -> Floats:
        """The row that puts the tip there."""
        (origin, turned), row = self._base(), self.world.hold()
        local = (position - origin) @ rotations.as_matrix(turned)
        wanted = rotations.compose(rotations.inverse(turned), facing)
        row[self._joints] = self._chain.inverse(local, wanted, row[self._joints])[0]
        return np.asarray(row)

    def follow(self, path: Callable[[float], tuple[Vector, Vector]], seconds: float) -> Rows:
        """`path` gives the pose at each share of the time, from 0 to 1."""
        steps = max(1, round(seconds * self.world.control_hz))
        for step in range(1, steps + 1):
            yield self.aim(*path(step / steps))

    def chase(self, goal: Callable[..., Vector], facing: Vector | None, seconds: float) -> Rows:
        """Arrive at a goal that may move, and is asked for at each step."""
        start, faced = self.pose()
        turn = rotations.rotvec_between(faced, faced if facing is None else facing)

        def path(share: float) -> tuple[Floats, Floats]:
            share = eased(share)
            return start + share * (goal() - start), rotations.compose(
                rotations.from_rotvec(share * turn), faced
            )

        yield from self.follow(path, seconds)

    def move(
        self, position: Vector, facing: Vector | None = None, speed: float = 0.35, rest: float = 0.15
    ) -> Rows:
        start, faced = self.pose()
        turn = 0 if facing is None else rotations.angle_between(faced, facing)
        seconds = max(float(np.linalg.norm(position - start)), turn / 4) / speed + 0.15
        yield from self.chase(lambda: position, facing, seconds)
        yield from wait(self.world, rest)

    def shift(self, offset: Vector, speed: float = 0.35, rest: float = 0.15) -> Rows:
        yield from self.move(self.pose()[0] + offset, None, speed, rest)

    def open(self, opening: float) -> Floats:
        """The row that changes nothing but the gripper."""
        row = self.world.hold()
        row[self._gripper] = opening
        return np.asarray(row)

    def grip(self, opening: float) -> Rows:
        for value in np.linspace(self.world.hold()[self._gripper], opening, 15):
            yield self.open(value)
        yield from wait(self.world, 0.15)

    def square_to(self, heading: float, period: float = math.pi) -> Floats:
        """Pointing down, and opening along `heading` give or take whole periods, with the least turn."""
        return downward(nearest(heading, rotations.heading(self.pose()[1]), period))

    def pick(self, point: Vector, facing: Vector | None = None, rise: float = 0.12) -> Rows:
        """From above. With a `rise` of 0 it stays there."""
        yield from self.move(np.add(point, (0, 0, 0.1)), facing, rest=0)
        yield from self.move(point)
        yield from self.grip(0)
        yield from self.shift((0, 0, rise))

    def carry(self, body: str, position: Vector, facing: Vector | None = None, speed: float = 0.35) -> Rows:
        """Bring a held body's origin to `position`, and the body itself to the quaternion `facing`."""
        (tip, faced), now = self.pose(), self.world.orientation(body)
        turn = rotations.compose(now if facing is None else facing, rotations.inverse(now))
        lever = rotations.as_matrix(turn) @ (tip - self.world.position(body))
        yield from self.move(position + lever, rotations.compose(turn, faced), speed, rest=0.25)

    def put(self, body: str, position: Vector, facing: Vector | None = None, above: float = 0.08) -> Rows:
        """Set a held body down from above, and leave it."""
        yield from self.carry(body, np.add(position, (0, 0, above)), facing)
        yield from self.carry(body, position, facing, speed=0.15)
        yield from self.grip(1)
        yield from self.shift((0, 0, 0.1))

    def drive(self, place: Vector, heading: float, back: float = 0.0) -> Rows:
        """Take the base in a straight line, to face `place` from `back` metres away."""
        start = self.world.hold()
        end = np.concatenate(
            [np.subtract(np.asarray(place)[:2], polar(back, heading)[:2]), [heading], start[3:]]
        )
        steps = round(self.world.control_hz * max(0.5, *np.abs(end - start)[:3] * (2, 2, 1.2)))
        for step in range(steps + 10):
            yield start + eased(step / steps) * (end - start)


def together(world: Any, *moves: Rows) -> Rows:
    """Moves of different arms, at once."""
    for rows in zip_longest(*moves):
        held = world.hold()
        yield held + sum(row - held for row in rows if row is not None)
