"""The rope on the arm's handle, the boards that stand round it, and the record of what touches them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera
from roboproctor.sim.geometry import polar
from roboproctor.sim.stages import cm
from roboproctor.suites.frontier.levels import at_level

COLOURS = ("green", "blue", "yellow", "purple", "orange", "sky", "brown")
"""Those of the bull's-eyes, in the order in which they are struck."""
LINKS = tuple(f"rope{index}" for index in range(10))
BOARD_RADIUS, BEAD_RADIUS = 0.16, 0.018
_ROPE_RADIUS, _BOARD_THICKNESS = 0.007, 0.05
_DRAG, _ARMATURE = 1e-4, 6e-4
"""Of a joint: its torque per cubed speed, and its own inertia. With less, a hard crack blows up."""
_SECTOR, _LEAST_BETWEEN = 1.2, 0.34
"""How far to either side of +x the boards stand, and the least bearing between two, in radians."""


@dataclass(frozen=True)
class RopeLevel:
    """What grows with the level. Lengths are in metres.

    Attributes:
        boards: How many there are.
        bull: The radius of a bull's-eye.
        distance: The least distance of a board from the base's axis. The greatest is 10 cm more.
        highest: The greatest height of a board's middle. The least is 35 cm less.
        skew: The most by which a board is turned, and tilted, from facing the base's axis, in radians.
    """

    boards: int
    bull: float
    distance: float
    highest: float
    skew: float

    @classmethod
    def of(cls, level: int) -> "RopeLevel":
        """Return the numbers of a level."""
        grown = 1 - 0.7 ** (level - 1)
        return cls(
            boards=min(level + 1, len(COLOURS)),
            bull=at_level(level, (0.14, 0.062, 0.028, 0.012, 0.005), 0.002, 4),
            distance=1.15 + 0.13 * grown,
            highest=0.05 + 0.45 * grown,
            skew=0.4 * grown,
        )

    @property
    def colours(self) -> tuple[str, ...]:
        """The boards' names, in order. A board's origin is the middle of its face, whose normal is its +z."""
        return COLOURS[: self.boards]


class Touch(NamedTuple):
    """The first touch of a board. All is 0 until there is one.

    Attributes:
        time: When it was, in seconds.
        fair: 1 if it was the bead's, on the board's face.
        offset: Its distance from the board's axis, in metres.
    """

    time: float
    fair: float
    offset: float


def first_touch(world: Any, colour: str) -> Touch:
    """Return the record of a board."""
    return Touch(*world.tally(colour).tolist())


def build_scene(level: RopeLevel, scene: Any) -> None:
    """Hang a rope from an arm on a pedestal, and stand the boards in an arc beyond its reach."""
    scene.table("pedestal", (0, 0, 0), (0.12, 0.12), "slate")
    scene.room((0.5, 0), (3, 3.2), 3.6)
    scene.cameras = {
        "left": Camera("Fixed, behind the robot on the +y side.", (-0.6, 0.9, 1), (0.9, 0, 0.1), 68),
        "right": Camera("Fixed, behind the robot on the -y side.", (-0.6, -0.9, 1), (0.9, 0, 0.1), 68),
        "top": Camera(
            "Fixed, above, looking down: +y is left.", (0.7, 0, 2.2), (0.7, 0, 0), 76, up=(1, 0, 0)
        ),
    }
    _add_rope(scene, scene.tool("handle", 0.1, (0.55, 0, 0.5), "The tip is where the rope is fixed."))
    # MuJoCo 3.8 does not find the newest actuator by its name until something makes it index them again.
    scene.spec.delete(scene.spec.add_actuator())

    spare = 2 * _SECTOR - (level.boards - 1) * _LEAST_BETWEEN
    bearings = np.sort(scene.random.uniform(0, spare, level.boards)) - _SECTOR
    bearings = scene.random.permutation(bearings + np.arange(level.boards) * _LEAST_BETWEEN)
    for colour, bearing in zip(level.colours, bearings, strict=True):
        _add_board(scene, level, colour, bearing)
    scene.after_substep.append(partial(_record_touches, level.colours))
    corner = np.array([2.2, 2.2, 0])
    scene.clutter(
        14, (0.4, 0, scene.floor) - corner, (0.4, 0, scene.floor) + corner, (0.05, 0.2), _is_out_of_the_way
    )
    scene.notes.append(
        "The table is only a pedestal, and the floor is at z = -0.7. A rope hangs from the tip, and ends in "
        f"a red bead of radius {cm(BEAD_RADIUS)}. The rope is simulated as {len(LINKS)} links of equal "
        "length, white and black in turn, with a sprung ball joint before each. Besides its linear damping, "
        f"a joint has a drag of {_DRAG:g} N m times the cube of its speed in rad/s, and an inertia of its "
        f"own of {_ARMATURE:g} kg m². The boards are "
        f"white discs of radius {cm(BOARD_RADIUS)}, each with a bull's-eye painted in the middle of its face."
    )
    scene.practice_notes.append("The copy keeps no record of what first touched each board.")


