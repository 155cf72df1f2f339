"""Two arms lift a pot, pass a hammer, and bring a peg through a plate."""

import math
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.handling import downward, nearest
from roboproctor.sim.mover import Mover
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.robosuite.define import TABLE, Scene, tasks

if TYPE_CHECKING:
    from roboproctor.sim.mujoco_arms import ArmWorld

SIDES = ("right", "left")
HEIGHT, LEVEL = 0.1, 15
HANDLE = np.array([0, 0.16, 0.06])
"""The middle of one of the pot's handles, in its own frame."""
HOLE, HALF_HOLE, HALF_PEG = np.array([0.11, 0, 0]), 0.05, 0.13
THROUGH, SQUARE = 0.05, 18

POT = Scene("TwoArmLift", (("pot", "pot"),), TABLE, breadth=1.2, arms=2)
HAMMER = Scene(
    "TwoArmHandover",
    (("hammer", "hammer"),),
    "A narrow table, with its top at z = 0.8, is centred on (0, -0.45), in front of the right arm.",
    middle=(-0.1, -0.1, 0.85),
    breadth=1.6,
    arms=2,
)
PEG = Scene(
    "TwoArmPegInHole",
    (("peg", "peg"), ("hole", "plate")),
    "There are no grippers. A green peg, 26 cm long, is fixed to the right wrist, and a red plate with a "
    "hole 10 cm square to the left.",
    middle=(-0.15, 0, 1.0),
    breadth=1.5,
    arms=2,
)


def both_hold(world: "ArmWorld", body: str) -> bool:
    return all(world.held_by(side, body) for side in SIDES)


POT_STAGES = [
    Stage(
        "grasp",
        "Both fingers of each gripper touch the pot at once.",
        lambda world: both_hold(world, "pot"),
        kind="event",
        category="relation",
        precise=True,
        target="pot",
    ),
    Stage(
        "lift",
        f"Both grippers hold the pot, at least {cm(HEIGHT)} higher than it started and within {LEVEL} "
        "degrees of level.",
        lambda world: (
            both_hold(world, "pot")
            and world.moved("pot")[2] >= HEIGHT
            and world.tilt("pot") <= math.radians(LEVEL)
        ),
        category="relation",
        target="pot",
    ),
]


def aloft(world: "ArmWorld", side: str) -> bool:
    return world.held_by(side, "hammer") and world.position("hammer")[2] >= 0.8 + HEIGHT


def alone(world: "ArmWorld") -> bool:
    return aloft(world, "left") and not world.in_contact("robot0_base", "hammer")


HAMMER_STAGES = [
    Stage(
        "lift",
        f"Both fingers of the right gripper touch the hammer, whose handle's middle is at least {cm(HEIGHT)} "
        "above the table's top.",
        lambda world: aloft(world, "right"),
        kind="event",
        category="relation",
        precise=True,
        target="hammer",
    ),
    Stage(
        "share",
        "At such a height, both fingers of each gripper touch it at once.",
        lambda world: aloft(world, "right") and aloft(world, "left"),
        kind="event",
        category="relation",
        precise=True,
        target="hammer",
    ),
    Stage(
        "hand-over",
        "At such a height, both fingers of the left gripper touch it, and no part of the right arm does.",
        alone,
        category="relation",
        target="hammer",
    ),
]


def peg_in_plate(world: "ArmWorld") -> tuple[Floats, Floats]:
    """The peg's middle, from the hole's, and its direction, in the plate's frame, where z is through."""
    axes = rotations.as_matrix(world.orientation("plate"))
    along = rotations.as_matrix(world.orientation("peg"))[:, 2] @ axes
    return (world.position("peg") - world.position("plate")) @ axes - HOLE, along


def aimed(world: "ArmWorld") -> bool:
    middle, along = peg_in_plate(world)
    if abs(along[2]) < math.cos(math.radians(SQUARE)):
        return False
    return bool(np.abs(middle - along * middle[2] / along[2]).max() < HALF_HOLE)


def through(world: "ArmWorld") -> bool:
    middle, along = peg_in_plate(world)
    return aimed(world) and abs(middle[2] / along[2]) <= HALF_PEG - THROUGH


PEG_STAGES = [
    Stage(
        "aim",
        f"The peg's axis passes through the hole, within {SQUARE} degrees of square to the plate.",
        aimed,
        kind="event",
        category="pose",
    ),
    Stage(
        "insert",
        f"So aimed, the peg sticks out at least {cm(THROUGH)} on each side of the plate's middle plane.",
        through,
        category="relation",
    ),
]


def grip(arms: Mover, opening: float, *sides: str) -> None:
    arms.set({f"{side}_gripper": opening for side in sides}, 0.3, 0.4)


def from_above(arms: Mover, side: str, heading: float) -> Floats:
    return downward(nearest(heading, rotations.heading(arms.tip(side)[1]), math.pi))


