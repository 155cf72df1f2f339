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
from roboproctor.suites.kinder.specs import Area, KinderScene

if TYPE_CHECKING:
    from roboproctor.suites.kinder.world import KinderWorld

VERSION = 2
REACH = 0.6
"""How far ahead of the base's middle the references grasp and place, in metres."""
IN_BOX = f"left with its centre inside the see-through green box, {LET_GO}"
MAX_BIN_TILT = 20
BIN_STANDS = f"The bin stands within {MAX_BIN_TILT} degrees of upright."


def in_box(world: "KinderWorld", body: str, noun: str) -> Reading:
    """Measure whether a body's origin is inside its goal box. `noun` names it in the reading."""
    return at_most(f"the {noun}'s distance outside the box", world.distance_outside_goal(body).max(), 0)


def delivered(body: str, noun: str) -> Measured:
    """Return the check that a body is in its goal box, at rest and let go."""

    def read(world: "KinderWorld") -> Iterator[Reading]:
        yield in_box(world, body, noun)
        yield from released(world, body, noun)

    return Measured(read)


def in_bin(body: str, noun: str, bin_body: str, width: float, height: float) -> Measured:
    """Return the check that a body lies in a square bin, at rest and let go.

    The bin must stand upright, or turning it over on to the object would pass. `width` and `height` are the
    bin's, in metres.
    """

    def read(world: "KinderWorld") -> Iterator[Reading]:
        axes = rotations.as_matrix(world.orientation(bin_body))
        x, y, z = (world.position(body) - world.position(bin_body)) @ axes
        yield under(
            f"the {noun}'s distance from the bin's middle, along a side", max(abs(x), abs(y)), width / 2
        )
        yield under(f"the {noun}'s height in the bin", z, height)
        yield over(f"the {noun}'s height in the bin", z, 0)
        yield at_most("the bin's tilt", world.tilt(bin_body), math.radians(MAX_BIN_TILT), "rad")
        yield from released(world, body, noun)

    return Measured(read)


def delivery_stages(noun: str, body: str, *between: Stage) -> list[Stage]:
    """Return the stages of carrying a body to its goal box: grasp, lift, any stages `between`, and place."""
    last = Stage(
        "place",
        f"The {noun} is {IN_BOX}.",
        delivered(body, noun),
        category="relation",
        target=body,
        while_settling=True,
    )
    return [grasp(noun, body), lift(noun, body), *between, last]


def drive_up_to(arm: Handler, point: Floats, heading: float = 0.0, reach: float = REACH) -> None:
    """Drive the base until `point` is `reach` metres straight ahead, along `heading` (radians from +x)."""
    arm.drive(point[0] - reach * math.cos(heading), point[1] - reach * math.sin(heading), heading)


def fetch_cube(arm: Handler, body: str) -> None:
    """Drive up to a cube on the floor, square to it, and pick it up."""
    position, quaternion = arm.body(body)
    drive_up_to(arm, position)
    arm.pick((*position[:2], max(position[2], 0.018)), rotations.heading(quaternion), math.pi / 2)


def forward_tip(down: float) -> Floats:
    """Return the quaternion of a tip that points along +x, `down` radians below the horizontal.

    The wrist keeps the roll that it starts with.
    """
    return rotations.compose(rotations.from_rotvec((0, down - math.pi / 2, 0)), downward(math.pi / 2))


def make_task(
    name: str,
    file: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    view_centre: tuple[float, float] = (0.7, 0),
    view_width: float = 2.3,
    shifts: Mapping[str, Area] | None = None,
    **fields: Any,
) -> Task:
    """Build a task on one of upstream's task files.

    Args:
        file, view_centre, view_width, shifts: As `KinderScene` takes them. Version 1 has no shifts.
        fields: Further fields of `Task`.
    """

    def scene(version: int, seed: int) -> World:
        from roboproctor.suites.kinder.world import KinderWorld  # Only a worker has the simulator.

        moved = shifts if shifts and version > 1 else {}
        return KinderWorld(KinderScene(file, view_centre, view_width, moved), seed, version)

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
        **fields,
    )
