"""Conditions that the arms' stages share, as readings."""

import math
from collections.abc import Iterator
from typing import Any

from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.world import Floats


def inside(
    world: Any, noun: str, body: str | Floats, box: str, half: tuple[float, float], top: float
) -> Iterator[Reading]:
    """A point, or a body's origin, is in the box that stands on the origin of the body `box`."""
    x, y, z = world.seen_from(box, body)
    yield under(f"{noun}'s distance from the {box}'s middle, along it", abs(x), half[0])
    yield under(f"{noun}'s distance from the {box}'s middle, across it", abs(y), half[1])
    yield under(f"{noun}'s height above the {box}'s underside", z, top)
    yield over(f"{noun}'s height above the {box}'s underside", z, 0)


def upright(world: Any, body: str, degrees: float) -> Reading:
    return under(f"the {body}'s tilt", world.tilt(body), math.radians(degrees), "rad")


def contact(world: Any, one: str, other: str) -> Reading:
    return holds(f"the {one} touches the {other}", world.in_contact(one, other))


def in_contact(one: str, other: str) -> Measured:
    return Measured(lambda world: [contact(world, one, other)])


def supported(world: Any, body: str) -> bool:
    """Whether it touches anything but the robot."""
    return not all(map(world.on_robot, world.touching(body)))
