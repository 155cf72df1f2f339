"""Catch balls in a sheet that two arms hold, and toss each from it into its bin."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, over, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.controllers.sheet_tossing import SheetTosser
from roboproctor.suites.frontier.robots import DUAL_UR5E
from roboproctor.suites.frontier.tasks.sheet_toss import rig, sheet
from roboproctor.suites.frontier.tasks.sheet_toss.rig import SheetLevel

ID = "frontier/sheet-toss"
TEARS_AT = 1.2
"""The distance between the bars' middles at which the sheet counts as torn, in metres."""


def _bin_stage(level: SheetLevel, colour: str) -> Stage:
    @Measured
    def binned(world: Any) -> Iterator[Reading]:
        x, y, z = world.position_in(f"{colour}_bin", colour)
        yield under("the ball's distance from its bin's axis", math.hypot(x, y), level.mouth)
        yield under("its height above the bin's underside", z, rig.BIN_DEPTH)
        yield over("its height above the bin's underside", z, 0)

    return Stage(
        colour,
        f"The middle of the {colour} ball is inside the {colour} bin, below its rim.",
        binned,
        category="dynamic",
        dwell=0.2,
        while_settling=colour == level.colours[-1],
    )


def _rules(level: SheetLevel) -> list[Rule]:
    def touching(world: Any) -> set[str]:
        return set().union(*map(world.touching, level.colours))

    @Measured
    def torn(world: Any) -> Iterator[Reading]:
        left, right = map(world.position, sheet.BARS)
        yield over("the distance between the bars' middles", float(np.linalg.norm(left - right)), TEARS_AT)

    return [
        Rule(
            "dropped",
            "A ball touches the floor, a wall, a pedestal, or the clutter on the floor.",
            lambda world: not touching(world).isdisjoint({"floor", "walls", "pedestals", "clutter"}),
        ),
        Rule(
            "handled",
            "An arm or a gripper touches a ball. The bars may.",
            lambda world: any(map(world.on_robot, touching(world).difference(sheet.BARS))),
            example=partial(_put_in_gripper, level.colours[0]),
        ),
        Rule("torn", f"The middles of the bars are over {cm(TEARS_AT)} apart.", torn),
    ]


def _put_in_gripper(ball: str, world: Any) -> None:
    world.data.joint(ball).qpos[:3] = world.position("left_right_gripper")
    world.load(world.save())


def solve(level: SheetLevel, stages: list[Stage], rules: list[Rule], world: Any) -> Rows:
    """Catch each ball, let it settle, and aim its toss by shooting."""
    tosser = SheetTosser(world, sheet.INWARDS, sheet.BELOW, world.count("sheet length"))
    legs = []
    for colour, drop, stage in zip(level.colours, world.tally("drops").tolist(), stages, strict=True):
        mouth = world.position(f"{colour}_bin") + (0, 0, rig.BIN_DEPTH)
        rows = partial(tosser.catch_and_toss, colour, drop, mouth, (level.mouth - 0.04) / 2)
        legs.append(Leg(rows, stage, seconds=1.2 * level.period + 3))
    yield from with_retries(
        world, legs, lambda world: any(rule.check(world) for rule in rules), failures=12, settle=0.2
    )


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = SheetLevel.of(number)
    stages, rules = [_bin_stage(level, colour) for colour in level.colours], _rules(level)
    return DUAL_UR5E.task(
        f"{ID}-{number}",
        f"Catch each of the {level.balls} balls in the sheet as it drops from the rack, and toss it into the "
        "bin of its colour.",
        partial(rig.build_scene, level),
        partial(solve, level, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("balls in their bins", level.balls),
        horizon=math.ceil(1.65 * (level.last_drop + 3.4)),
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
