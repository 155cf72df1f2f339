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
from roboproctor.suites.robosuite.common import HOLD_SECONDS, make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene
from roboproctor.suites.robosuite.two_armed import SIDES

if TYPE_CHECKING:
    from roboproctor.suites.robosuite.world import RobosuiteWorld

HOLE = np.array([0.11, 0, 0])  # The hole's middle, in the plate's frame.
HALF_HOLE, HALF_PEG = 0.05, 0.13  # Half the hole's width and half the peg's length, in metres.
STICK_OUT = 0.05  # Metres, on each side of the plate.
MAX_SLANT = 18  # Degrees from square to the plate.
V1_SCENE = RobosuiteScene(
    "TwoArmPegInHole",
    (("peg", "peg"), ("hole", "plate")),
    "There are no grippers. A green peg, 26 cm long, is fixed to the right wrist, and a red plate with a "
    "hole 10 cm square to the left.",
    view_centre=(-0.15, 0, 1.0),
    view_scale=1.5,
    arms=2,
)
SCENE = replace(
    V1_SCENE,
    random_mounts=True,
    notes=f"{V1_SCENE.notes} How they sit differs from scene to scene: the peg leans from its flange's "
    "axis, and the plate is turned about its own flange's axis and slid sideways.",
)


def peg_in_plate(world: "RobosuiteWorld") -> tuple[Floats, Floats]:
    """Return the peg's middle, measured from the hole's, and the peg's unit direction.

    Both are (3,) in the plate's frame, whose z axis goes through the hole.
    """
    axes = rotations.as_matrix(world.orientation("plate"))
    along = rotations.as_matrix(world.orientation("peg"))[:, 2] @ axes
    return (world.position("peg") - world.position("plate")) @ axes - HOLE, along


@Measured
def aimed(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that the peg's axis passes through the hole, nearly square to the plate."""
    middle, along = peg_in_plate(world)
    slant = math.acos(min(abs(along[2]), 1))
    yield at_most("the peg's angle from square to the plate", slant, math.radians(MAX_SLANT), "rad")
    off = np.abs(middle + along * distance_to_plate(middle, along)).max()
    yield under("the distance of the peg's axis from the hole's middle, along a side", off, HALF_HOLE)


def distance_to_plate(middle: Floats, along: Floats) -> float:
    """Return the signed distance along the peg's axis from its middle to the plate's middle plane.

    The arguments are what `peg_in_plate` returns. The result is in metres, and is huge if the two are
    parallel.
    """
    return float(-middle[2] / math.copysign(max(abs(along[2]), 1e-6), along[2]))


@Measured
def inserted(world: "RobosuiteWorld") -> Iterator[Reading]:
    """Check that the peg is aimed, and sticks out far enough on both sides of the plate."""
    yield from aimed.read(world)
    shorter = HALF_PEG - abs(distance_to_plate(*peg_in_plate(world)))
    yield at_least("how far the peg sticks out on its shorter side", shorter, STICK_OUT)


STAGES = [
    Stage(
        "aim",
        f"The peg's axis passes through the hole, within {MAX_SLANT} degrees of square to the plate.",
        aimed,
        kind="event",
        category="pose",
    ),
    Stage(
        "insert",
        f"So aimed, the peg sticks out at least {cm(STICK_OUT)} on each side of the plate's middle plane.",
        inserted,
        category="relation",
        dwell=HOLD_SECONDS,
    ),
]


def tip_pose_for(
    arms: Mover, side: str, body: str, point: Floats, goal: Floats, turn: Floats
) -> tuple[Floats, Floats]:
    """Return the tip's position and quaternion that put a point of a body on the wrist at `goal`.

    Args:
        point: (3,) in the body's frame.
        goal: (3,) in the world frame.
        turn: The rotation that the body makes on the way, as a quaternion in the world frame.
    """
    (tip, facing), (origin, quaternion) = arms.tip(side), arms.body(body)
    lever = origin + rotations.as_matrix(quaternion) @ point - tip
    return goal - rotations.as_matrix(turn) @ lever, rotations.compose(turn, facing)


def rotation_onto(axis: Floats, direction: Floats) -> Floats:
    """Return the quaternion of the smallest rotation that takes the unit vector `axis` to `direction`."""
    across = np.cross(axis, direction)
    return rotations.from_rotvec(across / np.linalg.norm(across) * math.acos(axis @ direction))


def thread_peg(robot: Robot) -> None:
    """Line up the peg and the hole along y, between the two arms, and push the peg through."""
    arms = Mover(robot)
    tips = [arms.tip(side)[0] for side in SIDES]
    meeting = (tips[0] + tips[1]) / 2 + (0.05, 0.1, 0)
    direction = np.array([0.0, 1, 0])
    (peg, peg_quat), (_, plate_quat) = arms.body("peg"), arms.body("plate")
    pointing = rotations.as_matrix(peg_quat)[:, 2]
    pointing *= np.sign(pointing @ (peg - tips[0]))
    normal = rotations.as_matrix(plate_quat)[:, 2]
    normal *= np.sign(normal @ direction)
    arms.move_together(
        {
            "right": tip_pose_for(
                arms,
                "right",
                "peg",
                np.zeros(3),
                meeting - 0.2 * direction,
                rotation_onto(pointing, direction),
            ),
            "left": tip_pose_for(arms, "left", "plate", HOLE, meeting, rotation_onto(normal, direction)),
        }
    )
    plate, plate_quat = arms.body("plate")
    hole = plate + rotations.as_matrix(plate_quat) @ HOLE
    for short in (0.17, 0.05):
        arms.shift(hole - short * direction - arms.body("peg")[0], "right")
    arms.wait(HOLD_SECONDS)


TASKS = make_tasks(
    "peg-in-hole",
    ["panda", "baxter", "gr1"],
    SCENE,
    "Bring the peg through the hole in the plate, and keep it there.",
    STAGES,
    thread_peg,
    version=2,
    v1_scene=V1_SCENE,
)
