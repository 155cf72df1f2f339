"""Stages that many suites share. Each writes its condition from the very numbers that it checks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from roboproctor.sim.readings import Measured, Reading, at_least, holds, under
from roboproctor.sim.task import Category, Stage

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

REST_SPEED = 0.02


def cm(metres: float) -> str:
    return f"{metres * 100:g} cm"


LET_GO = f"at rest (under {cm(REST_SPEED)}/s) and not touched by the robot"


def released(world: "MujocoWorld", body: str, noun: str = "object") -> Iterator[Reading]:
    """The conditions that `LET_GO` states."""
    yield holds(f"the robot does not touch the {noun}", not world.touches(body))
    yield under(f"the {noun}'s speed", world.speed(body), REST_SPEED, "m/s")


def let_go(world: "MujocoWorld", body: str) -> bool:
    return all(released(world, body))


def apart(world: "MujocoWorld", one: str, other: str) -> float:
    """The horizontal distance between two bodies' origins, in metres."""
    return math.hypot(*(world.position(one) - world.position(other))[:2])


def grasp(noun: str, body: str = "obj", name: str = "grasp") -> Stage:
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
    """Stages for `things` that may be done in any order: the first asks for one, and the last for all.

    With `Measured` checks, a stage also gives the readings of the thing that is nearest to being done.
    `while_settling` is for the last stage alone.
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
