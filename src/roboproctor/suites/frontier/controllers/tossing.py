"""Tosses of a pan on a UR5e, as a few key poses that are joined by straight lines in the joints' space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import smoothstep
from roboproctor.sim.world import Floats

InverseKinematics = Callable[[Floats, Floats, Floats], Floats]
"""Given the tip's position and quaternion, and joints to search from, returns joints that put it there."""

STANCE = np.array([0.9, 0.133, 0.25])
"""Where the pan tosses from. Its handle is then in the arm's plane, and the shoulder alone lifts it."""
LEVEL = np.array([1.0, 0, 0, 0])
"""The quaternion of a pan that is level, with its handle along +x."""
BACK = np.array([-1.0, 0, 0])
"""The direction in which the arm can spin a thing fastest, since three joints then turn together."""
STEPS = 80
"""How many rows a toss has."""
_PERIOD, _RETURN, _FIRST_CATCHING_KEY, _TALL = 0.02, 0.3, 3, 0.028

# A toss has five keys: wound up, mid-stroke, released, under the falling thing, and having given way to it.
# Each is the seconds since the last; the metres along the turn, along +x and up; and the tilt in radians.
# These were tuned by search, over blocks of many shapes, places and headings.
LEFT_TURN = np.array(
    [
        (0.399, -0.003, -0.014, -0.123, -0.328),
        (0.105, 0.002, -0.001, 0.013, 0.045),
        (0.088, 0.002, -0.002, 0.134, 0.352),
        (0.198, -0.011, -0.008, 0.045, -0.348),
        (0.14, 0.002, -0.004, -0.11, -0.222),
    ]
)
RIGHT_TURN = np.array(
    [
        (0.4, 0.016, -0.004, -0.121, -0.297),
        (0.105, -0.006, -0.007, 0.004, 0.021),
        (0.096, 0.003, -0.002, 0.14, 0.336),
        (0.209, -0.006, 0.002, 0.046, -0.306),
        (0.141, 0.019, -0.014, -0.106, -0.153),
    ]
)
BACK_TURN = np.array(
    [
        (0.401, -0.002, 0.001, -0.122, -0.249),
        (0.091, -0.015, 0.012, -0.012, 0.09),
        (0.099, -0.007, 0.01, 0.136, 0.393),
        (0.189, -0.005, -0.006, 0.04, -0.211),
        (0.147, -0.008, 0.007, -0.088, -0.189),
    ]
)
HALF_TURN = np.array(
    [
        (0.4, -0.026, 0.019, -0.157, -0.419),
        (0.082, 0.021, 0.015, 0.076, 0.19),
        (0.109, -0.033, -0.008, 0.225, 0.386),
        (0.237, -0.014, -0.02, 0.094, -0.18),
        (0.182, 0.036, 0.033, -0.214, -0.354),
    ]
)
END_OVER_END = np.array(
    [
        (0.401, -0.031, 0.023, -0.176, -0.238),
        (0.049, 0.034, 0.016, 0.043, 0.301),
        (0.113, -0.056, -0.01, 0.24, 0.389),
        (0.282, -0.013, -0.008, 0.034, -0.199),
        (0.172, 0.086, 0.035, -0.176, -0.196),
    ]
)
SPREAD = np.array([0.008, 0.009, 0.009, 0.01, 0.04])
"""The standard deviation with which a search should vary each part of a key."""


def quarter_turn(towards: Floats) -> Floats:
    """Return the keys, (5, 5), that bring down the face whose level, outward normal is `towards`, (3,)."""
    if towards @ BACK > abs(towards[1]):
        return BACK_TURN
    return LEFT_TURN if towards[1] > 0 else RIGHT_TURN


def half_turn(height: float) -> Floats:
    """Return the keys, (5, 5), that turn over backwards a thing whose middle is `height` metres up."""
    return END_OVER_END if height > _TALL else HALF_TURN


def glide(start: Floats, end: Floats, seconds: float) -> Floats:
    """Return rows, (steps, joints), that go from one row to another, starting and stopping gently."""
    steps = round(seconds / _PERIOD)
    return np.array([start + smoothstep(step / steps) * (end - start) for step in range(1, steps + 1)])


@dataclass(frozen=True)
class Toss:
    """One toss from `STANCE`, which ends there too. The catch is made with the middle of the pan.

    Attributes:
        inverse: The arm's inverse kinematics.
        stance: The joints at `STANCE`.
        place: The middle of what is tossed, (3,) in the pan's frame.
        towards: The level unit vector, (3,) in the world frame, towards which its top is to turn.
    """

    inverse: InverseKinematics
    stance: Floats
    place: Floats
    towards: Floats

    def rows(self, keys: Floats) -> Floats:
        """Return the rows, (`STEPS`, joints), that pass through `keys`."""
        poses = [self.stance, *(self._joints(index, key) for index, key in enumerate(keys)), self.stance]
        times = np.cumsum([0, *np.maximum(keys[:, 0], _PERIOD), _RETURN])
        reached = np.interp(np.arange(1, STEPS + 1) * _PERIOD, times, np.arange(len(times)))
        leg = np.minimum(reached.astype(int), len(keys))
        share = reached - leg
        gentle = (leg == 0) | (leg == len(keys))
        share[gentle] = [smoothstep(part) for part in share[gentle]]
        return np.asarray(np.array(poses)[leg] + share[:, None] * np.diff(poses, axis=0)[leg])

    def _joints(self, index: int, key: Floats) -> Floats:
        _, along, out, up, tilt = key
        facing = rotations.from_rotvec(tilt * np.cross((0, 0, 1), self.towards))
        height = self.place * (0, 0, 1)
        pivot = STANCE + height + along * self.towards + (out, 0, up)
        lever = self.place if index < _FIRST_CATCHING_KEY else height
        return self.inverse(pivot - rotations.as_matrix(facing) @ lever, facing, self.stance)
