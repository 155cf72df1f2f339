"""Rotations as unit quaternions (w, x, y, z), in numpy alone, since not every suite has scipy or MuJoCo."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def from_rotvec(turn: ArrayLike) -> Floats:
    """Return the quaternion of a rotation about the vector `turn`, (3,), by its length in radians."""
    vector = np.asarray(turn, float)
    half = math.hypot(*vector) / 2
    return np.array([math.cos(half), *(vector * (math.sin(half) / (2 * half) if half else 0.5))])


def compose(then: ArrayLike, first: ArrayLike) -> Floats:
    """Return the rotation `first` followed by `then`, both about the world's axes."""
    (a, b, c, d), (w, x, y, z) = np.asarray(then, float).tolist(), np.asarray(first, float).tolist()
    return np.array(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ]
    )


def inverse(quaternion: ArrayLike) -> Floats:
    """Return the rotation that undoes a unit quaternion."""
    return np.asarray(np.multiply(quaternion, (1, -1, -1, -1)), float)


def rotvec_between(start: ArrayLike, end: ArrayLike) -> Floats:
    """Return the shortest rotation from `start` to `end`, as a rotation vector (3,) in the world frame."""
    change = compose(end, inverse(start))
    sine = math.hypot(*change[1:])
    if not sine:
        return np.zeros(3)
    return change[1:] * math.copysign(2 * math.atan2(sine, abs(change[0])) / sine, change[0])


def angle_between(one: ArrayLike, other: ArrayLike) -> float:
    """Return the angle between two orientations, in radians from 0 to pi."""
    return math.hypot(*rotvec_between(one, other))


def as_matrix(quaternion: ArrayLike) -> Floats:
    """Return the rotation matrix, (3, 3), whose columns are the rotated x, y and z axes."""
    w, x, y, z = np.asarray(quaternion, float).tolist()
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def heading(quaternion: ArrayLike) -> float:
    """Return the yaw: where the rotated x axis points, in radians from the world's +x towards +y."""
    x, y, _ = as_matrix(quaternion)[:, 0]
    return math.atan2(y, x)
