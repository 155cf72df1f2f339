"""From a handful of marbles, let one after another fall into its own tray, and keep the last."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.conditions import inside
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, holds, over
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.backtracking import with_backtracking
from roboproctor.suites.frontier.in_hand import beyond, dropped, planner
from roboproctor.suites.frontier.levels import at_level
from roboproctor.suites.frontier.robots import SHADOW_HAND

ID = "frontier/deal-marbles"
MARBLES = ("red", "green", "blue", "yellow", "purple", "orange")
"""In the order in which they are dealt."""
TRAYS = {"white": 1, "black": -1}
"""Each tray's colour, and the side of x = 0 that it is on."""
RIM = 0.05
LET_GO = 0.08
"""The height below which a marble has left the hand, in metres."""
_KEEP = (0.0, 0.088, 0.205)
"""Where the reference keeps the marbles whose turn has not come."""


@dataclass(frozen=True)
class DealingLevel:
    """What grows with the level.

    Attributes:
        marbles: The colours of those in the hand. All but the last are dealt.
        half: Half of a tray's width inside, in metres.
    """

    marbles: tuple[str, ...]
    half: float

    @classmethod
    def of(cls, level: int) -> "DealingLevel":
        """Return the numbers of a level."""
        return cls(MARBLES[: 3 + level // 2], round(0.045 + 0.15 / (level + 2), 3))


def build_scene(level: DealingLevel, scene: Any) -> None:
    """Put marbles of different sizes in the cupped hand, and draw each one's tray."""
    from roboproctor.sim.robots.shadow_hand import PALM

    scene.cupped = True
    scene.spec.delete(scene.spec.body("clutter"))
    scene.clutter(8, (-0.4, -0.2, 0), (0.4, 0.36, 0), (0.012, 0.03), lambda place: abs(place[0]) > 0.26)
    for colour, side in TRAYS.items():
        tray = scene.body(f"{colour} tray", (side * (level.half + 0.006), 0.11, 0))
        scene.tray(tray, (level.half,) * 2, RIM, colour)

    places = [(x, y) for y in (0.02, -0.009, -0.038) for x in (-0.016, 0.013)][: len(level.marbles)]
    for colour, place in zip(level.marbles, scene.random.permutation(places), strict=True):
        radius = scene.vary("each marble's diameter", 0.023, 0.028, "m") / 2
        mass = scene.vary("each marble's mass", 0.015, 0.03, "kg")
        at = np.add(PALM, (*place, radius))
        scene.ball(colour, at, radius, mass, colour, priority=1, friction=(0.8, 0.002, 0.0003))

    trays = scene.random.integers(len(TRAYS), size=len(level.marbles) - 1)
    scene.tally("trays", len(trays), trays)
    listed = ", ".join(
        f"{marble} in the {list(TRAYS)[at]} tray" for marble, at in zip(level.marbles, trays, strict=False)
    )
    scene.notes.append(
        f"The marbles belong as follows: {listed}. Each tray is {cm(2 * level.half)} square inside."
    )


def _tray(world: Any, index: int) -> str:
    return f"{list(TRAYS)[int(world.tally('trays')[index])]} tray"


def _dealt(level: DealingLevel, index: int) -> Stage:
    marble = level.marbles[index]

    @Measured
    def in_tray(world: Any) -> Iterator[Reading]:
        yield from inside(world, f"the {marble} marble", marble, _tray(world, index), (level.half,) * 2, RIM)

    condition = f"The {marble} marble's centre is in its tray, below the rim."
    return Stage(marble, condition, in_tray, category="relation", target=marble, dwell=0.1)


def _kept(level: DealingLevel) -> Stage:
    last = level.marbles[-1]

    @Measured
    def in_hand(world: Any) -> Iterator[Reading]:
        yield holds(f"the hand touches the {last} marble", world.touches(last))
        yield over(f"the {last} marble's height", world.position(last)[2], LET_GO)

    condition = f"The hand touches the {last} marble, whose centre is over {cm(LET_GO)} above the table."
    return Stage("keep", condition, in_hand, category="relation", target=last, dwell=0.3)


def _out_of_turn(level: DealingLevel, world: Any) -> bool:
    gone = [world.position(marble)[2] < LET_GO for marble in level.marbles]
    return gone[-1] or gone != sorted(gone, reverse=True)


def _cost(tray: Floats | None, marbles: tuple[str, ...], rollouts: Any) -> Floats:
    """Bring the first of `marbles` to the tray, if there is one, and keep the others still on the palm."""
    each_step = 0.0
    if tray is not None:
        (dealt, _), marbles = rollouts.pose(marbles[0]), marbles[1:]
        each_step = 30 * np.linalg.norm((dealt - tray)[..., :2], axis=-1) + 3 * dealt[..., 2]
    for marble in marbles:
        speed = (rollouts.velocity(marble)[0] ** 2).sum(axis=-1)
        each_step += 400 * beyond(rollouts.pose(marble)[0], np.asarray(_KEEP), 0.035) ** 2 + 0.3 * speed
    return np.asarray(np.mean(each_step, axis=1) + np.asarray(each_step)[:, -1])


def solve(level: DealingLevel, stages: list[Stage], rules: list[Rule], world: Any) -> Rows:
    """Plan each marble's way off the hand, and go back for another try where the wrong one falls."""
    trays = [*(world.position(_tray(world, index)) for index in range(len(stages) - 1)), None]
    planners = [planner(partial(_cost, tray, level.marbles[index:])) for index, tray in enumerate(trays)]
    yield from with_backtracking(
        world, stages, planners, lambda world: any(rule.check(world) for rule in rules)
    )


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = DealingLevel.of(number)
    *dealt, last = level.marbles
    stages = [*(_dealt(level, index) for index in range(len(dealt))), _kept(level)]
    early = (
        f"A marble's centre is less than {cm(LET_GO)} above the table while that of an earlier marble "
        f"is not, or the {last} marble's ever is."
    )
    rules = [dropped("A marble", *level.marbles), Rule("out-of-turn", early, partial(_out_of_turn, level))]
    return SHADOW_HAND.task(
        f"{ID}-{number}",
        f"Let the marbles fall from the hand one at a time, each into its own tray, in this order: "
        f"{', '.join(dealt)}. Keep the {last} one.",
        partial(build_scene, level),
        partial(solve, level, stages, rules),
        stages,
        rules=rules,
        progress=ProgressMeasure("marbles dealt or kept", len(stages)),
        horizon=at_level(number, (5, 9, 9, 11, 13, 17), 17),
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
