"""Map a causeway of brown and blue slabs, and find its green disc, from the head camera."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.gait import WalkingRoute
from roboproctor.suites.frontier.controllers.humanoid.slabs import Slab, slab_at

_NEAREST, _FURTHEST = 0.6, 2.5
"""The distances ahead between which points are used, in metres. The load is nearer."""
_HALF_WIDTH, _CLEAR = 0.22, 0.9
"""How far from the causeway's middle its slabs are measured, and there is no clutter, in metres."""
_RIM = 0.04
"""How much of each end of a slab is left out of its fit, in metres."""
_APART = 0.15
"""Edges that are nearer than this many metres to each other are the same."""
_FEWEST = 12
"""How many pixels make an edge or a disc."""


def survey(
    route: WalkingRoute, points: Floats, colours: NDArray[np.uint8], at: float, gap: float, radius: float
) -> None:
    """Add to the route the slabs and the disc that a picture shows, or correct those that it has.

    Args:
        points: (H, W, 3) in the world frame, and NaN where there is no depth.
        colours: (H, W, 3).
        at: The camera's x.
        gap: Between two slabs, in metres.
        radius: The disc's.
    """
    red, green, blue = colours.astype(float).transpose(2, 0, 1)
    ahead = (points[..., 0] > at + _NEAREST) & (points[..., 0] < at + _FURTHEST)
    painted = (green > 2 * red) & (green > 2 * blue)
    brown = (red > 1.18 * blue) | painted
    across = points[..., 1] - route.middle
    if len(widths := across[ahead & brown & ~painted & (np.abs(across) < _CLEAR)]) > _FEWEST:
        route.middle += float(np.quantile(widths, (0.02, 0.98)).mean())
    on_way = ahead & (np.abs(across) < _HALF_WIDTH)
    edges = _far_edges(points, brown.astype(int) - (red < 0.74 * blue), on_way)
    if edges and not route.slabs:
        edges.insert(0, float(np.quantile(points[on_way & brown][:, 0], 0.005)))
    ground = points[on_way]
    if len(edges) > 1:
        kept = [slab for slab in route.slabs if slab.far < edges[0] + _APART]
        seen = [
            _fit(ground, edge + gap * bool(kept or index), far)
            for index, (edge, far) in enumerate(pairwise(edges))
        ]
        # The height of the whole picture is less sure than the steps in it, so it is joined on to the map.
        before = ground[(ground[:, 0] < edges[0] - _RIM) & (ground[:, 0] > edges[0] - 0.25)]
        known = slab_at(route.slabs, edges[0] - _APART)
        shift = float(np.median([known.height(point) - point[2] for point in before])) if len(before) else 0.0
        route.slabs = kept + [replace(s, plane=(s.plane[0] + shift, *s.plane[1:])) for s in seen]
    disc = points[ahead & painted & (np.abs(across) < _CLEAR)]
    if len(disc) > _FEWEST and (furthest := np.quantile(disc[:, 0], 0.99)) > at + 1.05:
        route.goal = np.array([furthest - radius, disc[:, 1].mean()])


def _far_edges(points: Floats, kinds: NDArray[np.int_], used: NDArray[np.bool_]) -> list[float]:
    """Return the x at which each slab ends, in rising order. Where one begins may be hidden.

    Args:
        kinds: (H, W): 0 for the floor, and another number for each colour of slab.
        used: (H, W): which pixels count.
    """
    changes = (kinds[1:-1] != 0) & (kinds[1:-1] != kinds[:-2]) & used[1:-1] & used[2:]
    last, before = points[1:-1, :, 0][changes], points[2:, :, 0][changes]
    places = np.sort(last + (last - before) / 2)
    groups = np.split(places, np.flatnonzero(np.diff(places) > _APART / 2) + 1)
    return [float(np.median(group)) for group in groups if len(group) > _FEWEST]


def _fit(ground: Floats, near: float, far: float) -> Slab:
    """Return the slab whose plane best fits those of the points, (n, 3), that lie between two edges."""
    inside = ground[(ground[:, 0] > near + _RIM) & (ground[:, 0] < far - _RIM)]
    a, b, c = np.linalg.lstsq(np.column_stack([np.ones(len(inside)), inside[:, :2]]), inside[:, 2])[0]
    return Slab(near, far, (a, b, c))
