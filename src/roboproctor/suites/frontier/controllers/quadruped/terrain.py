"""Find the flat tops of raised ground, and the goal, in a cloud of points."""

import numpy as np

from roboproctor.sim.world import Floats

_TOP_THICKNESS = 0.015


def tops(cloud: Floats, cell: float, least: int) -> list[Floats]:
    """Split points, (n, 3), into separate pieces of ground, and return the points on the top of each.

    Args:
        cell: Points in neighbouring squares of this size, seen from above, are one piece. In metres.
        least: Pieces of fewer points are left out.
    """
    if not len(cloud):
        return []
    squares = np.floor(cloud[:, :2] / cell).astype(int)
    rows, columns = (squares - squares.min(axis=0) + 1).T
    labels = np.zeros((rows.max() + 2, columns.max() + 2), int)
    labels[rows, columns] = 1 + np.arange(len(cloud))
    while True:
        spread = np.maximum.reduce([labels[:-2], labels[1:-1], labels[2:]])
        spread = np.maximum.reduce([spread[:, :-2], spread[:, 1:-1], spread[:, 2:]]) * (
            labels[1:-1, 1:-1] > 0
        )
        if (spread == labels[1:-1, 1:-1]).all():
            break
        labels[1:-1, 1:-1] = spread
    owners = labels[rows, columns]
    pieces = [cloud[owners == label] for label in np.unique(owners)]
    return [
        piece[piece[:, 2] > np.quantile(piece[:, 2], 0.8) - _TOP_THICKNESS]
        for piece in pieces
        if len(piece) >= least
    ]


def green_disc(cloud: Floats, colours: Floats) -> Floats | None:
    """Return the middle of the green points, (3,), or None if there are hardly any."""
    green = cloud[colours[:, 1] > 2 * np.maximum(colours[:, 0], colours[:, 2])]
    return np.quantile(green, (0.01, 0.99), axis=0).mean(axis=0) if len(green) > 20 else None
