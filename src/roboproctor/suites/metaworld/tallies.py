"""What a check must know of the past: how an object got to where it is, and what moved it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

OFF_TABLE = 0.005
"""A dragged object hops, so it counts as carried only once it is this much higher than it started."""


@dataclass(frozen=True, eq=False)
class Tally:
    """A few numbers that the world updates after each step, and saves and loads with its physics.

    Attributes:
        start: Gives the numbers at step 0.
        update: Gives them after a step, from what they were before it.
    """

    start: Callable[["SawyerWorld"], Sequence[float]]
    update: Callable[["SawyerWorld", Floats], Sequence[float]]

    def read(self, world: "SawyerWorld") -> float:
        """The first number, which is the result. Any others are what `update` needs to remember."""
        return float(world.tallies[self][0])


def since_carried(body: str) -> Tally:
    """The horizontal distance from a body to where the fingers last held it in the air, or to its start."""

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        now = world.moved(body)[:2]
        held_at = now if world.holds_aloft(body) else before[1:]
        return math.dist(now, held_at), *held_at

    return Tally(lambda world: (0, 0, 0), update)


def distance_carried(body: str) -> Tally:
    """The horizontal length of the path along which the robot has carried a body above the table."""

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        x, y, rise = world.moved(body)
        carried = rise > OFF_TABLE and world.touches(body) and not world.touches_scenery(body)
        return before[0] + carried * math.dist((x, y), before[1:]), x, y

    return Tally(lambda world: (0, 0, 0), update)


def moved_otherwise(
    place: Callable[["SawyerWorld"], Sequence[float]], by_right_means: Callable[["SawyerWorld"], bool | None]
) -> Tally:
    """The length of the path along which a part has moved by other means than the task asks for.

    Args:
        place: The part's coordinates.
        by_right_means: Whether what acts on the part now is what should. None if nothing does: the part
            then coasts, which counts for whatever acted last.
    """

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        now, right = place(world), by_right_means(world)
        right = bool(before[1]) if right is None else right
        return before[0] + (not right) * math.dist(now, before[2:]), right, *now

    return Tally(lambda world: (0, False, *place(world)), update)


def came_in(depth: Callable[["SawyerWorld"], float], in_line: Callable[["SawyerWorld"], bool]) -> Tally:
    """1 while an object is beyond an opening, having crossed it and stayed in line with it since; else 0.

    Args:
        depth: How far past the opening's plane the object is. Negative on the side that it must come from.
        in_line: Whether it is within the opening's outline, seen along its axis.
    """

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        approached, beyond = in_line(world) and bool(before[1]), depth(world) > 0
        return approached and beyond, approached or (in_line(world) and not beyond)

    return Tally(lambda world: (False, in_line(world) and depth(world) <= 0), update)
