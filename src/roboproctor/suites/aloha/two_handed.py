"""Hand a cube from one arm to the other, and join a peg and a socket in the air."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.aloha.world import AlohaWorld

VERSION = 2
MIN_LIFT, DWELL = 0.05, 0.5
HALF_LENGTH, HALF_BORE = 0.06, 0.018
"""Half the length of both the peg and the socket, and half the width of the socket's bore, in metres."""
MIN_DEPTH = 0.015
MEETING_POINT = np.array([0.0, 0.5, 0.2])
"""Where the references bring the two grippers together, in the world frame."""


def aloft(world: "AlohaWorld", side: str, body: str) -> Iterator[Reading]:
    """Measure whether one gripper holds a body in the air, as `aloft_condition` states it."""
    yield holds(f"both fingers of the {side} gripper touch the {body}", world.held_by(side, body))
    yield at_least(f"the {body}'s rise", world.moved(body)[2], MIN_LIFT)
    yield holds(f"the {body} is off the table", not world.in_contact(body, "table"))


def aloft_condition(side: str, body: str) -> str:
    """Return the brief's sentence for `aloft`."""
    return (
        f"Both fingers of the {side} gripper touch the {body}, which is off the table, with its centre at "
        f"least {cm(MIN_LIFT)} higher than it started."
    )


def lift_stage(side: str, body: str) -> Stage:
    """Return the stage in which one arm lifts a body off the table."""
    return Stage(
        f"lift-{body}",
        aloft_condition(side, body),
        Measured(lambda world: aloft(world, side, body)),
        kind="event",
        category="relation",
        precise=True,
        target=body,
    )


def peg_insertion(world: "AlohaWorld") -> tuple[float, float]:
    """Locate the end of the peg that is nearer to the socket.

    Returns:
        Its offset from the socket's axis (the larger of y and z in the socket's frame), and its depth past
        the socket's mouth, which is negative outside. Both are in metres.
    """
    along = rotations.as_matrix(world.orientation("peg"))[:, 0] * HALF_LENGTH
    centre = world.position("peg") - world.position("socket")
    end = min(centre + along, centre - along, key=lambda point: float(point @ point))
    x, y, z = np.abs(end @ rotations.as_matrix(world.orientation("socket")))
    return float(max(y, z)), float(HALF_LENGTH - x)


def peg_entered_in_air(world: "AlohaWorld") -> bool:
    """Return whether both parts were held in the air when the peg was last outside the socket."""
    offset, depth = peg_insertion(world)
    if offset <= HALF_BORE and depth > 0:
        return world.remembered
    return all(aloft(world, "left", "socket")) and all(aloft(world, "right", "peg"))


def lifted_by_right_arm(world: "AlohaWorld") -> bool:
    """Return whether the right arm alone has held the cube in the air since it was last on the table."""
    if world.in_contact("cube", "table"):
        return False
    return world.remembered or (all(aloft(world, "right", "cube")) and not world.touched_by("left", "cube"))


def _taken_from_right_arm(world: "AlohaWorld") -> Iterator[Reading]:
    yield from aloft(world, "left", "cube")
    yield holds("the right arm alone has held the cube up since it left the table", world.remembered)


@Measured
def _shared(world: "AlohaWorld") -> Iterator[Reading]:
    yield from _taken_from_right_arm(world)
    yield holds("both fingers of the right gripper touch the cube", world.held_by("right", "cube"))


@Measured
def _handed_over(world: "AlohaWorld") -> Iterator[Reading]:
    yield from _taken_from_right_arm(world)
    yield holds("the right arm does not touch the cube", not world.touched_by("right", "cube"))


@Measured
def _joined(world: "AlohaWorld") -> Iterator[Reading]:
    yield from aloft(world, "left", "socket")
    yield from aloft(world, "right", "peg")
    offset, depth = peg_insertion(world)
    yield at_most("the offset of the peg's end from the socket's axis", offset, HALF_BORE)
    yield at_least("the depth of the peg's end past the socket's mouth", depth, MIN_DEPTH)
    yield holds("both were held up when the peg went in", world.remembered)


FROM_THE_RIGHT = (
    f"{aloft_condition('left', 'cube')} Since it last touched the table, the right arm alone has held it "
    "that high."
)
SHARED = Stage(
    "share",
    f"{FROM_THE_RIGHT} Both fingers of the right gripper touch it now too.",
    _shared,
    kind="event",
    category="relation",
    precise=True,
    target="cube",
)
HANDED_OVER = Stage(
    "hand-over",
    f"{FROM_THE_RIGHT} No part of the right arm touches it now.",
    _handed_over,
    category="relation",
    target="cube",
    dwell=DWELL,
)
JOINED = Stage(
    "insert",
    f"The middle of one end of the peg is inside the socket, at least {cm(MIN_DEPTH)} past its mouth. "
    f"{aloft_condition('left', 'socket')} {aloft_condition('right', 'peg')} Both were held like this "
    "when the peg went in.",
    _joined,
    category="relation",
    precise=True,
    target="peg",
    dwell=DWELL,
)


