"""A crooked maze with one way out, which is as long a search to the left as to the right."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from roboproctor.sim.world import Floats

PITCH, SKEW = 0.102, 0.02
"""The mean distance between neighbouring posts, and the most by which one is moved along each axis."""
NARROWEST = 0.078
"""The least distance from a post to the line of any side that does not end at it, in metres."""

_LANE_OVER = 0.001
"""How far the lane juts out of the rectangle, so that it always has some length."""

Cell = tuple[int, int]
Side = frozenset[Cell]
"""The two cells that a side parts. One of them may lie outside the maze."""
_STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))


@dataclass(frozen=True)
class Maze:
    """Points are in metres from the middle of the rectangle that holds it.

    Attributes:
        rails: The ends of each, (n, 2, 2).
        rooms: The middle of each cell, and of the place just beyond the way out, (m, 2).
        moves: From each of those, how many cells lie ahead on the way out, (m,).
        start: The middle of the cell in which the search starts, (2,).
    """

    rails: Floats
    rooms: Floats
    moves: Floats
    start: Floats


def draw(random: np.random.Generator, shape: tuple[int, int], half: Floats) -> Maze:
    """Draw a maze of so many cells along x and y, anywhere in a rectangle with the half sizes `half`.

    A straight lane leads from its way out to the rectangle's edge.
    """
    cells = [(x, y) for x, y in product(*map(range, shape))]
    sides = {frozenset({cell, other}): None for cell in cells for other in _neighbours(cell)}
    while True:
        doors, start = _spanning_tree(random, cells), cells[random.integers(len(cells))]
        ways_out = [side for side in sides if not side <= set(cells) and start not in side]
        way_out = ways_out[random.integers(len(ways_out))]
        doors.add(way_out)
        (outside,) = way_out - set(cells)
        moves = _moves_to(outside, doors)
        searches = [
            _search_length(start, first, hand, doors, outside) for first in range(4) for hand in (1, -1)
        ]
        if moves[start] > len(cells) // 3 and all(
            abs(n - len(cells)) <= 1 + len(cells) // 8 for n in searches
        ):
            break
    posts = _draw_posts(random, shape) + random.uniform(-1, 1, 2) * (half - np.multiply(shape, PITCH / 2))
    rooms = {(x, y): posts[x : x + 2, y : y + 2].mean(axis=(0, 1)) for x, y in cells}
    (inside,) = way_out - {outside}
    gate, outward = _ends(posts, way_out), np.subtract(outside, inside)
    rooms[outside] = 2 * gate.mean(axis=0) - rooms[inside]
    lane = [(post, np.where(outward, outward * (half + _LANE_OVER), post)) for post in gate]
    return Maze(
        rails=np.array([*(_ends(posts, side) for side in sides if side not in doors), *lane]),
        rooms=np.array(list(rooms.values())),
        moves=np.array([moves[cell] for cell in rooms], float),
        start=rooms[start],
    )


def _neighbours(cell: Cell) -> Iterator[Cell]:
    return ((cell[0] + x, cell[1] + y) for x, y in _STEPS)


def _spanning_tree(random: np.random.Generator, cells: list[Cell]) -> set[Side]:
    """Return doors that join all the cells without a loop, by a random walk."""
    at = cells[0]
    doors, reached = set[Side](), {at}
    while len(reached) < len(cells):
        onward = [cell for cell in _neighbours(at) if cell in cells]
        came_from, at = at, onward[random.integers(len(onward))]
        if at not in reached:
            reached.add(at)
            doors.add(frozenset({came_from, at}))
    return doors


def _moves_to(goal: Cell, doors: set[Side]) -> dict[Cell, int]:
    moves, queue = {goal: 0}, [goal]
    for cell in queue:
        for other in _neighbours(cell):
            if other not in moves and frozenset({cell, other}) in doors:
                moves[other] = moves[cell] + 1
                queue.append(other)
    return moves


def _search_length(at: Cell, facing: int, hand: int, doors: set[Side], goal: Cell) -> int:
    """Count the moves to `goal` with a hand kept on the rails: 1 for the left, and -1 for the right."""
    moves = 0
    while at != goal:
        ahead = list(_neighbours(at))[facing % 4]
        if frozenset({at, ahead}) in doors:
            at, facing, moves = ahead, facing + hand, moves + 1
        else:
            facing -= hand
    return moves


def _draw_posts(random: np.random.Generator, shape: tuple[int, int]) -> Floats:
    """Return the cells' corners, (x + 1, y + 1, 2). Those on the outline are moved only along it."""
    counts = np.add(shape, 1)
    indices = np.moveaxis(np.indices(tuple(counts)), 0, -1)
    grid, free = (indices - np.divide(shape, 2)) * PITCH, (indices > 0) & (indices < shape)
    posts = grid.astype(float)
    for x, y in np.tile(random.permutation(indices.reshape(-1, 2)), (4, 1)):
        moved = posts.copy()
        moved[x, y] = grid[x, y] + random.uniform(-SKEW, SKEW, 2) * free[x, y]
        if _narrowest(moved) >= NARROWEST:
            posts = moved
    return np.asarray(posts)


def _narrowest(posts: Floats) -> float:
    """Return the least distance from any cell's corner to the line of one of its two far sides."""
    corners = np.array([posts[:-1, :-1], posts[1:, :-1], posts[1:, 1:], posts[:-1, 1:]])
    along = np.roll(corners, -1, axis=0) - corners
    inward = along[..., ::-1] * (-1, 1) / np.linalg.norm(along, axis=-1, keepdims=True)
    return float(
        min(((np.roll(corners, -far, axis=0) - corners) * inward).sum(axis=-1).min() for far in (2, 3))
    )


def _ends(posts: Floats, side: Side) -> Floats:
    (low_x, _), (x, y) = sorted(side)
    return np.array([posts[x, y], posts[x, y + 1] if low_x < x else posts[x + 1, y]])
