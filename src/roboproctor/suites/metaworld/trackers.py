"""Trackers keep what a check must know of the past: how an object got to where it is, and what moved it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

OFF_TABLE = 0.005
"""The rise, in metres, above which an object counts as carried. A dragged one hops a little."""


@dataclass(frozen=True, eq=False)
class Tracker:
    """A few numbers that the world updates after each step, and saves and loads with its physics.

    Attributes:
        start: Returns the numbers at step 0.
        update: Returns them after a step, given what they were before it.
    """

    start: Callable[["SawyerWorld"], Sequence[float]]
    update: Callable[["SawyerWorld", Floats], Sequence[float]]

    def read(self, world: "SawyerWorld") -> float:
        """Return the result, which is the first number. The others are what `update` must remember."""
        return float(world.tallies[self][0])


def distance_since_carried(body: str) -> Tracker:
    """Track a body's horizontal distance from where the fingers last held it in the air, or its start."""

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        now = world.moved(body)[:2]
        held_at = now if world.holds_aloft(body) else before[1:]
        return math.dist(now, held_at), *held_at

    return Tracker(lambda world: (0, 0, 0), update)


def distance_carried(body: str) -> Tracker:
    """Track the horizontal length of the path along which the robot has carried a body above the table."""

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        x, y, rise = world.moved(body)
        carried = rise > OFF_TABLE and world.touches(body) and not world.touches_scenery(body)
        return before[0] + carried * math.dist((x, y), before[1:]), x, y

    return Tracker(lambda world: (0, 0, 0), update)


def travel_by_other_means(
    place: Callable[["SawyerWorld"], Sequence[float]],
    by_intended_means: Callable[["SawyerWorld"], bool | None],
) -> Tracker:
    """Track the length of the path along which a part has moved other than as the task intends.

    Args:
        place: Returns the part's coordinates.
        by_intended_means: Returns whether what acts on the part now is what the task intends, or None if
            nothing acts on it. The part then coasts, and that travel counts for whatever acted last.
    """

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        now, intended = place(world), by_intended_means(world)
        intended = bool(before[1]) if intended is None else intended
        return before[0] + (not intended) * math.dist(now, before[2:]), intended, *now

    return Tracker(lambda world: (0, False, *place(world)), update)


def entered_through_opening(
    depth: Callable[["SawyerWorld"], float], in_line: Callable[["SawyerWorld"], bool]
) -> Tracker:
    """Track whether an object has come in through an opening.

    The result is 1 while the object is beyond the opening, if it crossed from the near side and has stayed in
    line with the opening since. Otherwise it is 0.

    Args:
        depth: Returns how far past the opening's plane the object is. It is negative on the near side.
        in_line: Returns whether the object is within the opening's outline, seen along its axis.
    """

    def update(world: "SawyerWorld", before: Floats) -> Sequence[float]:
        approached, beyond = in_line(world) and bool(before[1]), depth(world) > 0
        return approached and beyond, approached or (in_line(world) and not beyond)

    return Tracker(lambda world: (False, in_line(world) and depth(world) <= 0), update)
