"""Two arms bring a peg through a plate."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.robosuite.define import HOLD_SECONDS, SceneTerms, tasks
from roboproctor.suites.robosuite.two_armed import SIDES

if TYPE_CHECKING:
    from roboproctor.suites.robosuite.world import RobosuiteWorld

HOLE, HALF_HOLE, HALF_PEG = np.array([0.11, 0, 0]), 0.05, 0.13
THROUGH, SQUARE = 0.05, 18
FIRST_SCENE = SceneTerms(
    "TwoArmPegInHole",
    (("peg", "peg"), ("hole", "plate")),
    "There are no grippers. A green peg, 26 cm long, is fixed to the right wrist, and a red plate with a "
    "hole 10 cm square to the left.",
    middle=(-0.15, 0, 1.0),
    breadth=1.5,
    arms=2,
)
SCENE = replace(
    FIRST_SCENE,
    askew=True,
    notes=f"{FIRST_SCENE.notes} How they sit differs from scene to scene: the peg leans from its flange's "
    "axis, and the plate is turned about its own flange's axis and slid sideways.",
)


def peg_in_plate(world: "RobosuiteWorld") -> tuple[Floats, Floats]:
    """The peg's middle, from the hole's, and its direction, in the plate's frame, where z is through."""
    axes = rotations.as_matrix(world.orientation("plate"))
    along = rotations.as_matrix(world.orientation("peg"))[:, 2] @ axes
    return (world.position("peg") - world.position("plate")) @ axes - HOLE, along


@Measured
def aimed(world: "RobosuiteWorld") -> Iterator[Reading]:
    middle, along = peg_in_plate(world)
    slant = math.acos(min(abs(along[2]), 1))
    yield at_most("the peg's angle from square to the plate", slant, math.radians(SQUARE), "rad")
    off = np.abs(middle + along * to_the_plate(middle, along)).max()
    yield under("the distance of the peg's axis from the hole's middle, along a side", off, HALF_HOLE)


def to_the_plate(middle: Floats, along: Floats) -> float:
    """How far along the peg its axis meets the plate's middle plane, in metres. Huge if they are parallel."""
    return float(-middle[2] / math.copysign(max(abs(along[2]), 1e-6), along[2]))


@Measured
def through(world: "RobosuiteWorld") -> Iterator[Reading]:
    yield from aimed.read(world)
    shorter = HALF_PEG - abs(to_the_plate(*peg_in_plate(world)))
    yield at_least("how far the peg sticks out on its shorter side", shorter, THROUGH)


STAGES = [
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
        dwell=HOLD_SECONDS,
    ),
]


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
    return rotations.from_rotvec(across / np.linalg.norm(across) * math.acos(axis @ direction))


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
    arms.wait(HOLD_SECONDS)


TASKS = tasks(
    "peg-in-hole",
    ["panda", "baxter", "gr1"],
    SCENE,
    "Bring the peg through the hole in the plate, and keep it there.",
    STAGES,
    thread_peg,
    version=2,
    first_scene=FIRST_SCENE,
)