def lift_pot(robot: Robot) -> None:
    arms = Mover(robot)
    middle, turned = arms.body("pot")
    handles = [middle + rotations.as_matrix(turned) @ (HANDLE * (1, sign, 1)) for sign in (1, -1)]
    places = dict(zip(SIDES, sorted(handles, key=lambda handle: handle[1]), strict=True))
    across = rotations.heading(turned) + math.pi / 2
    grip(arms, 0.8, *SIDES)
    arms.move_together({side: (arms.tip(side)[0] + (0, 0, 0.08), None) for side in SIDES})
    for above in (0.1, 0):
        arms.move_together({s: (at + (0, 0, above), from_above(arms, s, across)) for s, at in places.items()})
    grip(arms, 0, *SIDES)
    arms.move_together({side: (at + (0, 0, 0.125), None) for side, at in places.items()}, speed=0.15)


def pass_hammer(robot: Robot) -> None:
    """The right hand takes it by the neck, and holds the handle out level towards the left."""
    arms = Mover(robot)
    middle, turned = arms.body("hammer")
    head = rotations.as_matrix(turned)[:, 2]
    heading = math.atan2(head[1], head[0])
    neck = middle + 0.04 * head
    for above in (0.12, 0):
        arms.move(neck + (0, 0, above), from_above(arms, "right", heading + math.pi / 2), chain="right")
    grip(arms, 0, "right")
    arms.shift((0, 0, 0.2), "right")
    turn = rotations.from_turn((0, 0, nearest(-math.pi / 2 - heading, 0, math.tau)))
    arms.move((-0.2, -0.06, 1.0), rotations.compose(turn, arms.tip("right")[1]), chain="right", rest=0.4)
    middle, turned = arms.body("hammer")
    end = middle - 0.05 * rotations.as_matrix(turned)[:, 2]
    leaning = rotations.compose(rotations.from_turn((-0.9, 0, 0)), from_above(arms, "left", 0))
    for back in (0.1, 0):
        arms.move(end - back * rotations.as_matrix(leaning)[:, 2], leaning, chain="left")
    grip(arms, 0, "left")
    grip(arms, 1, "right")
    arms.shift((0, -0.03, 0.1), "right")


def carry(
    arms: Mover, side: str, body: str, point: Floats, goal: Floats, turn: Floats
) -> tuple[Floats, Floats]:
    """The tip's pose that brings `point`, of a body on the wrist, to `goal`, turned by `turn`."""
    (tip, facing), (origin, turned) = arms.tip(side), arms.body(body)
    lever = origin + rotations.as_matrix(turned) @ point - tip
    return goal - rotations.as_matrix(turn) @ lever, rotations.compose(turn, facing)


def onto(axis: Floats, direction: Floats) -> Floats:
    """The least rotation that lays one unit vector along another."""
    across = np.cross(axis, direction)
    return rotations.from_turn(across / np.linalg.norm(across) * math.acos(axis @ direction))


def thread_peg(robot: Robot) -> None:
    arms = Mover(robot)
    tips = [arms.tip(side)[0] for side in SIDES]
    meeting = (tips[0] + tips[1]) / 2 + (0.05, 0.1, 0)
    way = np.array([0.0, 1, 0])
    (peg, peg_turn), (_, plate_turn) = arms.body("peg"), arms.body("plate")
    pointing = rotations.as_matrix(peg_turn)[:, 2]
    pointing *= np.sign(pointing @ (peg - tips[0]))
    normal = rotations.as_matrix(plate_turn)[:, 2]
    normal *= np.sign(normal @ way)
    arms.move_together(
        {
            "right": carry(arms, "right", "peg", np.zeros(3), meeting - 0.2 * way, onto(pointing, way)),
            "left": carry(arms, "left", "plate", HOLE, meeting, onto(normal, way)),
        }
    )
    plate, plate_turn = arms.body("plate")
    hole = plate + rotations.as_matrix(plate_turn) @ HOLE
    for short in (0.17, 0.05):
        arms.shift(hole - short * way - arms.body("peg")[0], "right")


TASKS = [
    *tasks(
        "lift-pot",
        ["panda", "ur5e", "baxter"],
        POT,
        "Take the pot by its two handles, one in each gripper, lift it level, and keep holding it.",
        POT_STAGES,
        lift_pot,
    ),
    *tasks(
        "pass-hammer",
        ["panda", "sawyer"],
        HAMMER,
        "Pick up the hammer with the right arm, and hand it to the left in the air. End with the left arm "
        "alone holding it.",
        HAMMER_STAGES,
        pass_hammer,
    ),
    *tasks(
        "peg-in-hole",
        ["panda", "baxter", "gr1"],
        PEG,
        "Bring the peg through the hole in the plate, and keep it there.",
        PEG_STAGES,
        thread_peg,
    ),
]
