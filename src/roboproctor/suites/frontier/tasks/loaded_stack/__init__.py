"""Take bars out of a stack that carries a slender pillar, without the pillar shifting or falling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.conditions import teleport
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, over
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.poking_by_feel import StackPlan, take_bars
from roboproctor.suites.frontier.robots import UR5E
from roboproctor.suites.frontier.tasks.loaded_stack import reference
from roboproctor.suites.frontier.tasks.loaded_stack.scene import PITCH, StackLevel, bars, build_scene

ID = "frontier/loaded-stack"
OUT = 0.05
"""How far below the pedestal's top a bar is out, in metres."""


def _drops(world: Any, colour: str = "") -> list[float]:
    """Return how far below the pedestal's top each bar is, or each of a colour."""
    top = world.position("pedestal")[2]
    return [top - world.position(bar)[2] for bar in bars(world, colour)]


def _name(level: StackLevel, colour: str) -> str:
    return f"any one of the three {colour} bars" if colour in level.choices else f"the {colour} bar"


def _out_stage(level: StackLevel, colour: str) -> Stage:
    @Measured
    def out(world: Any) -> Iterator[Reading]:
        yield over(
            f"the lowest {colour} bar's depth below the pedestal's top", max(_drops(world, colour)), OUT
        )

    return Stage(
        f"{colour}-out",
        f"{_name(level, colour).capitalize()} is out: its middle is over {cm(OUT)} below the pedestal's top.",
        out,
        category="dynamic" if colour in level.bearers else "relation",
        precise=True,
        after=(),
        while_settling=True,
    )


def _rules(level: StackLevel) -> list[Rule]:
    @Measured
    def shifted(world: Any) -> Iterator[Reading]:
        yield over("the pillar's shift", float(np.linalg.norm(world.moved("pillar")[:2])), level.shift)

    @Measured
    def too_many(world: Any) -> Iterator[Reading]:
        yield over("bars that are out", sum(drop > OUT for drop in _drops(world)), len(level.colours), "")

    def drop_all(world: Any) -> None:
        for index, bar in enumerate(bars(world)):
            teleport(bar, (0.3, 0.1 * index - 0.6, 0.05))(world)

    def put_on_poker(world: Any) -> None:
        teleport("pillar", world.position("poker"))(world)

    return [
        Rule(
            "load-shifted",
            f"Seen from above, the pillar's middle is over {cm(level.shift)} from where it started.",
            shifted,
            teleport("pillar", (0.3, 0.4, 0.1)),
        ),
        Rule(
            "load-touched",
            "The robot or its poker touches the slab or the pillar.",
            lambda world: world.touches("slab") or world.touches("pillar"),
            put_on_poker,
        ),
        Rule(
            "too-many-out",
            f"The number of bars that are out is over {len(level.colours)}.",
            too_many,
            drop_all,
        ),
    ]


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = StackLevel.of(number)
    named = "; ".join(_name(level, colour) for colour in level.colours)
    stages, rules = [_out_stage(level, colour) for colour in level.colours], _rules(level)
    by_feel = partial(take_bars, StackPlan(level.choices, level.bearers, PITCH))
    return UR5E.task(
        f"{ID}-{number}",
        "Use the poker to take bars out of the stack, and let them fall, without shifting the pillar that "
        f"stands on it. Take these, in any order, and no others: {named}.",
        partial(build_scene, level),
        partial(reference.solve, level, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("bars taken out", len(level.colours)),
        horizon=5 + 3.5 * len(level.colours),
        sensor_reference=by_feel if number <= 3 else None,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
