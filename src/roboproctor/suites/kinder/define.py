"""The stages and moves that the TidyBot's tasks share."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.handling import Handler, downward
from roboproctor.sim.stages import LET_GO, grasp, let_go, lift
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.kinder.world import KinderWorld

REACH = 0.6
"""How far ahead of the base's middle the references work."""
IN_BOX = f"left with its centre inside the see-through green box, {LET_GO}"


def delivered(body: str, world: "KinderWorld") -> bool:
    return world.in_goal(body) and let_go(world, body)


def in_bin(body: str, into: str, width: float, height: float, world: "KinderWorld") -> bool:
    x, y, z = (world.position(body) - world.position(into)) @ rotations.as_matrix(world.orientation(into))
    return bool(max(abs(x), abs(y)) < width / 2 and 0 < z < height) and let_go(world, body)


def deliver(noun: str, body: str) -> list[Stage]:
    last = Stage(
        "place", f"The {noun} is {IN_BOX}.", partial(delivered, body), category="relation", target=body
    )
    return [grasp(noun, body), lift(noun, body), last]


def face(arm: Handler, point: Floats, heading: float = 0.0, reach: float = REACH) -> None:
    arm.drive(point[0] - reach * math.cos(heading), point[1] - reach * math.sin(heading), heading)


def fetch(arm: Handler, body: str) -> None:
    """Drive up to a cube on the floor, square to it, and pick it up."""
    position, turned = arm.body(body)
    face(arm, position)
    arm.pick((*position[:2], max(position[2], 0.018)), rotations.heading(turned), math.pi / 2)


def pointing(down: float) -> Floats:
    """A tip that points along +x and `down` radians below the horizontal, with the wrist as it starts."""
    return rotations.compose(rotations.from_turn((0, down - math.pi / 2, 0)), downward(math.pi / 2))


def task(
    name: str,
    file: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    middle: tuple[float, float] = (0.7, 0),
    breadth: float = 2.3,
) -> Task:
    def scene(seed: int) -> World:
        from roboproctor.suites.kinder.world import KinderWorld  # Only a worker has the simulator.

        return KinderWorld(f"{file.partition('-')[0]}/{file}", middle, breadth, seed)

    return Task(
        id=f"kinder/{name}",
        robot="TidyBot",
        embodiment="mobile",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
    )
