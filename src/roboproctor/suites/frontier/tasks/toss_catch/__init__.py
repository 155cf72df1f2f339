"""Toss an uneven block in a pan so that it lands on a named face, several times in a row."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from roboproctor.sim.conditions import contact, teleport
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.tossing_by_sight import toss_and_serve
from roboproctor.suites.frontier.robots import UR5E
from roboproctor.suites.frontier.tasks.toss_catch import referee, reference
from roboproctor.suites.frontier.tasks.toss_catch.scene import COUNTER, FACES, TossLevel, build_scene

ID = "frontier/toss-catch"
FLAT, OVER_PLATE, STILL = 0.1, 0.05, 0.05
"""In radians, metres, and metres a second."""
DWELL = 0.2
_TERMS = (
    "The block is *on* the face that points most nearly down into the pan's floor, as of the end of each "
    "step in which it touches the pan. It *lies* on that face if it touches the pan, and the face is within "
    f"{FLAT:g} rad of parallel to the floor. A *flight* is {referee.FLIGHT_STEPS} or more whole steps in a "
    "row in which it does not touch the pan."
)


def _lies_on(world: Any, face: int) -> Iterator[Reading]:
    angle = math.acos(max(-1, min(-referee.normals_in_pan(world)[face, 2], 1)))
    yield under(f"the {FACES[face]} face's angle from the pan's floor", angle, FLAT, "rad")
    yield contact(world, "block", "pan")


def _toss_stage(number: int, start: int, end: int) -> Stage:
    @Measured
    def landed(world: Any) -> Iterator[Reading]:
        yield from _lies_on(world, end)
        tossed = referee.record(world).tossed_from == start
        yield holds(f"it flew straight to that face from the {FACES[start]} one", tossed)

    return Stage(
        f"toss-{number}",
        f"The block lies on its {FACES[end]} face. It was on {FACES[start]} just before its last flight, and "
        f"has been on {FACES[end]}, and no other face, ever since that flight ended.",
        landed,
        category="dynamic",
        kind="event",
        target="block",
        dwell=DWELL,
    )


def _serve_stage(face: int) -> Stage:
    @Measured
    def served(world: Any) -> Iterator[Reading]:
        yield under(
            "the block's distance from the plate's middle", apart(world, "block", "plate"), OVER_PLATE
        )
        yield from _lies_on(world, face)
        yield under("the block's speed", world.speed("block"), STILL, "m/s")

    return Stage(
        "serve",
        f"The block lies on its {FACES[face]} face in the pan, and moves at under {cm(STILL)}/s. Seen from "
        f"above, its middle is within {cm(OVER_PLATE)} of the plate's.",
        served,
        category="relation",
        dwell=DWELL,
    )


def _rules(level: TossLevel) -> list[Rule]:
    allowed = level.tosses + level.spare

    @Measured
    def too_many(world: Any) -> Iterator[Reading]:
        yield over("flights that have ended", referee.record(world).flights, allowed, "")

    def use_them_up(world: Any) -> None:
        world.tally("record")[:] = referee.record(world)._replace(flights=allowed + 1)

    return [
        Rule(
            "dropped",
            "The block touches anything but the pan's floor and rim. The handle is not part of the pan.",
            lambda world: bool(world.touching("block") - {"pan"}),
            teleport("block", (0.8, 0, COUNTER)),
        ),
        Rule("too-many-flights", f"The block lands from more than {allowed} flights.", too_many, use_them_up),
    ]


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = TossLevel.of(number)
    faces, rules = level.faces, _rules(level)
    stages = [_toss_stage(count, faces[count - 1], faces[count]) for count in range(1, len(faces))]
    stages.append(_serve_stage(faces[-1]))
    route = ", then on ".join(FACES[face] for face in faces[1:])
    by_sight = partial(toss_and_serve, [(FACES[face], FACES[face ^ 1]) for face in faces], COUNTER)
    return UR5E.task(
        f"{ID}-{number}",
        f"The block lies in the pan with its {FACES[faces[0]]} face down. Toss it and catch it so that it "
        f"lands on {route}, with one flight for each landing. Then hold it in the pan over the plate. "
        + _TERMS,
        partial(build_scene, level),
        partial(reference.solve, faces, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("tosses landed, and the block served", len(stages)),
        horizon=round(8 + 1.7 * level.tosses, 1),
        sensor_reference=by_sight if number <= 3 else None,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
