"""Fewer triangles for the same surface, by edge collapses that are ranked with quadrics.

A collapse moves one vertex onto a neighbour, so the vertices that are left lie on the original surface.
None opens a hole or turns a face over. Many are made at once, in rounds, to suit numpy.
The arithmetic is elementwise, and so the same on every processor.
"""

import numpy as np
from numpy.typing import NDArray

from roboproctor.sim.rotations import Floats

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

FARTHEST = 2
"""In tolerances: how far one collapse may take a vertex from the plane of any one of its faces."""
_OUTLINE = 0.5
"""In tolerances: how far an outline may move."""
_LEAST_COSINE = 0.3
"""Of the angle by which one collapse may turn a face."""
_KNIFE_EDGE = -0.7
"""Two faces whose normals have a lower cosine are the two sides of a sheet, or of a thin wall's rim."""
_ROWS, _COLUMNS = np.triu_indices(4)


def weld(rows: NDArray[np.generic]) -> Indices:
    """Return, for each of `rows` (n, k), the index of the first row that is equal to it."""
    order = np.lexsort(rows.T)
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    first = np.empty(len(rows), np.int64)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def normals(points: Floats, faces: Indices) -> tuple[Floats, Floats]:
    """Return each face's unit normal (m, 3), and twice its area (m,). With no area, the normal is 0."""
    first = points[faces[:, 0]]
    crossed = np.cross(points[faces[:, 1]] - first, points[faces[:, 2]] - first)
    areas = np.sqrt(dot(crossed, crossed))
    return crossed / (areas[:, None] + 1e-30), areas


def dot(ones: Floats, others: Floats) -> Floats:
    """Return the dot products of two (n, 3) arrays, row by row."""
    return np.asarray(ones[:, 0] * others[:, 0] + ones[:, 1] * others[:, 1] + ones[:, 2] * others[:, 2])


def decimate(points: Floats, faces: Indices, tolerance: Floats, parts: Indices) -> tuple[Indices, Indices]:
    """Collapse edges for as long as the surface stays within about `tolerance` of where it was.

    An outline only gets shorter along itself. Outlines are the borders of open surfaces and of sheets,
    and the seams between parts, which stay joined.

    Args:
        points: (n, 3) in metres.
        faces: (m, 3) indices into `points`, which must be welded.
        tolerance: (n,) in metres. It bounds the root mean square distance of a moved vertex from the planes
            of the original faces that it stands for. A vertex with 0 stays.
        parts: (m,) a label for each face, such as its colour.

    Returns:
        The indices (k,) of the faces that are left, and their new corners (k, 3).
    """
    kept = np.flatnonzero(_has_three_corners(faces))
    surface = _Surface(points - points.min(axis=0), faces[kept], tolerance, parts[kept])
    # A vertex tries its neighbours from the cheapest up, and starts again when one of its faces changes.
    afresh = np.where(tolerance > 0, -1.0, np.inf)
    refused = afresh.copy()
    shuffle = np.random.default_rng(0)
    while True:
        target, cost = surface.cheapest(refused)
        refused[np.isinf(cost)] = np.inf
        if np.isinf(refused).all():
            return kept[surface.left], surface.faces
        tried = _not_neighbours(*surface.edges(), cost, shuffle)
        refused[tried] = cost[tried]
        changed = surface.collapse(np.where(tried, target, np.arange(len(points))))
        refused[changed] = afresh[changed]


class _Quadrics:
    """For each vertex, a set of weighted planes, summed so that the distance from all is quick to find."""

    def __init__(self, points: Floats, corners: Indices, facing: Floats, weights: Floats) -> None:
        """Each plane has the unit normal `facing`, and belongs to the vertices in its row of `corners`."""
        planes = np.vstack([facing.T, -dot(facing, points[corners[:, 0]])])
        terms = [*(weights * planes[_ROWS] * planes[_COLUMNS]), weights]
        self._sums = [np.bincount(corners.ravel(), t.repeat(corners.shape[1]), len(points)) for t in terms]
        whole = np.vstack([points.T, np.ones(len(points))])
        self._products = whole[_ROWS] * whole[_COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)[:, None]

    def mean_square(self, start: Indices, end: Indices) -> Floats:
        """Return the mean square distance of each vertex in `end` from the planes of its `start`."""
        total = sum(
            part[start] * product[end] for part, product in zip(self._sums, self._products, strict=False)
        )
        return np.asarray(np.abs(total) / (self._sums[-1][start] + 1e-30))

    def merge(self, start: Indices, end: Indices) -> None:
        for part in self._sums:
            np.add.at(part, end, part[start])