def tip_orientation(side: str, down: float, roll: float = 0.0) -> Floats:
    """Return the quaternion of a tip that points at the other arm.

    Args:
        down: Degrees by which it points below the horizontal.
        roll: Degrees by which it is rolled about its own length.
    """
    turned = rotations.from_rotvec((0, 0, math.pi if side == "right" else 0))
    pitched = rotations.from_rotvec((0, math.radians(down), 0))
    return rotations.compose(
        turned, rotations.compose(pitched, rotations.from_rotvec((math.radians(roll), 0, 0)))
    )


def pick(arms: Mover, places: dict[str, Floats], down: float) -> None:
    """Grasp from above and lift, with each arm that has an entry in `places`.

    Args:
        places: By side, where to grasp, (3,) in the world frame.
        down: Degrees by which the fingers point below the horizontal.
    """
    arms.set({f"{side}_gripper": 1 for side in places}, 0.1, 0)
    for above in (0.08, 0.0):
        arms.move_together(
            {side: (at + (0, 0, above), tip_orientation(side, down)) for side, at in places.items()}
        )
    arms.set({f"{side}_gripper": 0 for side in places}, 0.2, 0.8)
    arms.move_together({side: (at + (0, 0, 0.1), None) for side, at in places.items()}, rest=0)


def transfer(robot: Robot) -> None:
    """Pick up the cube with the right arm, and hand it to the left.

    The two grippers' fingers interleave: the right pair holds its sides, and the left its top and bottom.
    """
    arms = Mover(robot)
    pick(arms, {"right": arms.body("cube")[0]}, down=90)
    arms.set({"left_gripper": 1}, 0.1, 0)
    arms.move_together(
        {
            "right": (MEETING_POINT + (0, 0, 0.05), tip_orientation("right", 0)),
            "left": (MEETING_POINT + (-0.1, 0, 0.05), tip_orientation("left", 0, roll=90)),
        },
        rest=0.5,
    )
    arms.move(arms.body("cube")[0], chain="left", speed=0.15)
    arms.set({"left_gripper": 0}, 0.2, 0.8)
    arms.set({"right_gripper": 1}, 0.2, 0.4)
    arms.shift((0.08, 0, 0), "right")


def insert(robot: Robot) -> None:
    """Pick up both parts, line them up in the air, and push the peg into the socket."""
    arms = Mover(robot)
    pick(arms, {"left": arms.body("socket")[0], "right": arms.body("peg")[0] + (0, 0, 0.005)}, down=60)
    arms.move_together(
        {"left": (MEETING_POINT - (0.08, 0, 0), None), "right": (MEETING_POINT + (0.08, 0, 0), None)},
        rest=0.5,
    )
    for depth in (-0.01, 0.021):
        (socket, socket_quat), (peg, peg_quat) = arms.body("socket"), arms.body("peg")
        goal = socket + rotations.as_matrix(socket_quat)[:, 0] * (HALF_LENGTH - depth)
        end = peg - rotations.as_matrix(peg_quat)[:, 0] * HALF_LENGTH
        arms.shift(goal - end, "right", speed=0.08, rest=0.4)


def make_task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    remember: Callable[["AlohaWorld"], bool],
) -> Task:
    """Build the task on upstream's scene `name`. `remember` is as `AlohaWorld` takes it."""

    def scene(seed: int, version: int = VERSION) -> World:
        from roboproctor.suites.aloha.world import AlohaWorld  # Only a worker has the simulator.

        return AlohaWorld(name.replace("-", "_"), seed, remember, version)

    return Task(
        id=f"aloha/{name}",
        robot="ALOHA",
        embodiment="dual-arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
        version=VERSION,
        earlier_scenes={1: partial(scene, version=1)},
    )


TASKS = [
    make_task(
        "transfer-cube",
        "Pick up the red cube, 4 cm a side, with the right arm, and hand it to the left arm in the air. End "
        "with the left arm alone holding it.",
        [lift_stage("right", "cube"), SHARED, HANDED_OVER],
        transfer,
        lifted_by_right_arm,
    ),
    make_task(
        "insertion",
        "Pick up the red peg with the right arm and the blue socket with the left. Push the peg into the "
        "socket in the air, and keep holding both. The peg is 12 cm long and 2 cm square. The socket is a "
        "square tube, 12 cm long, 4.4 cm across outside and 3.6 cm inside, with a red stop 2 cm in from each "
        "end.",
        [lift_stage("right", "peg"), lift_stage("left", "socket"), JOINED],
        insert,
        peg_entered_in_air,
    ),
]
