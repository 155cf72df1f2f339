"""Stages that many suites share. Each writes its condition from the very numbers that it checks."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from roboproctor.sim.task import Category, Stage

if TYPE_CHECKING:
    from roboproctor.sim.mujoco_world import MujocoWorld

REST_SPEED = 0.02


def cm(metres: float) -> str:
    return f"{metres * 100:g} cm"


LET_GO = f"at rest (under {cm(REST_SPEED)}/s) and not touched by the robot"


def let_go(world: "MujocoWorld", body: str) -> bool:
    return not world.touches(body) and world.speed(body) < REST_SPEED


def apart(world: "MujocoWorld", one: str, other: str) -> float:
    """The horizontal distance between two bodies' origins, in metres."""
    return math.hypot(*(world.position(one) - world.position(other))[:2])


def grasp(noun: str, body: str = "obj", name: str = "grasp") -> Stage:
    return Stage(
        name,
        f"Two fingers of one gripper touch the {noun} at once.",
        lambda world: world.grips(body),
        kind="event",
        category="relation",
        precise=True,
        target=body,
    )


def lift(noun: str, body: str = "obj", height: float = 0.03, name: str = "lift") -> Stage:
    return Stage(
        name,
        f"The {noun} is between the fingers and at least {cm(height)} higher than it started.",
        lambda world: world.moved(body)[2] >= height and world.grips(body),
        kind="event",
        category="relation",
        target=body,
    )


def shifted(noun: str, body: str = "obj", distance: float = 0.03, name: str = "move") -> Stage:
    return Stage(
        name,
        f"The {noun} is at least {cm(distance)} from where it started, measured horizontally.",
        lambda world: math.hypot(*world.moved(body)[:2]) >= distance,
        kind="event",
        category="relation",
        target=body,
    )


def one_by_one(
    name: str,
    things: str,
    condition: str,
    checks: Sequence[Callable[[Any], bool]],
    category: Category = "relation",
    precise: bool = False,
) -> list[Stage]:
    """Stages for `things` that may be done in any order: the first asks for one, and the last for all."""

    def stage(count: int) -> Stage:
        share = f"At least {count} of the" if count < len(checks) else "Each of the"
        return Stage(
            f"{name}-{count}",
            f"{share} {len(checks)} {things} is {condition}.",
            lambda world: sum(check(world) for check in checks) >= count,
            kind="event" if count < len(checks) else "state",
            category=category,
            precise=precise,
        )

    return [stage(count + 1) for count in range(len(checks))]
