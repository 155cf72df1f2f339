"""A trot for the Go1, for references that read the world at every step."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, clip_norm, smoothstep, wrap_angle
from roboproctor.sim.world import Floats

_SIGNS = np.array([(1, -1), (1, 1), (-1, -1), (-1, 1)])
"""For each leg, in the order of the columns: 1 or -1 for front or rear, and for left or right."""
_HIPS, _THIGH_OUT, _LINK_LENGTH = np.column_stack([_SIGNS * (0.1881, 0.04675), np.zeros(4)]), 0.08, 0.213
_UNDER_HIPS = np.column_stack([_SIGNS * (0.1881, 0.13), np.zeros(4)])
_SWING_STEPS = 10


def leg_angles(feet: Floats) -> Floats:
    """Return the (12,) joint angles that put the feet at `feet`, (4, 3) in metres in the trunk's frame.

    The legs are in the order of the columns: front right, front left, rear right, rear left.
    """
    (x, y, z), out = (feet - _HIPS).T, _SIGNS[:, 1] * _THIGH_OUT
    down = np.sqrt(np.maximum(y * y + z * z - out * out, 1e-4))
    knee = -2 * np.arccos(np.clip(np.hypot(x, down) / (2 * _LINK_LENGTH), 0.17, 0.9))
    return np.column_stack(
        [np.arctan2(y, -z) - np.arctan2(out, down), np.arctan2(-x, down) - knee / 2, knee]
    ).ravel()


class TrotController:
    """Trots with diagonal pairs of legs in turn, and places the feet by the trunk's velocity.

    It keeps the gait's state, so play every row that it gives, and make a new one after a `load`.

    Args:
        world: The world that the rows are played on.
        height: Of the hips above the feet, in metres. The attribute may be changed while it walks.
        lift: How high a swinging foot rises, in metres. So may this one.
        terrain: Returns the height of the ground at a point of the world, (3,).
    """

    def __init__(
        self,
        world: Any,
        height: float = 0.28,
        lift: float = 0.07,
        terrain: Callable[[Floats], float] = lambda _: 0.0,
    ) -> None:
        self.world, self.height, self.lift, self._terrain = world, height, lift, terrain
        self._trim, self._ground_level = np.zeros(3), 0.0
        self._feet, self._lift_off = _UNDER_HIPS.copy(), _UNDER_HIPS.copy()
        self._step, self._velocity, self._height = 0, np.zeros(3), 0.28

    def walk(self, velocity: ArrayLike = (0, 0), turn: float = 0.0) -> Floats:
        """Return the next row, for a `velocity` of (ahead, left) m/s and a `turn` of so many rad/s."""
        world, period = self.world, 1 / self.world.control_hz
        self._velocity += clip_norm(np.append(velocity, 0) - self._velocity, 1.2 * period)
        self._height += np.clip(self.height - self._height, -0.002, 0.002)
        level = rotations.from_rotvec((0, 0, world.heading("trunk")))
        measured = world.velocity("trunk") @ rotations.as_matrix(level) * (1, 1, 0)
        tilt = rotations.rotvec_between(
            (1, 0, 0, 0), rotations.compose(rotations.inverse(level), world.orientation("trunk"))
        )
        pair, tick = divmod(self._step, _SWING_STEPS)
        swinging, phase = (_SIGNS.prod(axis=1) > 0) == pair % 2, (tick + 1) / _SWING_STEPS
        self._step += 1
        if tick == 0:
            self._lift_off = self._feet.copy()
        self._trim = clip_norm(self._trim + 1.5 * period * (self._velocity - measured), 0.3)
        ground = self._velocity + self._trim + np.cross((0, 0, turn), _UNDER_HIPS)
        landing = _UNDER_HIPS + ground * _SWING_STEPS * period / 2 + 0.08 * (measured - self._velocity)
        origin = world.position("trunk") + world.velocity("trunk") * (1 - phase) * _SWING_STEPS * period
        landing[:, 2] = [self._terrain(origin + rotations.as_matrix(level) @ place) for place in landing]
        in_air = self._lift_off + smoothstep(phase) * (landing - self._lift_off)
        self._feet = np.where(swinging[:, None], in_air, self._feet - ground * period)
        self._ground_level += 0.15 * (self._feet[:, 2].mean() - self._ground_level)
        feet = self._feet.copy()
        feet[:, 2] += swinging * self.lift * math.sin(math.pi * phase) - self._height - self._ground_level
        # Standing legs push the trunk back to level, and swinging ones reach for where the floor is.
        return leg_angles(feet + np.where(swinging, -0.5, 0.3)[:, None] * np.cross(tilt, feet * (1, 1, 0)))

    def towards(self, place: ArrayLike, heading: float | None = None, speed: float = 0.5) -> Floats:
        """Return the next row of a walk towards `place`, whose x and y are in the world frame.

        Args:
            heading: Which way to face, in radians. By default it faces the place until it is within 35 cm.
            speed: The most that it walks at, in m/s.
        """
        offset, now = np.asarray(place)[:2] - self.world.position("trunk")[:2], self.world.heading("trunk")
        if heading is None:
            heading = bearing(offset) if math.hypot(*offset) > 0.35 else now
        ahead, left = (
            clip_norm(2 * offset, speed) @ rotations.as_matrix(rotations.from_rotvec((0, 0, now)))[:2, :2]
        )
        return self.walk(
            (max(ahead, -0.2), np.clip(left, -0.2, 0.2)), np.clip(2.5 * wrap_angle(heading - now), -1, 1)
        )

    def walk_to(
        self, place: ArrayLike, heading: float | None = None, speed: float = 0.5, near: float = 0.07
    ) -> Rows:
        """Walk as `towards` does, until the trunk is within `near` metres of `place`, seen from above.

        It gives up if it falls over, or after 25 s. It ends in a trot, so follow it with `halt`.
        """
        for _ in range(1250):
            if (
                math.dist(np.asarray(place)[:2], self.world.position("trunk")[:2]) < near
                or self.world.tilt("trunk") > 1
            ):
                return
            yield self.towards(place, heading, speed)

    def halt(self) -> Rows:
        """Trot on the spot for about half a second, and then stand on all four feet."""
        for _ in range(3 * _SWING_STEPS - self._step % _SWING_STEPS):
            yield self.walk()
        yield from [leg_angles(_UNDER_HIPS - (0, 0, 0.28))] * 30
