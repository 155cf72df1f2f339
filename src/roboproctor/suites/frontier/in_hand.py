"""What the families for the Shadow Hand share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.planner import BatchPlanner, Cost, Search

_BELOW = ("table", "clutter", "stand", "floor")
_FALL = 0.06
"""How far below its start a thing is past saving, in metres."""


def dropped(noun: str, *bodies: str) -> Rule:
    """Return the rule that none of `bodies` may leave the hand. `noun` starts its sentence in the brief."""
    return Rule(
        "dropped",
        f"{noun} touches the table or anything on it, or the floor.",
        lambda world: any(world.in_contact(body, other) for body in bodies for other in _BELOW),
    )


def falling(bodies: Iterable[str], world: Any) -> bool:
    """Return whether any of the bodies is on its way to the table."""
    return any(world.moved(body)[2] < -_FALL for body in bodies)


def planner(cost: Cost) -> BatchPlanner:
    """Return a planner that suits the hand. It takes about a second of one core for each that it plans."""
    return BatchPlanner(cost=cost, horizon=12, commit=4, spread=0.3, search=Search(samples=20, rounds=1))


def beyond(position: Floats, home: Floats, radius: float) -> Floats:
    """Return how far positions, (..., 3), lie outside a ball about `home`, for a planner's cost."""
    return np.asarray(np.maximum(np.linalg.norm(position - home, axis=-1) - radius, 0))
