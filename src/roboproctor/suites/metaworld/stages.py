"""Stages that many tasks share. Each writes its condition from the very numbers that it checks."""

from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.task import Stage

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

REST_SPEED = 0.02
LET_GO = f"at rest (under {REST_SPEED * 100:g} cm/s) and not touched by the robot"


def cm(metres: float) -> str:
    return f"{metres * 100:g} cm"


def let_go(world: "SawyerWorld", body: str) -> bool:
    return not world.touches(body) and world.speed(body) < REST_SPEED


def off_goal(world: "SawyerWorld", body: str) -> float:
    """The horizontal distance from a body's origin to the goal, in metres."""
    return float(np.linalg.norm((world.position(body) - world.goal)[:2]))


def grasp(noun: str, body: str = "obj") -> Stage:
    return Stage(
        "grasp",
        f"Both fingers touch the {noun} at once.",
        lambda world: world.grips(body),
        kind="event",
        category="relation",
        precise=True,
        target=body,
    )


def lift(noun: str, body: str = "obj", height: float = 0.03) -> Stage:
    return Stage(
        "lift",
        f"The {noun} is between the fingers and at least {cm(height)} higher than it started.",
        lambda world: world.moved(body)[2] >= height and world.grips(body),
        kind="event",
        category="relation",
        target=body,
    )


def on_disc(noun: str, radius: float, body: str = "obj", name: str = "place") -> Stage:
    return Stage(
        name,
        f"The {noun} is on the table, with its centre within {cm(radius)} of the green disc's centre, {LET_GO}.",
        lambda world: (
            off_goal(world, body) <= radius and world.in_contact(body, "tablelink") and let_go(world, body)
        ),
        category="relation",
        target=body,
    )
