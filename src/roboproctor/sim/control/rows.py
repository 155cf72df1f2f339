"""Generators of action rows, the pieces that a rehearsed reference is written in."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from roboproctor.sim.world import Floats, World

Rows = Iterator[Floats]
"""Action rows. The caller plays each one on the world before it asks for the next."""


def wait(world: World, seconds: float, until: Callable[[Any], object] = lambda _: False) -> Rows:
    """Hold still for `seconds`, or until `until(world)` is true if that comes sooner."""
    for _ in range(round(seconds * world.control_hz)):
        if until(world):
            return
        yield world.hold()


def together(world: World, *moves: Rows) -> Rows:
    """Play several moves at once, until the longest ends. Each must change columns of its own."""
    for rows in zip_longest(*moves):
        held = world.hold()
        yield held + sum(row - held for row in rows if row is not None)
