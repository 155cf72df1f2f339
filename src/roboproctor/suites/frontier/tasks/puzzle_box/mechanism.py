"""The puzzle box: its knobs, their hidden paths, and the bars and pins by which they lock one another.

Each knob is geared to a straight bar inside the box. A sprung pin rides on that bar's side, and its tail
stands in the way of the next bar, until it has sunk into its notch. The last pin holds the drawer.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim.geometry import polar
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.robots.sprung_socket import BALL

HALF, LID, STEM = (0.17, 0.24), 0.08, 0.03
"""The lid's half sizes, its height, and that of a knob's middle above it, in metres."""
PIN, NOTCH, CATCH = 0.0075, 0.003, 0.0021
"""The radius of a pin's nose, how far it sinks into its notch, and how far it must to free the next part."""
RIDGE, RIDGE_HEIGHTS = 0.002, (0.0026, 0.0038)
"""The radius of a ridge, and the least and the most by which it lifts a pin."""
FIRST, SPACING = (0.024, 0.032), (0.024, 0.03)
"""The least and the most travel to the first thing that a pin meets, and from each to the next."""
RADII = {"slide": None, "lever": (0.06, 0.14), "dial": (0.028, 0.04)}
"""The least and the greatest radius of each kind of part's path."""
_COLOURS = ("red", "orange", "yellow", "green", "blue", "sky", "purple", "white")
_APART, _MARGIN = 0.042, 0.03
"""The least distance between two knobs' paths, and from one to the lid's edge."""
_LANE, _STAGGER, _LAND, _SPINE, _TAIL, _SLACK = 0.032, 0.012, 0.005, 0.005, 0.003, 0.0002
_HARD = (0.99, 0.995, 0.001, 0.5, 2)
"""A `solimp` for gears, stops and friction, which MuJoCo would make soft on parts as light as these."""
_INNER = {"contype": 8, "conaffinity": 8, "condim": 1, "solimp": (0.95, 0.99, 0.0003, 0.5, 2)}
"""What is inside the box is oiled, and collides with nothing outside it."""


@dataclass(frozen=True)
class Path:
    """The arc along which a knob moves, in the box's frame.

    Attributes:
        start: (3,), in metres.
        heading: At the start, in radians.
        curvature: In 1/m, positive to the left. It is 0 for a slide.
        length: In metres.
    """

    start: Floats
    heading: float
    curvature: float
    length: float

    def points(self) -> Floats:
        """Return points along it, (n, 2), under 5 mm apart."""
        travel = np.linspace(0, self.length, math.ceil(self.length / 0.005) + 1)
        half_turn = self.curvature * travel / 2
        chord, bearing = travel * np.sinc(half_turn / math.pi), self.heading + half_turn
        return np.asarray(self.start[:2] + (chord * [np.cos(bearing), np.sin(bearing)]).T)


@dataclass(frozen=True)
class Profile:
    """What a pin meets on its bar. Places are in metres of the knob's travel.

    Attributes:
        lifts: By place, how far a ridge lifts the pin, or how far it sinks (negative) into a notch.
        notch: The place of the true notch.
        length: Where the travel ends.
    """

    lifts: dict[float, float]
    notch: float
    length: float


def draw_profile(scene: Any, decoys: int, false_depth: float, beyond: float) -> Profile:
    """Draw up to `decoys` ridges and false notches, then the notch, then `beyond` metres more of travel."""
    lifts, place = {}, scene.uniform(*FIRST)
    for _ in range(scene.random.integers(decoys, endpoint=True)):
        sinks = false_depth and scene.random.random() < 0.5
        lifts[place] = -false_depth * scene.uniform(0.6, 1) if sinks else scene.uniform(*RIDGE_HEIGHTS)
        place += scene.uniform(*SPACING)
    return Profile(lifts | {place: -NOTCH}, place, place + beyond)


def draw_paths(scene: Any, lengths: list[float]) -> list[Path]:
    """Lay out paths of these lengths on the lid, clear of one another, with the kinds in equal shares."""
    kinds = scene.random.permutation(np.resize(list(RADII), len(lengths)))
    room, paths = np.subtract(HALF, _MARGIN), list[Path]()
    while len(paths) < len(lengths):
        radii = RADII[kinds[len(paths)]]
        curvature = scene.sign() / scene.uniform(*radii) if radii else 0.0
        start = np.append(scene.random.uniform(-room, room), LID)
        path = Path(start, scene.uniform(-math.pi, math.pi), curvature, lengths[len(paths)])
        points = path.points()
        gaps = (np.linalg.norm(points[:, None] - other.points(), axis=-1).min() for other in paths)
        if (np.abs(points) < room).all() and all(gap > _APART for gap in gaps):
            paths.append(path)
        elif scene.random.random() < 0.005:  # Those before it may have left no room.
            paths.clear()
    return paths


