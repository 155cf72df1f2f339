"""Make two balls circle each other in the palm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.geometry import bearing, polar, wrap_angle
from roboproctor.sim.readings import Measured, Reading, holds, under
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.backtracking import with_backtracking
from roboproctor.suites.frontier.in_hand import beyond, dropped, falling, planner
from roboproctor.suites.frontier.robots import SHADOW_HAND

ID = "frontier/circle-balls"
BALLS = ("red", "blue")
OVER = 0.02
"""How near the balls' centres are, seen from above, when one counts as passing over the other. In metres."""
DWELL = 0.2


@dataclass(frozen=True)
class CirclingLevel:
    """What grows with the level.

    Attributes:
        marks: How many angles must be reached. The last one lies back the way that the balls came.
        stride: About how far it is from one mark to the next, in radians.
        within: How near a mark must be, in radians.
    """

    marks: int
    stride: float
    within: float

    @classmethod
    def of(cls, level: int) -> "CirclingLevel":
        """Return the numbers of a level."""
        return cls(level + 1, min(0.6 + 0.5 * level, math.pi), round(0.12 + 0.4 / (level + 2), 2))


def build_scene(level: CirclingLevel, scene: Any) -> None:
    """Put two unlike balls on the palm, and draw the marks."""
    from roboproctor.sim.robots.shadow_hand import PALM

    scene.cupped = True
    radii = [scene.vary("each ball's diameter", 0.036, 0.044, "m") / 2 for _ in BALLS]
    heading = math.pi / 2 * (1 + scene.sign()) + scene.uniform(-0.1, 0.1)
    for colour, radius, side in zip(BALLS, radii, (1, -1), strict=True):
        at = np.add(PALM, (-0.005, 0.012, 0)) + polar(side * (radius + 0.001), heading, radius)
        mass = scene.vary("each ball's mass", 0.03, 0.07, "kg")
        scene.ball(colour, at, radius, mass, colour, priority=1, friction=(0.8, 0.002, 0.0003))

    strides = scene.sign() * level.stride * scene.random.uniform(0.8, 1.2, level.marks)
    strides[-1] *= -1 if level.marks > 2 else -1.5
    marks = strides.cumsum().round(2)
    scene.tally("marks", level.marks, marks)
    scene.tally("turn", 2, (0, np.inf))
    scene.after_step.append(_follow_turn)
    listed = ", ".join(f"{mark:g}" for mark in marks)
    scene.notes.append(
        "The balls' *turn* is the angle through which the line between their centres has turned since the "
        f"start, seen from above, with anticlockwise positive. The marks are, in radians: {listed}."
    )


def _heading(world: Any) -> float:
    return bearing(world.position(BALLS[0]) - world.position(BALLS[1]))


def _follow_turn(world: Any) -> None:
    """Keep, in the tally "turn", the angle turned and the line's last heading."""
    turn, heading = world.tally("turn"), _heading(world)
    if math.isfinite(turn[1]):
        turn[0] += wrap_angle(heading - turn[1])
    turn[1] = heading


def _mark_stage(level: CirclingLevel, index: int) -> Stage:
    @Measured
    def at_mark(world: Any) -> Iterator[Reading]:
        error = abs(world.count("turn") - world.tally("marks")[index])
        yield under("the turn's distance from the mark", error, level.within, "rad")
        yield holds("the hand touches both balls", all(map(world.touches, BALLS)))

    return Stage(
        f"mark-{index + 1}",
        f"The hand touches both balls, and their turn is within {level.within:g} rad of mark {index + 1}.",
        at_mark,
        category="relation",
        kind="state" if index == level.marks - 1 else "event",
        precise=True,
        target=BALLS[0],
        dwell=DWELL,
    )


@Measured
def _passes_over(world: Any) -> Iterator[Reading]:
    yield under("the distance between the balls' centres, seen from above", apart(world, *BALLS), OVER)


def _cost(world: Any, mark: float, home: Floats, rollouts: Any) -> Floats:
    red, blue = (rollouts.pose(ball)[0] for ball in BALLS)
    line = red - blue
    headings = np.arctan2(line[..., 1], line[..., 0]) - _heading(world)
    turned = np.unwrap(np.pad(headings, ((0, 0), (1, 0))))[:, 1:]
    error = np.abs(world.count("turn") + turned - mark)
    strayed = beyond(red, home, 0.035) ** 2 + beyond(blue, home, 0.035) ** 2
    stacked = np.maximum(0.032 - np.hypot(line[..., 0], line[..., 1]), 0)
    speed = sum((rollouts.velocity(ball)[0] ** 2).sum(axis=-1) for ball in BALLS)
    each_step = error + 1000 * strayed + 100 * stacked + 2 * speed
    return np.asarray(each_step.mean(axis=1) + each_step[:, -1])


def solve(stages: list[Stage], world: Any) -> Rows:
    """Plan towards each mark in turn, and go back for another try where the balls stick or fall."""
    home = np.mean([world.position(ball) for ball in BALLS], axis=0)
    planners = [planner(partial(_cost, world, mark, home)) for mark in world.tally("marks").tolist()]
    yield from with_backtracking(
        world, stages, planners, lambda world: falling(BALLS, world) or _passes_over(world)
    )


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = CirclingLevel.of(number)
    stages = [_mark_stage(level, index) for index in range(level.marks)]
    over = f"The balls' centres are less than {cm(OVER)} apart, seen from above."
    return SHADOW_HAND.task(
        f"{ID}-{number}",
        f"Make the two balls circle each other in the hand, and pause at each of the {level.marks} marks.",
        partial(build_scene, level),
        partial(solve, stages),
        stages,
        rules=[dropped("A ball", *BALLS), Rule("over", over, _passes_over)],
        progress=ProgressMeasure("marks reached", level.marks),
        horizon=round(level.marks * (1 + level.stride)),
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
