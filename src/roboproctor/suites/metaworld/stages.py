"""Stages that many tasks share. Each writes its condition from the very numbers that it checks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_most, holds
from roboproctor.sim.stages import LET_GO, cm, released
from roboproctor.sim.task import Stage

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

HOLE_WIDTH, HOLE_DEPTH, SUNK = 0.16, 0.05, 0.02
HOLE = (
    f"The table top is raised to z = {HOLE_DEPTH:g} here, and has a square hole, "
    f"{HOLE_WIDTH * 100:g} cm wide and {HOLE_DEPTH * 100:g} cm deep, with a green disc on its floor."
)
IN_HOLE = f"in the hole, with its centre at least {SUNK * 100:g} cm below the table top"


def distance_from_goal(world: "SawyerWorld", body: str) -> float:
    """Return the horizontal distance from a body's origin to the goal, in metres."""
    return float(np.linalg.norm((world.position(body) - world.goal)[:2]))


def with_conditions(stage: Stage, condition: str, *readings: Callable[["SawyerWorld"], Reading]) -> Stage:
    """Return `stage` with further readings that must be met, which the sentence `condition` states."""
    check = stage.check
    assert isinstance(check, Measured)

    @Measured
    def extended(world: "SawyerWorld") -> Iterator[Reading]:
        yield from check.read(world)
        yield from (reading(world) for reading in readings)

    return replace(stage, condition=f"{stage.condition} {condition}", check=extended)


def placed_stage(
    name: str,
    condition: str,
    there: Callable[["SawyerWorld"], Iterator[Reading]],
    noun: str,
    body: str = "obj",
    precise: bool = False,
) -> Stage:
    """Return a last stage, in which a body meets the readings of `there`, and is at rest and let go.

    The body may come to rest after the attempt ends.
    """

    @Measured
    def check(world: "SawyerWorld") -> Iterator[Reading]:
        yield from there(world)
        yield from released(world, body, noun)

    return Stage(
        name, condition, check, category="relation", precise=precise, target=body, while_settling=True
    )


def near_disc(world: "SawyerWorld", noun: str, radius: float) -> Reading:
    """Measure whether the object is horizontally within `radius` metres of the goal disc's centre."""
    return at_most(f"the {noun}'s distance from the disc's centre", distance_from_goal(world, "obj"), radius)


def on_table(world: "SawyerWorld", noun: str, body: str = "obj") -> Reading:
    """Measure whether a body touches the table."""
    return holds(f"the {noun} touches the table", world.in_contact(body, "tablelink"))


def on_disc(noun: str, radius: float, name: str = "place") -> Stage:
    """Return the stage in which the object is left on the table, within `radius` metres of the goal."""

    def there(world: "SawyerWorld") -> Iterator[Reading]:
        yield near_disc(world, noun, radius)
        yield on_table(world, noun)

    condition = (
        f"The {noun} is on the table, with its centre within {cm(radius)} of the green disc's centre "
        f"horizontally, {LET_GO}."
    )
    return placed_stage(name, condition, there, noun)


def in_hole(name: str) -> Stage:
    """Return the stage in which the block is left in the raised table's hole, the only place so low."""

    def there(world: "SawyerWorld") -> Iterator[Reading]:
        yield at_most(
            "the block's distance from the hole's centre", distance_from_goal(world, "obj"), HOLE_WIDTH
        )
        yield at_most(
            "the block's height above the hole's floor", world.position("obj")[2], HOLE_DEPTH - SUNK
        )

    return placed_stage(name, f"The block is {IN_HOLE}, {LET_GO}.", there, "block")
