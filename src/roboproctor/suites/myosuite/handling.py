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
from roboproctor.suites.myosuite.common import FINGERTIPS, HAND_CENTRE, HAND_DESCRIPTION, make_task
from roboproctor.suites.myosuite.specs import NEEDLE, NEEDLE_END, MuscleModel

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

PALM_UP = -1.5
GREEN, RED = 0, 1
"""The indices of the two balls round the key."""
NEEDLE_TOLERANCE = 0.12


def hand_model(recipe: str, view_width: float = 0.36) -> MuscleModel:
    """Describe the hand with the object that upstream's `recipe` gives it."""
    return MuscleModel("MyoHand", recipe, HAND_DESCRIPTION, HAND_CENTRE, view_width, FINGERTIPS)


def angle_to_ball(ball: int, world: "MuscleWorld") -> float:
    """Return the shortest turn of the key that points its needle at a ball, in radians."""
    if not world.marked:  # A scene of version 1.
        return math.inf
    key = world.data.body("key")
    _, y, z = (world.data.mocap_pos[ball] - key.xpos) @ key.xmat.reshape(3, 3)
    return math.atan2(z, y)


def needle_stage(
    name: str, ball: int, kind: Kind, within: float = NEEDLE_TOLERANCE, dwell: float = 0.0
) -> Stage:
    """Return the stage in which the key's needle points at a ball, to `within` radians."""
    colour = "red" if ball == RED else "green"
    what = f"the needle's angle from the {colour} ball"
    return Stage(
        name,
        f"The needle points within {within} rad of the {colour} ball's centre.",
        Measured(lambda world: [at_most(what, abs(angle_to_ball(ball, world)), within, "rad")]),
        kind=kind,
        category="mechanism",
        precise=within == NEEDLE_TOLERANCE,
        target="key",
        dwell=dwell,
    )


def egg_stage(name: str, metres: float, kind: Kind) -> Stage:
    """Return the stage in which the hand holds the egg within `metres` of the goal."""

    @Measured
    def check(world: "MuscleWorld") -> Iterator[Reading]:
        distance = math.dist(world.position("obj"), world.position("goal"))
        yield at_most("the egg's distance from the ball", distance, metres)
        yield holds("the hand touches the egg", world.touches("obj"))

    return Stage(
        name,
        f"The hand touches the egg, whose centre is within {cm(metres)} of the ball's.",
        check,
        kind=kind,
        category="relation",
        precise=kind == "state",
        target="obj",
        dwell=in_hand.KEEP * (kind == "state"),
    )


def randomise_key(generator: np.random.Generator, data: Any) -> None:
    """Start the key at a random angle."""
    data.joint("keyjoint").qpos = generator.uniform(-0.5, 0.5)


def randomise_key_and_goals(generator: np.random.Generator, data: Any) -> None:
    """Start the key at a random angle, and place the red and the green ball round it.

    There are two goals because a key that is pushed about blindly stops at a single one too often.
    """
    randomise_key(generator, data)
    key, angles = data.model.body("key"), {RED: generator.uniform(1.0, 2.6)}
    angles[GREEN] = angles[RED] + generator.choice([-1, 1]) * generator.uniform(0.7, 2.0)
    for ball, angle in angles.items():
        turned = rotations.compose(key.quat, rotations.from_rotvec((angle, 0, 0)))
        data.mocap_pos[ball] = key.pos + rotations.as_matrix(turned) @ NEEDLE_END


def randomise_egg(generator: np.random.Generator, data: Any) -> None:
    """Turn the palm up, and place the goal ball above it."""
    data.joint("pro_sup").qpos = PALM_UP
    data.mocap_pos[0] = generator.uniform((-0.245, -0.52, 1.485), (-0.22, -0.495, 1.5))


def randomise_pen(generator: np.random.Generator, data: Any) -> None:
    """Turn the palm up, and give the pen's copy a random orientation."""
    data.joint("pro_sup").qpos = PALM_UP
    about_x, about_y = generator.uniform((-1, -1), (1, 0.3))
    data.mocap_pos[0] = (-0.07, -0.54, 1.45)
    data.mocap_quat[0] = rotations.compose(*map(rotations.from_rotvec, ((about_x, 0, 0), (0, about_y, 0))))


KEY_STAGES = [
    needle_stage("start", RED, "event", within=0.5),
    needle_stage("pause", RED, "event", dwell=in_hand.KEEP),
    needle_stage("turn", GREEN, "state", dwell=in_hand.KEEP),
]
EGG_STAGES = [egg_stage("raise", 0.02, "event"), egg_stage("hold", 0.01, "state")]


def turn_key(world: "MuscleWorld") -> Iterator[Floats]:
    """Yield rows from the sampling planner that turn the key to the red ball, and then to the green."""
    from roboproctor.suites.myosuite.control import plan_coarsely  # Only a worker has the simulator.

    def cost(angle: float, world: "MuscleWorld") -> float:
        reach = np.linalg.norm(world.tips()[:2] - world.position("key"), axis=1).sum()
        return float(5 * reach + abs(world.joint("keyjoint") - angle))

    for ball, stage, settle in ((RED, KEY_STAGES[1], 0), (GREEN, KEY_STAGES[2], 1)):
        angle = world.joint("keyjoint") + angle_to_ball(ball, world)
        planner = Planner(cost=partial(cost, angle), horizon=6, knots=1, samples=12, spread=0.4, commit=4)
        rows = plan_coarsely(world, planner, substeps=2)
        yield from until_kept(world, rows, stage.check, 20, stage.dwell, settle)


TASKS = [
    make_task(
        "hand-key",
        replace(hand_model("hand_keyturn"), marked=(NEEDLE, NEEDLE)),
        "Turn the key, either way, until the white needle at its end points at the red ball, and pause "
        "there. Then turn it to the green ball, and leave it there.",
        KEY_STAGES,
        randomise_key_and_goals,
        Rehearsal(turn_key),
        v1_scene=(hand_model("hand_keyturn"), randomise_key),
    ),
    make_task(
        "hand-egg",
        hand_model("hand_hold"),
        "Catch the slippery blue egg in the palm, raise it to the green ball, and hold it there.",
        EGG_STAGES,
        randomise_egg,
        None,
    ),
    make_task(
        "hand-pen",
        hand_model("hand_pen", 0.48),
        "Turn the pen in the hand until it points like the copy that floats beside it, cap to cap, and "
        "keep it so.",
        in_hand.stages("pen", in_hand.axis_error, nearer=0.6, within=0.3),
        randomise_pen,
        None,
    ),
]
