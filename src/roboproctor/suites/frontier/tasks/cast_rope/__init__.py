"""Cast a rope, so that its end strikes targets that the arm cannot reach."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, holds, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.casting import Caster
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.robots import UR5E
from roboproctor.suites.frontier.tasks.cast_rope import rig
from roboproctor.suites.frontier.tasks.cast_rope.rig import RopeLevel, first_touch

ID = "frontier/cast-rope"


def _strike_stage(level: RopeLevel, colour: str) -> Stage:
    @Measured
    def struck(world: Any) -> Iterator[Reading]:
        touch = first_touch(world, colour)
        yield holds("the board's first touch is the bead's, on its face", touch.fair)
        yield under("that touch's distance from the board's middle", touch.offset, level.bull)

    return Stage(
        colour,
        f"The first thing to touch the board with the {colour} bull's-eye is the bead, at a point of its "
        f"face within {cm(level.bull)} of the middle.",
        struck,
        category="dynamic",
        kind="event",
        precise=True,
    )


def _rules(level: RopeLevel) -> list[Rule]:
    def touches(world: Any) -> list[rig.Touch]:
        return [first_touch(world, colour) for colour in level.colours]

    @Measured
    def missed(world: Any) -> Iterator[Reading]:
        widest = max(touch.offset * touch.fair for touch in touches(world))
        yield at_least("the bead's widest strike from a board's middle", widest, level.bull)

    return [
        Rule(
            "foul",
            "A board or its post is first touched by the rope or the robot, or by the bead anywhere but on "
            "its face. Once a board has been struck, anything may touch it.",
            lambda world: any(touch.time and not touch.fair for touch in touches(world)),
        ),
        Rule("miss", f"The bead first touches a board {cm(level.bull)} or more from its middle.", missed),
        Rule(
            "order",
            "A board is touched before one that comes earlier in the order.",
            lambda world: any(later.time and not sooner.time for sooner, later in pairwise(touches(world))),
        ),
    ]


def _build(level: RopeLevel, scene: Any) -> None:
    from roboproctor.suites.frontier.tasks.cast_rope.world import RopeWorld

    scene.world_type = RopeWorld
    rig.build_scene(level, scene)


def solve(level: RopeLevel, stages: list[Stage], rules: list[Rule], world: Any) -> Rows:
    """Aim each cast by shooting, from wherever the last one left the rope."""
    caster = Caster(world, rig.LINKS[1:], rig.BEAD_RADIUS, rig.BOARD_RADIUS)
    legs = [
        Leg(partial(caster.cast, level.colours[index:], level.bull), stage, seconds=4)
        for index, stage in enumerate(stages)
    ]
    yield from with_retries(world, legs, lambda world: any(rule.check(world) for rule in rules), failures=30)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = RopeLevel.of(number)
    stages, rules = [_strike_stage(level, colour) for colour in level.colours], _rules(level)
    return UR5E.task(
        f"{ID}-{number}",
        f"Cast the rope so that its bead strikes the bull's-eyes in this order: {', '.join(level.colours)}.",
        partial(_build, level),
        partial(solve, level, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("bull's-eyes struck", level.boards),
        horizon=8 + 3 * level.boards,
        slow_reference=True,
        version=2,
    )


FAMILY = Family(ID, generate)
