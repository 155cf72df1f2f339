"""A trot for the Go1's references: diagonal pairs in turn, with feet placed by the trunk's speed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rows, bearing, eased, limited, wrapped

_SIGNS = np.array([(1, -1), (1, 1), (-1, -1), (-1, 1)])
"""Ahead and left, for the legs in the order of the columns."""
_HIPS, _THIGH_OUT, _BONE = np.column_stack([_SIGNS * (0.1881, 0.04675), np.zeros(4)]), 0.08, 0.213
_UNDER_HIPS = np.column_stack([_SIGNS * (0.1881, 0.13), np.zeros(4)])
_STEPS_A_SWING = 10


def joints_for(feet: Floats) -> Floats:
    """(12,) angles that put the feet, (4, 3) in the trunk's frame, in place."""
    (x, y, z), out = (feet - _HIPS).T, _SIGNS[:, 1] * _THIGH_OUT
    down = np.sqrt(np.maximum(y * y + z * z - out * out, 1e-4))
    knee = -2 * np.arccos(np.clip(np.hypot(x, down) / (2 * _BONE), 0.17, 0.9))
    return np.column_stack(
        [np.arctan2(y, -z) - np.arctan2(out, down), np.arctan2(-x, down) - knee / 2, knee]
    ).ravel()


class Trot:
    """`height` is of the hips above the feet, and `lift` of a swinging foot, in metres.

    Args:
        terrain: The height of the ground at a point of the world.
    """

    def __init__(
        self,
        world: Any,
        height: float = 0.28,
        lift: float = 0.07,
        terrain: Callable[[Floats], float] = lambda _: 0.0,
    ) -> None:
        self.world, self.height, self.lift, self._terrain = world, height, lift, terrain
        self._trim, self._base = np.zeros(3), 0.0
        self._feet, self._left_at = _UNDER_HIPS.copy(), _UNDER_HIPS.copy()
        self._step, self._velocity, self._height = 0, np.zeros(3), 0.28

    def walk(self, velocity: ArrayLike = (0, 0), turn: float = 0.0) -> Floats:
        """The next row, at (ahead, left) metres a second and `turn` radians a second."""
        world, period = self.world, 1 / self.world.control_hz
        self._velocity += limited(np.append(velocity, 0) - self._velocity, 1.2 * period)
        self._height += np.clip(self.height - self._height, -0.002, 0.002)
        level = rotations.from_rotvec((0, 0, world.heading("trunk")))
        drift = world.velocity("trunk") @ rotations.as_matrix(level) * (1, 1, 0)
        lean = rotations.rotvec_between(
            (1, 0, 0, 0), rotations.compose(rotations.inverse(level), world.orientation("trunk"))
        )
        pair, tick = divmod(self._step, _STEPS_A_SWING)
        swinging, phase = (_SIGNS.prod(axis=1) > 0) == pair % 2, (tick + 1) / _STEPS_A_SWING
        self._step += 1
        if tick == 0:
            self._left_at = self._feet.copy()
        self._trim = limited(self._trim + 1.5 * period * (self._velocity - drift), 0.3)
        ground = self._velocity + self._trim + np.cross((0, 0, turn), _UNDER_HIPS)
        landing = _UNDER_HIPS + ground * _STEPS_A_SWING * period / 2 + 0.08 * (drift - self._velocity)
        origin = world.position("trunk") + world.velocity("trunk") * (1 - phase) * _STEPS_A_SWING * period
        landing[:, 2] = [self._terrain(origin + rotations.as_matrix(level) @ place) for place in landing]
        in_air = self._left_at + eased(phase) * (landing - self._left_at)
        self._feet = np.where(swinging[:, None], in_air, self._feet - ground * period)
        self._base += 0.15 * (self._feet[:, 2].mean() - self._base)
        feet = self._feet.copy()
        feet[:, 2] += swinging * self.lift * math.sin(math.pi * phase) - self._height - self._base
        # Standing legs push the trunk back to level, and swinging ones reach for where the floor is.
        return joints_for(feet + np.where(swinging, -0.5, 0.3)[:, None] * np.cross(lean, feet * (1, 1, 0)))

    def towards(self, place: ArrayLike, heading: float | None = None, speed: float = 0.5) -> Floats:
        offset, now = (np.asarray(place) - self.world.position("trunk"))[:2], self.world.heading("trunk")
        if heading is None:
            heading = bearing(offset) if math.hypot(*offset) > 0.35 else now
        ahead, left = (
            limited(2 * offset, speed) @ rotations.as_matrix(rotations.from_rotvec((0, 0, now)))[:2, :2]
        )
        return self.walk(
            (max(ahead, -0.2), np.clip(left, -0.2, 0.2)), np.clip(2.5 * wrapped(heading - now), -1, 1)
        )

    def go(
        self, place: ArrayLike, heading: float | None = None, speed: float = 0.5, near: float = 0.07
    ) -> Rows:
        """It gives up if it falls over, or after 25 s."""
        for _ in range(1250):
            if (
                math.dist(np.asarray(place)[:2], self.world.position("trunk")[:2]) < near
                or self.world.tilt("trunk") > 1
            ):
                return
            yield self.towards(place, heading, speed)

    def halt(self) -> Rows:
        for _ in range(3 * _STEPS_A_SWING - self._step % _STEPS_A_SWING):
            yield self.walk()
        yield from [joints_for(_UNDER_HIPS - (0, 0, 0.28))] * 30
