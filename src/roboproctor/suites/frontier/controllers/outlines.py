"""Find upright boxes in a cloud of points. Lengths are in metres."""

import numpy as np

from roboproctor.sim.world import Floats

_ANGLES = np.radians(np.arange(90))


def clusters(points: Floats, span: float, least: int) -> list[Floats]:
    """Split points, (n, 3), into groups that are well apart seen from above.

    Args:
        span: The greatest width of a group.
        least: The fewest points in a group that is kept.
    """
    found = []
    while len(points):
        middle = points[0, :2]
        for _ in range(2):
            near = np.linalg.norm(points[:, :2] - middle, axis=1) < span
            middle = points[near, :2].mean(axis=0)
        found.append(points[near])
        points = points[1:][~near[1:]]
    return [group for group in found if len(group) >= least]


def rectangle(points: Floats) -> tuple[Floats, float, Floats]:
    """Fit the smallest rectangle round points seen from above.

    Returns:
        Its middle (2,), the heading of its first side in radians, and its sides (2,).
    """
    cos, sin = np.cos(_ANGLES), np.sin(_ANGLES)
    axes = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
    low, high = np.percentile(axes @ points[:, :2].T, (0.5, 99.5), axis=-1)
    best = int((high - low).prod(axis=1).argmin())
    return (low + high)[best] / 2 @ axes[best], float(_ANGLES[best]), (high - low)[best]
