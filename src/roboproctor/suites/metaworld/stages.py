"""Stages that many tasks share. Each writes its condition from the very numbers that it checks."""

from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.stages import LET_GO, cm, let_go
from roboproctor.sim.task import Stage

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

HOLE_WIDTH, HOLE_DEPTH, SUNK = 0.16, 0.05, 0.02
HOLE = (
    f"The table top is raised to z = {HOLE_DEPTH:g} here, and has a square hole, "
    f"{HOLE_WIDTH * 100:g} cm wide and {HOLE_DEPTH * 100:g} cm deep, with a green disc on its floor."
)
IN_HOLE = f"in the hole, with its centre at least {SUNK * 100:g} cm below the table top"


def off_goal(world: "SawyerWorld", body: str) -> float:
    """The horizontal distance from a body's origin to the goal, in metres."""
    return float(np.linalg.norm((world.position(body) - world.goal)[:2]))


def on_disc(noun: str, radius: float, body: str = "obj", name: str = "place") -> Stage:
    return Stage(
        name,
        f"The {noun} is on the table, with its centre within {cm(radius)} of the green disc's centre "
        f"horizontally, {LET_GO}.",
        lambda world: (
            off_goal(world, body) <= radius and world.in_contact(body, "tablelink") and let_go(world, body)
        ),
        category="relation",
        target=body,
    )


def in_hole(world: "SawyerWorld", body: str = "obj") -> bool:
    """Whether a body lies in the hole of the raised table, where nothing else is so low."""
    return world.position(body)[2] <= HOLE_DEPTH - SUNK and off_goal(world, body) <= HOLE_WIDTH
