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
    from roboproctor.suites.gymnasium_robotics.hand_world import UpstreamHandWorld

NOTES = "The robot is the Adroit hand, with its fingers towards +y, over a table whose top is at z = 0."
CLOSE, OPEN, DRIVEN = 0.05, 1.35, 0.08
SHUT, UNLATCHED, BRUSHED = 0.2, 0.8, 0.005
VERSION = 2
PAST_BALL = (0, 0.07, 0)
"""Where the middle fingertip goes before the hand closes."""


def arrange(kind: str, generator: np.random.Generator, data: Any) -> None:
    """The ranges are upstream's, but that a pen's goal is never near its start."""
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


def scene(kind: str, seed: int, version: int = VERSION) -> World:
    from roboproctor.suites.gymnasium_robotics.hand_world import NailWorld, UpstreamHandWorld, adroit

    world = NailWorld if kind == "hammer" and version > 1 else UpstreamHandWorld
    return world(adroit(kind), partial(arrange, kind, np.random.default_rng(seed)), NOTES)


def lifted(noun: str) -> Stage:
    @Measured
    def up(world: "UpstreamHandWorld") -> Iterator[Reading]:
        yield holds(f"the hand touches the {noun}", world.touches("obj"))
        yield at_least(f"the {noun}'s rise", world.moved("obj")[2], 0.04)

    return Stage(
        "lift",
        f"The hand touches the {noun}, which is at least 4 cm higher than it started.",
        up,
        kind="event",
        category="relation",
        target="obj",
    )


@Measured
def carried(world: "UpstreamHandWorld") -> Iterator[Reading]:
    miss = math.dist(world.position("obj"), world.position("goal"))
    yield at_most("the ball's distance from the green one", miss, CLOSE)
    yield holds("the hand touches the ball", world.touches("obj"))


@Measured
def unlatched(world: "UpstreamHandWorld") -> Iterator[Reading]:
    yield at_most("the door's angle", world.joint("door_hinge"), SHUT, "rad")
    yield at_least("the handle's angle", world.joint("latch"), UNLATCHED, "rad")


@Measured
def driven(world: "UpstreamHandWorld") -> Iterator[Reading]:
    yield at_least("the nail's depth", world.joint("nail_dir"), DRIVEN)
    yield at_most("the nail's travel under the bare hand", world.by_hand, BRUSHED)


CARRIED = Stage(
    "carry",
    f"The hand touches the ball, whose centre is within {cm(CLOSE)} of the green one's.",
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
    lifted("hammer"),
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
        f"The nail is {cm(DRIVEN)} in, or more. It has gone in by no more than {cm(BRUSHED)} in all while "
        "the hand or forearm touched it.",
        driven,
        category="mechanism",
        target="obj",
    ),
]
PEN_STAGES = in_hand.stages("pen", in_hand.axis_left, nearer=0.6, within=0.3)


def fingers(*angles: float) -> dict[str, float]:
    """Joints 2, 1 and 0 of all four."""
    return {f"{name}FJ{2 - index}": angle for name in "FMRL" for index, angle in enumerate(angles)}


def carry_ball(robot: Robot) -> None:
    """Cup the ball from above, against the thumb."""
    hand = Mover(robot)

    def go(offset: Any, seconds: float) -> None:
        now = dict(zip(robot.spec()["action"]["names"], hand.row, strict=True))
        hand.set(
            {
                "ARTx": now["ARTx"] - offset[0],
                "ARTz": now["ARTz"] + offset[1],
                "ARTy": now["ARTy"] + offset[2],
            },
            seconds,
        )

    hand.set({"ARRx": 0.2, "ARTy": 0.15, "THJ4": 0.3, "THJ3": 1.3, "THJ1": -0.3, **fingers(0.2, 0.1, 0.1)}, 1)
    fingertip = hand.sense("fingertips")[1]
    offset = hand.body("obj")[0] + PAST_BALL - fingertip
    go(offset * (1, 1, 0), 1)
    go(offset * (0, 0, 1), 1)
    hand.set({"THJ4": 0.5, "THJ1": 0.4, "THJ0": -0.7, **fingers(1.1, 0.8, 0.6)}, 1)
    go((0, 0, 0.08), 1)
    for seconds in (1.5, 0.5):
        go(hand.body("goal")[0] - hand.body("obj")[0], seconds)
    hand.wait(in_hand.KEEP)


def task(
    kind: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None] | Rehearsal | None,
) -> Task:
    return Task(
        id=f"gymnasium-robotics/adroit-{kind}",
        robot="Adroit",
        embodiment="hand",
        instruction=instruction,
        stages=stages,
        scene=partial(scene, kind),
        reference=reference,
        horizon=60,
        family=REORIENT if kind == "pen" else None,
        level=2 if kind == "pen" else None,
        version=VERSION,
        earlier_scenes={1: partial(scene, kind, version=1)} if kind == "hammer" else {},
    )


TASKS = [
    task(
        "relocate",
        "Pick up the blue ball, 7 cm across, and hold it at the green one.",
        [lifted("ball"), CARRIED],
        carry_ball,
    ),
    task(
        "pen",
        "Turn the pen in the hand until it points like the copy that floats beside it, cap to cap, and "
        "keep it so.",
        PEN_STAGES,
        None,
    ),
    task(
        "door",
        "Push the door's handle down to free its latch, and pull the door wide open.",
        DOOR_STAGES,
        None,
    ),
    task(
        "hammer",
        "Pick up the hammer, and drive the nail into the board with it.",
        HAMMER_STAGES,
        None,
    ),
]