def _is_out_of_the_way(place: Any) -> bool:
    return math.hypot(*place[:2]) > 1.8


def _add_rope(scene: Any, handle: Any) -> None:
    length = scene.vary("the rope's length", 0.68, 0.78, "m") / len(LINKS)
    # The rope collides with the arm and the scene, but not with itself.
    solid = {"contype": 8, "conaffinity": 0b111, "friction": (0.4, 0, 0), "priority": 1}
    scene.shape(handle, "sphere", 0.012, "slate", (0, 0, -0.012), solid=False)
    link = handle
    for index, name in enumerate(LINKS):
        bend = [scene.vary("each bend of the slack rope, about each axis", -0.2, 0.2, "rad") for _ in "xy"]
        link = scene.body(name, (0, 0, length * bool(index)), on=link, quat=rotations.from_rotvec((*bend, 0)))
        stiffness = scene.vary("the stiffness of each of the rope's joints", 0.002, 0.03, "N m/rad")
        damping = scene.vary("its damping", 0.0005, 0.004, "N m s/rad")
        scene.joint(
            link, "ball", (0, 0, 1), stiffness=stiffness, damping=(damping, 0, _DRAG), armature=_ARMATURE
        )
        mass = scene.vary("the mass of each of the rope's links", 0.006, 0.03, "kg")
        colour = "black" if index % 2 else "white"
        scene.rod(link, (0, 0, 0), (0, 0, length), _ROPE_RADIUS, colour, "capsule", mass=mass, **solid)
        scene.track(name, "pos")
    bead = scene.body("bead", (0, 0, length), on=link)
    scene.shape(
        bead, "sphere", BEAD_RADIUS, "red", mass=scene.vary("the bead's mass", 0.01, 0.03, "kg"), **solid
    )
    scene.track("bead", "pos")


def _add_board(scene: Any, level: RopeLevel, colour: str, bearing: float) -> None:
    at = polar(level.distance + scene.uniform(0, 0.1), bearing, level.highest - scene.uniform(0, 0.35))
    turn, tilt = scene.random.uniform(-level.skew, level.skew, 2)
    facing = rotations.compose(
        rotations.from_rotvec((0, 0, bearing + turn)), rotations.from_rotvec((0, tilt - math.pi / 2, 0))
    )
    board = scene.body(colour, at, quat=facing)
    scene.rod(board, (0, 0, -_BOARD_THICKNESS), (0, 0, 0), BOARD_RADIUS, "white")
    scene.rod(board, (0, 0, 0), (0, 0, 0.001), level.bull, colour, solid=False)
    elbow = np.array([0, 0, -0.15])
    drop = (at + rotations.as_matrix(facing) @ elbow)[2] - scene.floor
    scene.rod(board, (0, 0, -_BOARD_THICKNESS), elbow, 0.015, "steel", "capsule")
    scene.rod(board, elbow, elbow - drop * rotations.as_matrix(facing)[2], 0.015, "steel", "capsule")
    scene.tally(colour, len(Touch._fields))


def _record_touches(colours: tuple[str, ...], world: Any) -> None:
    """Note the first touch of each board, in the time step in which it happens."""
    if not world.data.ncon:
        return
    touches: dict[str, Touch] = {}
    for pair, point in zip(world.contact_pairs().tolist(), world.data.contact.pos, strict=True):
        names = set(map(world.part_name, pair))
        for colour in names.intersection(colours):
            x, y, z = world.position_in(colour, point)
            touch = Touch(world.time, "bead" in names and z > -_BOARD_THICKNESS / 2, math.hypot(x, y))
            # The last link ends inside the bead, so a hard strike presses both into the board at once.
            touches[colour] = max(touch, touches.get(colour, touch))
    for colour, touch in touches.items():
        if not first_touch(world, colour).time:
            world.tally(colour)[:] = touch