class _Surface:
    """A mesh that is being decimated. `left` has the original index of each of its `faces`."""

    def __init__(self, points: Floats, faces: Indices, tolerance: Floats, parts: Indices) -> None:
        self.points, self.faces, self.left, self._tolerance = points, faces, np.arange(len(faces)), tolerance
        self._facing, areas = normals(points, faces)
        # Weighted by area, a thin plate's rim would count for nothing.
        self._planes = _Quadrics(points, faces, self._facing, np.sqrt(areas))
        edges = np.flatnonzero(_outlines(faces, self._facing, parts))
        self._outlines = np.column_stack(_edges(faces))[edges]
        along = points[self._outlines[:, 1]] - points[self._outlines[:, 0]]
        lengths = np.sqrt(dot(along, along))
        across = np.cross(along, self._facing[edges // 3]) / (lengths[:, None] + 1e-30)
        self._fences = _Quadrics(points, self._outlines, across, lengths)

    def edges(self) -> tuple[Indices, Indices]:
        """Return where each edge starts and ends. Outlines are included, even those with no face left."""
        start, end = _edges(self.faces)
        return np.append(start, self._outlines[:, 0]), np.append(end, self._outlines[:, 1])

    def cheapest(self, refused: Floats) -> tuple[Indices, Floats]:
        """Return each vertex's cheapest collapse above the cost `refused`, and its cost, or infinity."""
        inner = refused < np.inf
        inner[self._outlines] = False
        start, end = _edges(self.faces)
        both_ways = np.vstack([self._outlines, self._outlines[:, ::-1]])
        sliding = both_ways[refused[both_ways[:, 0]] < np.inf]
        live = np.flatnonzero(inner[start])
        start, end = np.append(sliding[:, 0], start[live]), np.append(sliding[:, 1], end[live])
        costs = self._planes.mean_square(start, end)
        fenced = costs[: len(sliding)]
        fenced[:] = np.maximum(fenced, self._fences.mean_square(*sliding.T) / _OUTLINE**2)
        limit = self._tolerance[start] ** 2
        allowed = costs <= limit
        # On a flat face all are free. The shortest goes first, which keeps the triangles well shaped.
        along = self.points[end] - self.points[start]
        costs = (costs + 1e-6 * dot(along, along)) / limit
        allowed &= costs > refused[start]
        start, end, costs = start[allowed], end[allowed], costs[allowed]
        least, target = np.full(len(self.points), np.inf), np.zeros(len(self.points), np.int64)
        np.minimum.at(least, start, costs)
        best = costs == least[start]
        np.maximum.at(target, start[best], end[best])
        return target, least

    def collapse(self, to: Indices) -> Indices:
        """Move each vertex to its entry in `to`, unless that folds a face.

        No face may have two corners that move. Returns the corners of the faces that changed.
        """
        folding = self._folding(to)
        to[folding] = folding
        moved = np.flatnonzero(to != np.arange(len(to)))
        self._planes.merge(moved, to[moved])
        self._fences.merge(moved, to[moved])
        outlines, faces = to[self._outlines], to[self.faces]
        changed = faces[_any_corner(faces != self.faces)].ravel()
        whole = _has_three_corners(faces)
        self.faces, self.left = faces[whole], self.left[whole]
        self._outlines = outlines[outlines[:, 0] != outlines[:, 1]]
        return changed

    def _folding(self, to: Indices) -> Indices:
        """The vertices whose move would turn a face too far, or take it too far from its plane."""
        faces = to[self.faces]
        moves = faces != self.faces
        at = np.flatnonzero(_any_corner(moves) & _has_three_corners(faces))
        mover = self.faces[at][moves[at]]
        (before, areas), (after, _) = normals(self.points, self.faces[at]), normals(self.points, faces[at])
        upright = (dot(before, after) > _LEAST_COSINE) & (dot(self._facing[self.left[at]], after) >= 0)
        lift = np.abs(dot(before, self.points[to[mover]] - self.points[mover]))
        tolerance = self._tolerance[mover]
        visible = areas > 0.01 * tolerance**2
        return np.asarray(mover[visible & ~(upright & (lift < FARTHEST * tolerance))])


def _not_neighbours(start: Indices, end: Indices, cost: Floats, shuffle: np.random.Generator) -> Flags:
    """Choose many vertices of finite cost, the cheap ones first, so that no edge joins two."""
    # Ranked exactly, costs that rise smoothly across a surface would let few be chosen at once.
    rank = np.frexp(np.clip(cost, 1e-2, 2))[1] // 2 + shuffle.random(len(cost))
    waiting, chosen = np.isfinite(cost), np.zeros(len(cost), bool)
    for _ in range(3):
        both = np.flatnonzero(waiting[start] & waiting[end])
        start, end = start[both], end[both]
        first = waiting.copy()
        first[np.where(rank[start] < rank[end], end, start)] = False
        chosen |= first
        waiting &= ~first
        waiting[end[first[start]]] = waiting[start[first[end]]] = False
    return chosen


def _outlines(faces: Indices, facing: Floats, parts: Indices) -> Flags:
    """Flag the edges, (3 m,), that are outlines: all but those between two faces of one smooth part."""
    start, end = _edges(faces)
    keys = np.minimum(start, end) << 32 | np.maximum(start, end)
    order = np.argsort(keys, kind="stable")
    _, first, sharing = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[first[sharing == 2]], order[first[sharing == 2] + 1]
    plain = (start[one] == end[other]) & (parts[one // 3] == parts[other // 3])
    plain &= dot(facing[one // 3], facing[other // 3]) > _KNIFE_EDGE
    odd = np.ones(len(keys), bool)
    odd[one[plain]] = odd[other[plain]] = False
    return odd


def _edges(faces: Indices) -> tuple[Indices, Indices]:
    """Where each face's three edges start and end."""
    return faces.ravel(), faces[:, [1, 2, 0]].ravel()


def _has_three_corners(faces: Indices) -> Flags:
    a, b, c = faces.T
    return np.asarray((a != b) & (b != c) & (c != a))


def _any_corner(flags: Flags) -> Flags:
    return np.asarray(flags[:, 0] | flags[:, 1] | flags[:, 2])
