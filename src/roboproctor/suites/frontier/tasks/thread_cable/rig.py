"""A cable that lies on a table, and the rings on sprung feet that it is threaded through."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from roboproctor.sim.geometry import polar
from roboproctor.sim.stages import cm
from roboproctor.sim.world import Floats

COLOURS = ("green", "blue", "yellow", "purple", "orange")
"""Those of the rings, in the order in which they are threaded."""
LINK, CABLE_RADIUS, WIRE_RADIUS = 0.04, 0.005, 0.003
"""The length of one of the cable's links, its radius, and that of the wire of a ring, in metres."""
_RING_SIDES = 10
_COURSE_RADIUS, _SPACING = 0.53, 0.175
"""The rings stand along an arc round the robot's base. These are its radius and their spacing, in metres."""
_SPRING = 250.0
"""The stiffness of a ring's foot, in N/m."""
_FIRM = (0.98, 0.995, 0.001, 0.5, 2)
"""The impedance of contacts. With the usual one, a link is so light that it sinks into what it touches."""
_CABLE_BIT, _TABLE_BIT, _OTHER_BITS = 8, 16, 0b111


@dataclass(frozen=True)
class CableLevel:
    """What grows with the level. Lengths are in metres.

    Attributes:
        rings: How many there are.
        bore: The radius of the hole in each.
        give: How far a ring may be pushed from its place.
        disorder: From 0 to 1: how far the rings stray from a level arc, and how kinked the cable is.
    """

    rings: int
    bore: float
    give: float
    disorder: float

    @classmethod
    def of(cls, level: int) -> "CableLevel":
        """Return the numbers of a level."""
        return cls(
            rings=min(level, len(COLOURS)),
            bore=round(0.0055 + 0.0075 / level + 0.003 * 0.5 ** (level - 1), 4),
            give=round(0.006 + 0.025 / level, 4),
            disorder=1 - 0.65**level,
        )

    @property
    def colours(self) -> tuple[str, ...]:
        """The rings' names, in order. A ring's origin is its middle, and its +x the way along the course."""
        return COLOURS[: self.rings]

    @property
    def links(self) -> tuple[str, ...]:
        """The names of the cable's links, from the red end. A link's origin is its end nearer to that."""
        return tuple(f"cable{index}" for index in range(5 + 4 * self.rings))


def centre_line(level: CableLevel, world: Any) -> Floats:
    """Return the cable's ends and joints, (links + 1, 3) in the world frame, from the red end."""
    first = world.model.body(level.links[0]).id
    return np.array(world.data.xpos[first : first + len(level.links) + 1])


def passages(level: CableLevel, world: Any, ring: str) -> list[tuple[float, int]]:
    """List where the cable goes through a ring's hole: metres from the red end, and 1 or -1 for which way."""
    points = world.position_in(ring, centre_line(level, world))
    ahead, found = points[:, 0] > 0, []
    for index in np.flatnonzero(ahead[:-1] != ahead[1:]).tolist():
        near, far = points[index : index + 2]
        share = near[0] / (near[0] - far[0])
        if np.linalg.norm(near + share * (far - near)) < level.bore + WIRE_RADIUS:
            found.append((float(index + share) * LINK, 1 if ahead[index] else -1))
    return found


def build_scene(level: CableLevel, scene: Any) -> None:
    """Stand the rings along an arc round the robot, and lay the cable on the table before the first."""
    table = scene.table("table", (0.2, 0, 0), (0.75, 0.9))
    table.geoms[0].contype, table.geoms[0].conaffinity = _TABLE_BIT, _OTHER_BITS
    scene.spec.option.cone = 0  # Pyramidal, which is quicker, and holds so light a thing as well.
    scene.room((1, 0), (3.2, 3.4), 3.6)
    way, step = scene.sign(), _SPACING / _COURSE_RADIUS
    bearings = way * step * (np.arange(level.rings) - (level.rings - 2) / 2) + scene.uniform(-0.25, 0.25)
    scene.fixed_cameras((0.45, 0, 0.03), 0.85 + 0.06 * level.rings)
    scene.gripper((0.42, 0, 0.22))
    for colour, bearing in zip(level.colours, bearings, strict=True):
        _add_ring(scene, level, colour, bearing, way)
    _add_cable(scene, level, bearings[0] - way * scene.uniform(0.15, 0.3), way)
    scene.clutter(9, (-0.4, -0.8, 0), (0.88, 0.8, 0), (0.015, 0.035), lambda place: math.hypot(*place) > 0.85)
    scene.notes.append(
        f"The cable is {cm(2 * CABLE_RADIUS)} thick, and is simulated as {len(level.links)} links of "
        f"{cm(LINK)}, whose sprung joints bend both ways and do not twist. It tends to keep the bends that "
        f"it starts with, and does not collide with itself. A ring is upright, and is made of wire "
        f"{cm(2 * WIRE_RADIUS)} thick round a hole {cm(2 * level.bore)} across. It does not turn, "
        f"but gives way in every direction on springs of {_SPRING:g} N/m."
    )


