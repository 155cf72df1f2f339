"""The Adroit hand carries a ball, turns a pen, opens a door and drives a nail."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import in_hand, rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.gymnasium_robotics.shadow import REORIENT

if TYPE_CHECKING:
    from roboproctor.suites.gymnasium_robotics.hand_world import DexterousHandWorld

NOTES = "The robot is the Adroit hand, with its fingers towards +y, over a table whose top is at z = 0."
BALL_TOLERANCE, OPEN, NAIL_DEPTH = 0.05, 1.35, 0.08
SHUT, UNLATCHED, MAX_BY_HAND = 0.2, 0.8, 0.005
VERSION = 2
PAST_BALL = (0, 0.07, 0)
"""Where the middle fingertip goes before the hand closes, relative to the ball's centre."""


def randomise(kind: str, generator: np.random.Generator, data: Any) -> None:
    """Place the object and the goal in upstream's ranges, but keep a pen's goal away from its start."""
    if kind == "relocate":
        data.joint("OBJTx").qpos, data.joint("OBJTy").qpos = generator.uniform((-0.15, -0.15), (0.15, 0.25))
        data.mocap_pos[0] = generator.uniform((-0.2, -0.2, 0.15), (0.2, 0.2, 0.28))
        data.joint("ARTz").qpos = -0.1
    elif kind == "door":
        data.mocap_pos[0] = generator.uniform((-0.3, 0.25, 0.252), (-0.2, 0.35, 0.35))
    elif kind == "hammer":
        data.mocap_pos[0, 2] = generator.uniform(0.1, 0.25)
    else:
        about_x, about_y = generator.uniform((-1, -1), (1, 0.6))
        data.mocap_quat[0] = rotations.compose(
            *map(rotations.from_rotvec, ((about_x, 0, 0), (0, about_y, 0)))
        )


def build_world(kind: str, seed: int, version: int = VERSION) -> World:
    """Build the world of one seed. `kind` is as `compile_adroit` takes it."""
    from roboproctor.suites.gymnasium_robotics.hand_world import DexterousHandWorld, NailWorld, compile_adroit

    world = NailWorld if kind == "hammer" and version > 1 else DexterousHandWorld
    return world(compile_adroit(kind), partial(randomise, kind, np.random.default_rng(seed)), NOTES)


def lift_stage(noun: str) -> Stage:
    """Return the stage in which the hand raises the object by 4 cm."""

    @Measured
    def check(world: "DexterousHandWorld") -> Iterator[Reading]:
        yield holds(f"the hand touches the {noun}", world.touches("obj"))
        yield at_least(f"the {noun}'s rise", world.moved("obj")[2], 0.04)

    return Stage(
        "lift",
        f"The hand touches the {noun}, which is at least 4 cm higher than it started.",
        check,
        kind="event",
        category="relation",
        target="obj",
    )


@Measured
def carried(world: "DexterousHandWorld") -> Iterator[Reading]:
    """Check that the hand holds the ball at the goal."""
    distance = math.dist(world.position("obj"), world.position("goal"))
    yield at_most("the ball's distance from the green one", distance, BALL_TOLERANCE)
    yield holds("the hand touches the ball", world.touches("obj"))


@Measured
def unlatched(world: "DexterousHandWorld") -> Iterator[Reading]:
    """Check that the handle is turned while the door is still shut."""
    yield at_most("the door's angle", world.joint("door_hinge"), SHUT, "rad")
    yield at_least("the handle's angle", world.joint("latch"), UNLATCHED, "rad")


@Measured
def driven(world: "DexterousHandWorld") -> Iterator[Reading]:
    """Check that the nail is in, and that the bare hand did not push it there."""
    yield at_least("the nail's depth", world.joint("nail_dir"), NAIL_DEPTH)
    yield at_most("the nail's travel under the bare hand", world.by_hand, MAX_BY_HAND)


