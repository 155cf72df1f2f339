"""Hand a cube from one arm to the other, and join a peg and a socket in the air."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.mover import Mover
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.aloha.world import AlohaWorld

LIFT = 0.05
HALF_LENGTH, HALF_BORE = 0.06, 0.018
"""The peg and the socket are equally long."""
DEPTH = 0.015
MEETING = np.array([0.0, 0.5, 0.2])


def aloft(world: "AlohaWorld", side: str, body: str) -> bool:
    return world.held_by(side, body) and world.moved(body)[2] >= LIFT and not world.in_contact(body, "table")


def held_aloft(side: str, body: str) -> str:
    return (
        f"Both fingers of the {side} gripper touch the {body}, which is off the table, with its centre at "
        f"least {cm(LIFT)} higher than it started."
    )


def lifted(side: str, body: str) -> Stage:
    return Stage(
        f"lift-{body}",
        held_aloft(side, body),
        lambda world: aloft(world, side, body),
        kind="event",
        category="relation",
        precise=True,
        target=body,
    )


def inserted(world: "AlohaWorld") -> bool:
    along = rotations.as_matrix(world.orientation("peg"))[:, 0] * HALF_LENGTH
    centre = world.position("peg") - world.position("socket")
    ends = np.abs(
        np.array([centre + along, centre - along]) @ rotations.as_matrix(world.orientation("socket"))
    )
    return bool((ends <= (HALF_LENGTH - DEPTH, HALF_BORE, HALF_BORE)).all(axis=1).any())


SHARED = Stage(
    "share",
    f"{held_aloft('left', 'cube')} Both fingers of the right gripper touch it at the same time.",
    lambda world: aloft(world, "left", "cube") and world.held_by("right", "cube"),
    kind="event",
    category="relation",
    precise=True,
    target="cube",
)
HANDED_OVER = Stage(
    "hand-over",
    f"{held_aloft('left', 'cube')} No part of the right arm touches it.",
    lambda world: aloft(world, "left", "cube") and not world.touched_by("right", "cube"),
    category="relation",
    target="cube",
)
JOINED = Stage(
    "insert",
    f"The middle of one end of the peg is inside the socket, at least {cm(DEPTH)} past its mouth. "
    f"{held_aloft('left', 'socket')} {held_aloft('right', 'peg')}",
    lambda world: aloft(world, "left", "socket") and aloft(world, "right", "peg") and inserted(world),
    category="relation",
    precise=True,
    target="peg",
)


def facing(side: str, down: float, roll: float = 0.0) -> Floats:
    """A tip that points at the other arm and `down` degrees below the horizontal, rolled by `roll`."""
    turned = rotations.from_turn((0, 0, math.pi if side == "right" else 0))
    pitched = rotations.from_turn((0, math.radians(down), 0))
    return rotations.compose(
        turned, rotations.compose(pitched, rotations.from_turn((math.radians(roll), 0, 0)))
    )


def pick(arms: Mover, places: dict[str, Floats], down: float) -> None:
    """Grasp at one place for each arm, from above."""
    arms.set({f"{side}_gripper": 1 for side in places}, 0.1, 0)
    for above in (0.08, 0.0):
        arms.move_together({side: (at + (0, 0, above), facing(side, down)) for side, at in places.items()})
    arms.set({f"{side}_gripper": 0 for side in places}, 0.2, 0.8)
    arms.move_together({side: (at + (0, 0, 0.1), None) for side, at in places.items()}, rest=0)


def transfer(robot: Robot) -> None:
    """The fingers of the two grippers interleave: the right pair at the sides, the left above and below."""
    arms = Mover(robot)
    pick(arms, {"right": arms.body("cube")[0]}, down=90)
    arms.set({"left_gripper": 1}, 0.1, 0)
    arms.move_together(
        {
            "right": (MEETING + (0, 0, 0.05), facing("right", 0)),
            "left": (MEETING + (-0.1, 0, 0.05), facing("left", 0, roll=90)),
        },
        rest=0.5,
    )
    arms.move(arms.body("cube")[0], chain="left", speed=0.15)
    arms.set({"left_gripper": 0}, 0.2, 0.8)
    arms.set({"right_gripper": 1}, 0.2, 0.4)
    arms.shift((0.08, 0, 0), "right")


def insert(robot: Robot) -> None:
    arms = Mover(robot)
    pick(arms, {"left": arms.body("socket")[0], "right": arms.body("peg")[0] + (0, 0, 0.005)}, down=60)
    arms.move_together(
        {"left": (MEETING - (0.08, 0, 0), None), "right": (MEETING + (0.08, 0, 0), None)}, rest=0.5
    )
    for depth in (-0.01, 0.021):
        (socket, socket_turn), (peg, peg_turn) = arms.body("socket"), arms.body("peg")
        goal = socket + rotations.as_matrix(socket_turn)[:, 0] * (HALF_LENGTH - depth)
        end = peg - rotations.as_matrix(peg_turn)[:, 0] * HALF_LENGTH
        arms.shift(goal - end, "right", speed=0.08, rest=0.4)


def task(name: str, instruction: str, stages: Sequence[Stage], reference: Callable[[Robot], None]) -> Task:
    def scene(seed: int) -> World:
        from roboproctor.suites.aloha.world import AlohaWorld  # Only a worker has the simulator.

        return AlohaWorld(name.replace("-", "_"), seed)

    return Task(
        id=f"aloha/{name}",
        robot="ALOHA",
        embodiment="dual-arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
    )


TASKS = [
    task(
        "transfer-cube",
        "Pick up the red cube, 4 cm a side, with the right arm, and hand it to the left arm in the air. End "
        "with the left arm alone holding it.",
        [lifted("right", "cube"), SHARED, HANDED_OVER],
        transfer,
    ),
    task(
        "insertion",
        "Pick up the red peg with the right arm and the blue socket with the left. Push the peg into the "
        "socket in the air, and keep holding both. The peg is 12 cm long and 2 cm square. The socket is a "
        "square tube, 12 cm long, 4.4 cm across outside and 3.6 cm inside, with a red stop 2 cm in from each "
        "end.",
        [lifted("right", "peg"), lifted("left", "socket"), JOINED],
        insert,
    ),
]
