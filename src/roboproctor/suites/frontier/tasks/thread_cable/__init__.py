"""Thread a cable through a course of rings, with one gripper."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, holds, over, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.controllers.threader import Threader
from roboproctor.suites.frontier.robots import UR5E
from roboproctor.suites.frontier.tasks.thread_cable import rig
from roboproctor.suites.frontier.tasks.thread_cable.rig import CableLevel

ID = "frontier/thread-cable"
BEYOND = 0.1
"""How much of the cable must have gone through a ring, in metres."""
TAIL = 0.03
"""How much of the other end may never be in one, in metres."""


def fed(level: CableLevel, world: Any, ring: str) -> float:
    """Return the metres of cable from the red end to a ring that it is threaded through, or else 0."""
    passages = rig.passages(level, world, ring)
    return passages[0][0] if abs(sum(way for _, way in passages)) == 1 else 0.0


def _ring_stage(level: CableLevel, index: int) -> Stage:
    colour = level.colours[index]

    @Measured
    def threaded(world: Any) -> Iterator[Reading]:
        length = fed(level, world, colour)
        yield holds("the cable goes through the ring once", length)
        yield at_least("the length of cable from the ring to the red end", length, BEYOND)
        if index:
            before = fed(level, world, level.colours[index - 1])
            yield over("the length of cable from the ring before to this one", before - length, 0)

    condition = (
        f"The cable goes through the {colour} ring once, either way, and at least {cm(BEYOND)} of it lies "
        "between that ring and its red end. A part that goes in and comes back out does not count."
    )
    if index:
        condition = (
            f"The same holds for the {colour} ring, which is nearer along the cable to the red end than the "
            f"{level.colours[index - 1]} one is."
        )
    return Stage(
        colour, condition, threaded, category="material", precise=True, target=level.links[0], dwell=0.2
    )


def _rules(level: CableLevel) -> list[Rule]:
    @Measured
    def pushed(world: Any) -> Iterator[Reading]:
        farthest = max(math.hypot(*world.moved(colour)) for colour in level.colours)
        yield over("the greatest distance of a ring from its place", farthest, level.give)

    @Measured
    def tail_in_ring(world: Any) -> Iterator[Reading]:
        places = [place for colour in level.colours for place, _ in rig.passages(level, world, colour)]
        spare = len(level.links) * rig.LINK - max(places, default=0)
        yield under("the length of cable from the white end to a ring that it is in", spare, TAIL)

    return [
        Rule("pushed", f"A ring is pushed or pulled over {cm(level.give)} from where it started.", pushed),
        Rule(
            "wrong-end",
            f"The last {cm(TAIL)} of the cable, at its white end, crosses the hole of a ring.",
            tail_in_ring,
            example=partial(_put_tail_in_ring, level),
        ),
    ]


def _put_tail_in_ring(level: CableLevel, world: Any) -> None:
    before, end = rig.centre_line(level, world)[-2:]
    world.data.joint(level.links[0]).qpos[:3] += world.position(level.colours[0]) - (before + end) / 2
    world.load(world.save())


def solve(level: CableLevel, stages: list[Stage], rules: list[Rule], world: Any) -> Rows:
    """Thread each ring in turn, and go back for another try where the cable snags or slips out."""
    threader = Threader(
        world, partial(rig.centre_line, level, world), partial(fed, level, world), rig.LINK, level.bore
    )
    legs = [
        Leg(partial(threader.thread, ring, last), stage, seconds=7)
        for last, ring, stage in zip((None, *level.colours), level.colours, stages, strict=False)
    ]
    yield from with_retries(world, legs, lambda world: any(rule.check(world) for rule in rules), settle=0.1)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = CableLevel.of(number)
    stages, rules = [_ring_stage(level, index) for index in range(level.rings)], _rules(level)
    rings = f"rings in this order: {', '.join(level.colours)}" if level.rings > 1 else "green ring"
    return UR5E.task(
        f"{ID}-{number}",
        f"Thread the cable, red end first, through the {rings}.",
        partial(rig.build_scene, level),
        partial(solve, level, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("rings threaded", level.rings),
        horizon=8 + 5 * level.rings,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
