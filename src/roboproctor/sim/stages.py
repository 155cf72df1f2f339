"""Stages and conditions that many tasks share.

Each stage writes its condition for the brief from the numbers that it checks. A `noun` is what the brief
calls an object, and a `body` is its name in the model.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from roboproctor.sim.readings import Measured, Reading, at_least, holds, under
from roboproctor.sim.task import Category, Stage

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

REST_SPEED = 0.02


def cm(metres: float) -> str:
    """Write a length for a brief, such as "3 cm"."""
    return f"{metres * 100:g} cm"


LET_GO = f"at rest (under {cm(REST_SPEED)}/s) and not touched by the robot"


def released(world: "MujocoWorld", body: str, noun: str = "object") -> Iterator[Reading]:
    """Yield the conditions that `LET_GO` states: the robot does not touch the body, and it is at rest."""
    yield holds(f"the robot does not touch the {noun}", not world.touches(body))
    yield under(f"the {noun}'s speed", world.speed(body), REST_SPEED, "m/s")


def let_go(world: "MujocoWorld", body: str) -> bool:
    """Return whether the body is at rest and not touched by the robot."""
    return all(released(world, body))


def apart(world: "MujocoWorld", one: str, other: str) -> float:
    """Return the horizontal distance between two bodies' origins, in metres."""
    return math.hypot(*(world.position(one) - world.position(other))[:2])


def grasp(noun: str, body: str = "obj", name: str = "grasp") -> Stage:
    """Make an event stage: two fingers of one gripper touch the body at once."""
    return Stage(
        name,
        f"Two fingers of one gripper touch the {noun} at once.",
        Measured(lambda world: [holds(f"two fingers touch the {noun}", world.grips(body))]),
        kind="event",
        category="relation",
        precise=True,
        target=body,
    )


def lift(noun: str, body: str = "obj", height: float = 0.03, name: str = "lift") -> Stage:
    """Make an event stage: the body is gripped, and `height` metres above where it started."""

    @Measured
    def lifted(world: "MujocoWorld") -> Iterator[Reading]:
        yield holds(f"two fingers touch the {noun}", world.grips(body))
        yield at_least(f"the {noun}'s rise", world.moved(body)[2], height)

    return Stage(
        name,
        f"The {noun} is between the fingers and at least {cm(height)} higher than it started.",
        lifted,
        kind="event",
        category="relation",
        target=body,
    )


def shifted(noun: str, body: str = "obj", distance: float = 0.03, name: str = "move") -> Stage:
    """Make an event stage: the body is `distance` metres from where it started, measured horizontally."""
    return Stage(
        name,
        f"The {noun} is at least {cm(distance)} from where it started, measured horizontally.",
        Measured(
            lambda world: [at_least(f"the {noun}'s shift", math.hypot(*world.moved(body)[:2]), distance)]
        ),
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
    while_settling: bool = False,
) -> list[Stage]:
    """Make stages for several things that may be done in any order: one of them, then two, up to all.

    Args:
        name: The stages are called NAME-1, NAME-2 and so on.
        things: What the brief calls them, such as "cubes".
        condition: What must be true of each, such as "in the bin".
        checks: One for each thing. If they are `Measured`, a stage also gives the readings of the thing that
            is nearest to being done.
        category: As for `Stage`.
        precise: As for `Stage`.
        while_settling: As for `Stage`, for the last stage alone.
    """

    def stage(count: int) -> Stage:
        @Measured
        def enough(world: Any) -> Iterator[Reading]:
            left = [check for check in checks if not check(world)]
            done = at_least(f"{things} done", len(checks) - len(left), count, "")
            yield done
            if not done:
                readings = (list(check.read(world)) for check in left if isinstance(check, Measured))
                yield from max(readings, key=_nearness, default=())

        share = f"At least {count} of the" if count < len(checks) else "Each of the"
        return Stage(
            f"{name}-{count}",
            f"{share} {len(checks)} {things} is {condition}.",
            enough,
            kind="event" if count < len(checks) else "state",
            category=category,
            precise=precise,
            while_settling=while_settling and count == len(checks),
        )

    return [stage(count + 1) for count in range(len(checks))]


def _nearness(readings: Sequence[Reading]) -> tuple[int, float]:
    unmet = [reading for reading in readings if not reading]
    return -len(unmet), -unmet[0].gap
