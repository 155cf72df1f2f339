"""The stages and moves that the TidyBot's tasks share."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, downward
from roboproctor.sim.readings import Measured, Reading, at_most, over, under
from roboproctor.sim.stages import LET_GO, grasp, lift, released
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.kinder.world import KinderWorld

Area = tuple[tuple[float, float], tuple[float, float]]
"""A range of x and a range of y, in metres."""
VERSION = 2
REACH = 0.6
"""How far ahead of the base's middle the references work."""
IN_BOX = f"left with its centre inside the see-through green box, {LET_GO}"
UPRIGHT = 20
BIN_STANDS = f"The bin stands within {UPRIGHT} degrees of upright."


def in_box(world: "KinderWorld", body: str, noun: str) -> Reading:
    return at_most(f"the {noun}'s distance outside the box", world.beyond_goal(body).max(), 0)


def delivered(body: str, noun: str) -> Measured:
    def read(world: "KinderWorld") -> Iterator[Reading]:
        yield in_box(world, body, noun)
        yield from released(world, body, noun)

    return Measured(read)


def in_bin(body: str, noun: str, into: str, width: float, height: float) -> Measured:
    """The bin must stand, or turning it over on to the object would do."""

    def read(world: "KinderWorld") -> Iterator[Reading]:
        x, y, z = (world.position(body) - world.position(into)) @ rotations.as_matrix(world.orientation(into))
        yield under(
            f"the {noun}'s distance from the bin's middle, along a side", max(abs(x), abs(y)), width / 2
        )
        yield under(f"the {noun}'s height in the bin", z, height)
        yield over(f"the {noun}'s height in the bin", z, 0)
        yield at_most("the bin's tilt", world.tilt(into), math.radians(UPRIGHT), "rad")
        yield from released(world, body, noun)

    return Measured(read)


def deliver(noun: str, body: str, *between: Stage) -> list[Stage]:
    """Grasp, lift, any stages `between`, and place."""
    last = Stage(
        "place",
        f"The {noun} is {IN_BOX}.",
        delivered(body, noun),
        category="relation",
        target=body,
        while_settling=True,
    )
    return [grasp(noun, body), lift(noun, body), *between, last]


def face(arm: Handler, point: Floats, heading: float = 0.0, reach: float = REACH) -> None:
    arm.drive(point[0] - reach * math.cos(heading), point[1] - reach * math.sin(heading), heading)


def fetch(arm: Handler, body: str) -> None:
    """Drive up to a cube on the floor, square to it, and pick it up."""
    position, turned = arm.body(body)
    face(arm, position)
    arm.pick((*position[:2], max(position[2], 0.018)), rotations.heading(turned), math.pi / 2)


def pointing(down: float) -> Floats:
    """A tip that points along +x and `down` radians below the horizontal, with the wrist as it starts."""
    return rotations.compose(rotations.from_rotvec((0, down - math.pi / 2, 0)), downward(math.pi / 2))


def task(
    name: str,
    file: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    middle: tuple[float, float] = (0.7, 0),
    breadth: float = 2.3,
    shifts: Mapping[str, Area] | None = None,
    **rest: Any,
) -> Task:
    """A task on one of upstream's files.

    Args:
        middle, breadth, shifts: As `KinderWorld` takes them. Version 1 had no shifts.
        rest: Further fields of `Task`.
    """

    def scene(version: int, seed: int) -> World:
        from roboproctor.suites.kinder.world import KinderWorld  # Only a worker has the simulator.

        moved = shifts if shifts and version > 1 else {}
        return KinderWorld(f"{file.partition('-')[0]}/{file}", middle, breadth, moved, seed, version)

    return Task(
        id=f"kinder/{name}",
        robot="TidyBot",
        embodiment="mobile",
        instruction=instruction,
        stages=stages,
        scene=partial(scene, VERSION),
        reference=reference,
        version=VERSION,
        earlier_scenes={1: partial(scene, 1)},
        **rest,
    )
