"""Stages, rules and conditions for tasks on a `SceneWorld`. Nothing here imports the simulator.

`roboproctor.sim.stages` has whole stages, such as a grasp and a lift.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from roboproctor.sim.readings import Reading, holds, over, under
from roboproctor.sim.task import Category, Rule, Stage
from roboproctor.sim.world import Floats

Predicate = Callable[..., Any]
"""A function of the world whose result is taken as true or false."""


def event(name: str, category: Category, condition: str, check: Predicate, **rest: Any) -> Stage:
    """Return a stage that stays met once its check has held. `rest` goes to `Stage`."""
    return Stage(name, condition, check, category=category, kind="event", **rest)


def state(name: str, category: Category, condition: str, check: Predicate, **rest: Any) -> Stage:
    """Return a stage whose check must still hold when the world is judged. `rest` goes to `Stage`."""
    return Stage(name, condition, check, category=category, kind="state", **rest)


def never_touches(name: str, condition: str, body: str, *others: str) -> Rule:
    """Return a rule that is broken when `body` touches any of `others`."""
    return Rule(name, condition, lambda world: any(world.in_contact(body, other) for other in others))


def deadline(seconds: float, what: str, done: Predicate) -> Rule:
    """Return the rule "late", which is broken if `done(world)` is false at or after `seconds`.

    Args:
        what: A clause that says that `done` is false, such as "the car still moves". The brief quotes it.
    """
    return Rule("late", f"After {seconds:g} s, {what}.", lambda w: w.time >= seconds and not done(w))


def teleport(body: str, at: ArrayLike) -> Callable[[Any], None]:
    """Return a function that moves a free body to the point `at` of the world.

    It is meant as a rule's `example`, which shows `roboproctor check` a state that breaks the rule.
    """

    def move(world: Any) -> None:
        world.data.joint(world.model.body(body).jntadr[0]).qpos[:3] = at
        world.load(world.save())

    return move


def in_box(
    world: Any, body: str | Floats, frame: str, half: tuple[float, float], top: float = math.inf
) -> bool:
    """Return whether a point, or a body's origin, is in a box that stands on the origin of the body `frame`.

    Args:
        half: The box's half sizes along that body's x and y axes, in metres.
        top: The box's height, in metres.
    """
    x, y, z = world.position_in(frame, body)
    return bool(abs(x) < half[0] and abs(y) < half[1] and 0 < z < top)


def inside(
    world: Any, noun: str, body: str | Floats, box: str, half: tuple[float, float], top: float
) -> Iterator[Reading]:
    """Yield the conditions of `in_box` as readings, for the box that stands on the origin of the body `box`.

    Args:
        noun: What the readings call the point or the body, such as "the ball".
    """
    x, y, z = world.position_in(box, body)
    yield under(f"{noun}'s distance from the {box}'s middle, along it", abs(x), half[0])
    yield under(f"{noun}'s distance from the {box}'s middle, across it", abs(y), half[1])
    yield under(f"{noun}'s height above the {box}'s underside", z, top)
    yield over(f"{noun}'s height above the {box}'s underside", z, 0)


def upright(world: Any, body: str, degrees: float) -> Reading:
    """Return the condition that a body's z axis is under `degrees` from the vertical."""
    return under(f"the {body}'s tilt", world.tilt(body), math.radians(degrees), "rad")


def contact(world: Any, one: str, other: str) -> Reading:
    """Return the condition that two bodies touch."""
    return holds(f"the {one} touches the {other}", world.in_contact(one, other))


def supported(world: Any, body: str) -> bool:
    """Return whether a body touches anything but the robot."""
    return not all(map(world.on_robot, world.touching(body)))
