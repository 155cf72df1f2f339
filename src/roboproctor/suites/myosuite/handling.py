"""A hand of muscles turns a key, and moves an egg or a pen."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import in_hand, rotations
from roboproctor.sim.control.planner import Planner, until_kept
from roboproctor.sim.readings import Measured, Reading, at_most, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Kind, Rehearsal, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.myosuite.define import (
    ABOUT_HAND,
    FINGERTIPS,
    HAND_MIDDLE,
    NEEDLE,
    NEEDLE_END,
    Body,
    task,
)

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

PALM_UP = -1.5
GREEN, RED = 0, 1
"""The indices of the two balls round the key."""
AIMED = 0.12


def hand(recipe: str, breadth: float = 0.36) -> Body:
    return Body("MyoHand", recipe, ABOUT_HAND, HAND_MIDDLE, breadth, FINGERTIPS)


def turn_to(ball: int, world: "MuscleWorld") -> float:
    """The shortest turn of the key that points its needle at a ball, in radians."""
    if not world.marked:  # A scene of version 1.
        return math.inf
    key = world.data.body("key")
    _, y, z = (world.data.mocap_pos[ball] - key.xpos) @ key.xmat.reshape(3, 3)
    return math.atan2(z, y)


def aimed(name: str, ball: int, kind: Kind, within: float = AIMED, dwell: float = 0.0) -> Stage:
    colour = "red" if ball == RED else "green"
    what = f"the needle's angle from the {colour} ball"
    return Stage(
        name,
        f"The needle points within {within} rad of the {colour} ball's centre.",
        Measured(lambda world: [at_most(what, abs(turn_to(ball, world)), within, "rad")]),
        kind=kind,
        category="mechanism",
        precise=within == AIMED,
        target="key",
        dwell=dwell,
    )


def egg_within(name: str, metres: float, kind: Kind) -> Stage:
    @Measured
    def there(world: "MuscleWorld") -> Iterator[Reading]:
        miss = math.dist(world.position("obj"), world.position("goal"))
        yield at_most("the egg's distance from the ball", miss, metres)
        yield holds("the hand touches the egg", world.touches("obj"))

    return Stage(
        name,
        f"The hand touches the egg, whose centre is within {cm(metres)} of the ball's.",
        there,
        kind=kind,
        category="relation",
        precise=kind == "state",
        target="obj",
        dwell=in_hand.KEEP * (kind == "state"),
    )


def set_key(generator: np.random.Generator, data: Any) -> None:
    data.joint("keyjoint").qpos = generator.uniform(-0.5, 0.5)


def set_dial(generator: np.random.Generator, data: Any) -> None:
    """Two goals, since a key that is pushed about blindly too often stops at a single one."""
    set_key(generator, data)
    key, angles = data.model.body("key"), {RED: generator.uniform(1.0, 2.6)}
    angles[GREEN] = angles[RED] + generator.choice([-1, 1]) * generator.uniform(0.7, 2.0)
    for ball, angle in angles.items():
        turned = rotations.compose(key.quat, rotations.from_rotvec((angle, 0, 0)))
        data.mocap_pos[ball] = key.pos + rotations.as_matrix(turned) @ NEEDLE_END


def set_egg(generator: np.random.Generator, data: Any) -> None:
    data.joint("pro_sup").qpos = PALM_UP
    data.mocap_pos[0] = generator.uniform((-0.245, -0.52, 1.485), (-0.22, -0.495, 1.5))


def set_pen(generator: np.random.Generator, data: Any) -> None:
    data.joint("pro_sup").qpos = PALM_UP
    about_x, about_y = generator.uniform((-1, -1), (1, 0.3))
    data.mocap_pos[0] = (-0.07, -0.54, 1.45)
    data.mocap_quat[0] = rotations.compose(*map(rotations.from_rotvec, ((about_x, 0, 0), (0, about_y, 0))))


KEY_STAGES = [
    aimed("start", RED, "event", within=0.5),
    aimed("pause", RED, "event", dwell=in_hand.KEEP),
    aimed("turn", GREEN, "state", dwell=in_hand.KEEP),
]
EGG_STAGES = [egg_within("raise", 0.02, "event"), egg_within("hold", 0.01, "state")]


def turn_key(world: "MuscleWorld") -> Iterator[Floats]:
    from roboproctor.suites.myosuite.control import plan_coarsely  # Only a worker has the simulator.

    def cost(angle: float, world: "MuscleWorld") -> float:
        reach = np.linalg.norm(world.tips()[:2] - world.position("key"), axis=1).sum()
        return float(5 * reach + abs(world.joint("keyjoint") - angle))

    for ball, stage, settle in ((RED, KEY_STAGES[1], 0), (GREEN, KEY_STAGES[2], 1)):
        angle = world.joint("keyjoint") + turn_to(ball, world)
        planner = Planner(cost=partial(cost, angle), horizon=6, knots=1, samples=12, spread=0.4, commit=4)
        rows = plan_coarsely(world, planner, substeps=2)
        yield from until_kept(world, rows, stage.check, 20, stage.dwell, settle)


TASKS = [
    task(
        "hand-key",
        replace(hand("hand_keyturn"), marked=(NEEDLE, NEEDLE)),
        "Turn the key, either way, until the white needle at its end points at the red ball, and pause "
        "there. Then turn it to the green ball, and leave it there.",
        KEY_STAGES,
        set_dial,
        Rehearsal(turn_key),
        first_scene=(hand("hand_keyturn"), set_key),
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