def add_box(scene: Any, box: Any, profiles: list[Profile], spring: float) -> None:
    """Add the case and all its parts to the body `box`.

    Args:
        profiles: One for each part, in the order in which they come free.
        spring: The usual force of a pin's spring, in newtons.
    """
    scene.block(box, (*HALF, LID / 2), str(scene.random.choice(["brown", "slate", "grass"])))
    paths = draw_paths(scene, [profile.length for profile in profiles])
    colours = scene.random.permutation(_COLOURS)
    works = scene.body("works", (0.12, 0.05, LID / 2), math.pi / 2, on=box)
    for index, (path, profile) in enumerate(zip(paths, profiles, strict=True)):
        name, origin = str(index + 1), np.array([-index * _STAGGER, index * _LANE, 0])
        _add_knob(scene, box, f"knob{name}", path, str(colours[index]))
        _add_bar(scene, scene.body(f"bar{name}", origin, on=works), profile)
        _add_pin(scene, scene.body(f"pin{name}", origin, on=works), spring)
        _gear(scene, f"knob{name}", f"bar{name}", path.curvature or 1)
    _add_drawer(scene, scene.body("drawer", (-len(paths) * _STAGGER, len(paths) * _LANE, 0), on=works))


def _add_knob(scene: Any, box: Any, name: str, path: Path, colour: str) -> None:
    knob = scene.body(name, path.start, path.heading, on=box)
    if path.curvature:
        scene.joint(knob, "hinge", (0, 0, 1), pos=polar(1 / path.curvature, math.pi / 2))
    else:
        scene.joint(knob, "slide", (1, 0, 0))
    scene.shape(knob, "sphere", BALL, colour, (0, 0, STEM), mass=0.05)
    scene.rod(knob, (0, 0, 0.006), (0, 0, STEM), 0.003, "steel", "capsule", mass=0.005)
    scene.rod(knob, (0, 0, 0), (0, 0, 0.004), 0.011, "steel", solid=False)


def _gear(scene: Any, knob: str, bar: str, ratio: float) -> None:
    import mujoco

    gear = scene.spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, name1=knob, name2=bar, solref=(0.008, 1), solimp=_HARD
    )
    gear.data[:], gear.data[1] = 0, ratio


def _add_bar(scene: Any, bar: Any, profile: Profile) -> None:
    """Add a bar that slides along +x. Its +y side is at y = 0, where the pin starts at x = 0."""
    scene.joint(
        bar,
        "slide",
        (1, 0, 0),
        range=(0, profile.length),
        frictionloss=scene.vary("each part's dry friction, at its knob", 2, 3, "N"),
        damping=6,
        armature=0.08,
        solimp_friction=_HARD,
        solref_limit=(0.008, 1),
        solimp_limit=_HARD,
    )
    rear = -profile.length - 2 * PIN
    _add_strip(scene, bar, rear, _STAGGER - _TAIL - _SLACK, -_LAND - _SPINE, -_LAND)
    front = PIN
    for place, lift in profile.lifts.items():
        if lift > 0:
            scene.shape(bar, "sphere", RIDGE, "steel", (-place, lift - RIDGE, 0), **_INNER)
        else:
            half_gap = math.sqrt(PIN**2 - (PIN + lift) ** 2)
            _add_strip(scene, bar, half_gap - place, front, -_LAND, 0)
            front = -place - half_gap
    _add_strip(scene, bar, rear, front, -_LAND, 0)


def _add_pin(scene: Any, pin: Any, spring: float) -> None:
    preload = scene.vary(
        "the force of each pin's spring", round(0.93 * spring, 1), round(1.07 * spring, 1), "N"
    )
    scene.joint(pin, "slide", (0, 1, 0), stiffness=10, springref=-preload / 10, damping=2, armature=0.25)
    scene.shape(pin, "sphere", PIN, "steel", (0, PIN, 0), **_INNER)
    _add_strip(scene, pin, -_TAIL, _TAIL, 2 * PIN, _LANE - _LAND - _SPINE + CATCH)


def _add_drawer(scene: Any, drawer: Any) -> None:
    scene.joint(
        drawer, "slide", (1, 0, 0), range=(0, 0.08), stiffness=10, springref=0.25, damping=8, armature=0.3
    )
    _add_strip(scene, drawer, -0.1, _STAGGER - _TAIL - _SLACK, -_LAND - _SPINE, -_LAND)
    front = HALF[1] + 0.002 - 0.05 - drawer.pos[0]
    tray = scene.body("tray", (front - 0.056, 0.12 - drawer.pos[1], -0.03), on=drawer)
    scene.tray(tray, (0.05, 0.08), 0.035, "wood", solid=False)


def _add_strip(scene: Any, body: Any, x0: float, x1: float, y0: float, y1: float) -> None:
    """Add a box of the works that spans those ranges of its body's x and y."""
    half, middle = ((x1 - x0) / 2, (y1 - y0) / 2, 0.005), ((x0 + x1) / 2, (y0 + y1) / 2, 0)
    scene.box(body, half, "steel", middle, density=3000, **_INNER)
