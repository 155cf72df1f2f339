"""Ground that is a row of flat slabs along the world's x axis, and where to tread on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import Vector
from roboproctor.sim.world import Floats

_HALF_FOOT = 0.105
_CLEARANCE = 0.09
"""The least room between a toe or a heel and the side of a higher slab, in metres."""
_HIGH = 0.03
"""A slab that is higher by this many metres gets all of that room."""


@dataclass(frozen=True)
class Slab:
    """A flat piece of ground. Lengths are in metres, in the world frame.

    Attributes:
        near: The x at which it begins.
        far: The x at which it ends.
        plane: (a, b, c), where its top is z = a + b x + c y.
    """

    near: float
    far: float
    plane: tuple[float, float, float]

    def height(self, place: Vector) -> float:
        """Return the z of its plane at a place's x and y."""
        return float(self.plane[0] + self.plane[1] * place[0] + self.plane[2] * place[1])

    @property
    def orientation(self) -> Floats:
        """The quaternion of a thing that lies flat on it, facing +x."""
        _, along, across = self.plane
        pitch, roll = -math.atan(along), math.atan(across / math.hypot(1, along))
        return rotations.compose(rotations.from_rotvec((0, pitch, 0)), rotations.from_rotvec((roll, 0, 0)))


FLOOR = Slab(-math.inf, math.inf, (0, 0, 0))


def slab_at(slabs: Sequence[Slab], x: float) -> Slab:
    """Return the last of the slabs that begins before `x`, or else the floor."""
    return next((slab for slab in reversed(slabs) if slab.near <= x), FLOOR)


def footholds(slabs: Sequence[Slab], start: float, end: float, stride: float) -> list[float]:
    """Return the x of each footfall from `start` to `end`, both included, such that none is on an edge.

    Args:
        stride: The longest step between two places on one slab, in metres.
    """
    stops = [start]
    for before, after in pairwise([FLOOR, *slabs]):
        edge = min(before.far, after.near)
        rise = after.height((after.near, 0)) - before.height((edge, 0))
        room, upward = (
            max(_CLEARANCE - (after.near - edge), 0),
            float(np.interp(rise, (-_HIGH, _HIGH), (0, 1))),
        )
        stops += [edge - _HALF_FOOT - room * upward, after.near + _HALF_FOOT + room * (1 - upward)]
    stops.append(max(end, stops[-1]))
    return [
        float(x)
        for first, last in zip(stops[::2], stops[1::2], strict=True)
        for x in np.linspace(first, last, 1 + max(math.ceil((last - first) / stride), 1))
    ]