def _add_ring(scene: Any, level: CableLevel, colour: str, bearing: float, way: int) -> None:
    stray, turn = level.disorder * scene.random.uniform(-1, 1, 2) * (0.025, 0.35)
    height = 0.035 + level.disorder * scene.uniform(0, 0.025)
    ring = scene.body(
        colour, polar(_COURSE_RADIUS + stray, bearing, height), bearing + way * math.pi / 2 + turn, gravcomp=1
    )
    for letter, axis in zip("xyz", np.eye(3), strict=True):
        scene.joint(ring, "slide", axis, f"{colour}_{letter}", stiffness=_SPRING, damping=6, armature=0.1)
    scene.spec.add_exclude(bodyname1=colour, bodyname2="table")
    radius = (level.bore + WIRE_RADIUS) / math.cos(math.pi / _RING_SIDES)
    angles = np.linspace(0, math.tau, _RING_SIDES + 1)
    corners = radius * np.column_stack([0 * angles, np.sin(angles), -np.cos(angles)])
    # With more friction, a link that lies aslant in the hole wedges there, as a real cable would not.
    polished = {
        "friction": (scene.vary("a ring's friction", 0.08, 0.14), 0, 0),
        "priority": 2,
        "solimp": _FIRM,
    }
    for start, end in [*pairwise(corners), (corners[0], (0, 0, 2 * WIRE_RADIUS - height))]:
        scene.rod(ring, start, end, WIRE_RADIUS, colour, "capsule", **polished)
    scene.rod(ring, (0, 0, -height), (0, 0, 0.003 - height), 0.012, colour, solid=False)


def _add_cable(scene: Any, level: CableLevel, bearing: float, way: int) -> None:
    """Lay the cable from its red end, at `bearing` from the base, back along the arc."""
    friction = scene.vary("the cable's friction on the table", 0.25, 0.45)
    mass = scene.vary("the mass of a link of the cable", 0.005, 0.008, "kg")
    contact = {"friction": (friction, 0, 0), "priority": 1, "solimp": _FIRM}
    start = polar(_COURSE_RADIUS + scene.uniform(-0.06, 0.06), bearing, CABLE_RADIUS)
    # Each link strays from the arc by an angle of its own, so that the kinks do not add up.
    strays = level.disorder * scene.random.uniform(-0.25, 0.25, len(level.links))
    link = scene.free_body(level.links[0], start, bearing - way * math.pi / 2 + strays[0])
    for index, name in enumerate(level.links):
        if index:
            bend = strays[index] - strays[index - 1] - way * LINK / _COURSE_RADIUS
            link = scene.body(name, (LINK, 0, 0), bend, on=link)
            stiffness = scene.vary("the stiffness of each of its joints", 0.012, 0.03, "N m/rad")
            spring = {"stiffness": stiffness, "damping": (0.001, 0, 1e-4), "armature": 1e-4}
            for letter, axis in (("z", (0, 0, 1)), ("y", (0, 1, 0))):
                scene.joint(link, "hinge", axis, name + letter, **spring)
        solid = {"contype": _CABLE_BIT, "conaffinity": _OTHER_BITS, "mass": mass, **contact}
        scene.rod(
            link, (0, 0, 0), (LINK, 0, 0), CABLE_RADIUS, "white" if index else "red", "capsule", **solid
        )
        _add_foot(scene, link, contact)
    _add_foot(scene, scene.body("cable_tail", (LINK, 0, 0), on=link), contact)


def _add_foot(scene: Any, link: Any, contact: dict[str, Any]) -> None:
    """Let the cable touch the table at one of its joints. Its capsules would make twice as many contacts."""
    scene.shape(link, "sphere", CABLE_RADIUS, None, contype=0, conaffinity=_TABLE_BIT, density=0, **contact)