CARRIED = Stage(
    "carry",
    f"The hand touches the ball, whose centre is within {cm(BALL_TOLERANCE)} of the green one's.",
    carried,
    category="relation",
    target="obj",
    dwell=in_hand.KEEP,
)
DOOR_STAGES = [
    Stage(
        "unlatch",
        f"The handle is turned at least {UNLATCHED} rad, with the door no more than {SHUT} rad open.",
        unlatched,
        kind="event",
        category="mechanism",
        target="latch",
    ),
    Stage(
        "open",
        f"The door is at least {OPEN} rad open.",
        Measured(lambda world: [at_least("the door's angle", world.joint("door_hinge"), OPEN, "rad")]),
        category="mechanism",
        target="door",
    ),
]
HAMMER_STAGES = [
    lift_stage("hammer"),
    Stage(
        "strike",
        "The nail has gone in by 1 cm in all while the hammer touched both it and the hand.",
        Measured(lambda world: [at_least("the nail's travel under the hammer", world.by_hammer, 0.01)]),
        kind="event",
        category="dynamic",
        target="obj",
    ),
    Stage(
        "drive",
        f"The nail is {cm(NAIL_DEPTH)} in, or more. It has gone in by no more than {cm(MAX_BY_HAND)} "
        "in all while the hand or forearm touched it.",
        driven,
        category="mechanism",
        target="obj",
    ),
]
PEN_STAGES = in_hand.stages("pen", in_hand.axis_error, nearer=0.6, within=0.3)


def finger_angles(*angles: float) -> dict[str, float]:
    """Return targets for all four fingers from the angles of joints 2, 1 and 0, in radians."""
    return {f"{name}FJ{2 - index}": angle for name in "FMRL" for index, angle in enumerate(angles)}


def carry_ball(robot: Robot) -> None:
    """Cup the ball from above, against the thumb, and carry it to the goal."""
    hand = Mover(robot)

    def move_forearm(offset: Any, seconds: float) -> None:
        now = dict(zip(robot.spec()["action"]["names"], hand.row, strict=True))
        hand.set(
            {
                "ARTx": now["ARTx"] - offset[0],
                "ARTz": now["ARTz"] + offset[1],
                "ARTy": now["ARTy"] + offset[2],
            },
            seconds,
        )

    hand.set(
        {"ARRx": 0.2, "ARTy": 0.15, "THJ4": 0.3, "THJ3": 1.3, "THJ1": -0.3, **finger_angles(0.2, 0.1, 0.1)}, 1
    )
    fingertip = hand.sense("fingertips")[1]
    offset = hand.body("obj")[0] + PAST_BALL - fingertip
    move_forearm(offset * (1, 1, 0), 1)
    move_forearm(offset * (0, 0, 1), 1)
    hand.set({"THJ4": 0.5, "THJ1": 0.4, "THJ0": -0.7, **finger_angles(1.1, 0.8, 0.6)}, 1)
    move_forearm((0, 0, 0.08), 1)
    for seconds in (1.5, 0.5):
        move_forearm(hand.body("goal")[0] - hand.body("obj")[0], seconds)
    hand.wait(in_hand.KEEP)


def make_task(
    kind: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None] | Rehearsal | None,
) -> Task:
    """Build one of the Adroit hand's tasks."""
    return Task(
        id=f"gymnasium-robotics/adroit-{kind}",
        robot="Adroit",
        embodiment="hand",
        instruction=instruction,
        stages=stages,
        scene=partial(build_world, kind),
        reference=reference,
        horizon=60,
        family=REORIENT if kind == "pen" else None,
        level=2 if kind == "pen" else None,
        version=VERSION,
        earlier_scenes={1: partial(build_world, kind, version=1)} if kind == "hammer" else {},
    )


TASKS = [
    make_task(
        "relocate",
        "Pick up the blue ball, 7 cm across, and hold it at the green one.",
        [lift_stage("ball"), CARRIED],
        carry_ball,
    ),
    make_task(
        "pen",
        "Turn the pen in the hand until it points like the copy that floats beside it, cap to cap, and "
        "keep it so.",
        PEN_STAGES,
        None,
    ),
    make_task(
        "door",
        "Push the door's handle down to free its latch, and pull the door wide open.",
        DOOR_STAGES,
        None,
    ),
    make_task(
        "hammer",
        "Pick up the hammer, and drive the nail into the board with it.",
        HAMMER_STAGES,
        None,
    ),
]
