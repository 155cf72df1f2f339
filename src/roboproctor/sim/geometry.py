"""Small functions of points and angles, for scenes, checks and controllers. See also `rotations`."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.world import Floats

GRAVITY = 9.81
"""In m/s²."""
Vector = Floats | Sequence[float]


def polar(radius: float, angle: float, z: float = 0.0) -> Floats:
    """Return the point, (3,), at `radius` from the z axis and `angle` radians from +x towards +y."""
    return np.array([radius * math.cos(angle), radius * math.sin(angle), z])


def bearing(offset: ArrayLike) -> float:
    """Return the direction of a vector seen from above, in radians from +x towards +y."""
    x, y = np.asarray(offset)[:2]
    return math.atan2(y, x)


def wrap_angle(angle: float) -> float:
    """Return the same direction as an angle from -pi to pi."""
    return (angle + math.pi) % math.tau - math.pi


def clip_norm(vector: ArrayLike, length: float) -> Floats:
    """Return the vector, shortened to `length` if it is longer."""
    values = np.asarray(vector, float)
    return np.asarray(values * min(1.0, length / (math.hypot(*values) or length)))


def smoothstep(fraction: float) -> float:
    """Rise from 0 to 1 as `fraction` does, starting and stopping gently. It is flat outside that range."""
    fraction = min(max(fraction, 0.0), 1.0)
    return fraction * fraction * (3 - 2 * fraction)
