"""A hand of muscles turns a key, and moves an egg or a pen."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import in_hand, rotations
from roboproctor.sim.planner import Planner, until
from roboproctor.sim.task import Rehearsal, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.myosuite.define import ABOUT_HAND, FINGERTIPS, HAND_MIDDLE, Body, task

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

PALM_UP = -1.5
TURN = 3.14


def hand(recipe: str, breadth: float = 0.36) -> Body:
    return Body("MyoHand", recipe, ABOUT_HAND, HAND_MIDDLE, breadth, FINGERTIPS)


def turned(name: str, angle: float) -> Stage:
    return Stage(
        name,
        f"The key's joint is at {angle} rad or more.",
        lambda world: world.joint("keyjoint") >= angle,
        category="mechanism",
        target="key",
    )


def egg_within(name: str, metres: float, kind: Any) -> Stage:
    return Stage(
        name,
        f"The hand touches the egg, whose centre is within {100 * metres:g} cm of the ball's.",
        lambda world: world.touches("obj") and egg_miss(world) <= metres,
        kind=kind,
        category="relation",
        precise=kind == "state",
        target="obj",
    )


def egg_miss(world: "MuscleWorld") -> float:
    return math.dist(world.position("obj"), world.position("goal"))


def set_key(generator: np.random.Generator, data: Any) -> None:
    data.joint("keyjoint").qpos = generator.uniform(-0.5, 0.5)


def set_egg(generator: np.random.Generator, data: Any) -> None:
    data.joint("pro_sup").qpos = PALM_UP
    data.mocap_pos[0] = generator.uniform((-0.245, -0.52, 1.485), (-0.22, -0.495, 1.5))


def set_pen(generator: np.random.Generator, data: Any) -> None:
    data.joint("pro_sup").qpos = PALM_UP
    about_x, about_y = generator.uniform((-1, -1), (1, 0.3))
    data.mocap_pos[0] = (-0.07, -0.54, 1.45)
    data.mocap_quat[0] = rotations.compose(*map(rotations.from_turn, ((about_x, 0, 0), (0, about_y, 0))))


KEY_STAGES = [turned("start", 1.0), turned("turn", TURN)]
EGG_STAGES = [egg_within("raise", 0.02, "event"), egg_within("hold", 0.01, "state")]


def turn_key(world: "MuscleWorld") -> Iterator[Floats]:
    def cost(world: "MuscleWorld") -> float:
        reach = np.linalg.norm(world.tips()[:2] - world.position("key"), axis=1).sum()
        return float(10 * reach - world.joint("keyjoint"))

    planner = Planner(cost=cost, horizon=5, knots=1, samples=12, spread=0.3, commit=4)
    return until(world, planner.rows(world), KEY_STAGES[-1].check, seconds=8)


TASKS = [
    task(
        "hand-key",
        hand("hand_keyturn"),
        "Turn the key half a turn from flat, anticlockwise as seen from its head. It starts up to 0.5 rad "
        "from flat.",
        KEY_STAGES,
        set_key,
        Rehearsal(turn_key),
    ),
    task(
        "hand-egg",
        hand("hand_hold"),
        "Catch the slippery blue egg in the palm, raise it to the green ball, and hold it there.",
        EGG_STAGES,
        set_egg,
        None,
    ),
    task(
        "hand-pen",
        hand("hand_pen", 0.48),
        "Turn the pen in the hand until it points like the copy that floats beside it, cap to cap, and "
        "keep it so.",
        in_hand.stages("pen", in_hand.axis_left, nearer=0.6, within=0.3),
        set_pen,
        None,
    ),
]
