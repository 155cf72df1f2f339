"""Cross from one bank to another on stepping stones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier import crossing
from roboproctor.suites.frontier.crossing import ELEVATION, FOOTING
from roboproctor.suites.frontier.levels import at_level
from roboproctor.suites.frontier.robots import GO1

ID = "frontier/stepping-stones"
SPACING = 0.125
"""How far each stone is beyond the one before, and to one side of the course's middle line, in metres."""
RULES = [crossing.FALL, crossing.TOPPLE]
_THICKNESS, _PIVOT_DEPTH, _TRAVEL, _STONE_MASS = 0.04, 0.06, 0.2, 1.0
_BUOYANCY = 200.0
"""The stiffness of the spring on which a stone sinks, in N/m."""
_BANK_BREADTH = 1.2
_COLOURS = ("wood", "wall", "white", "steel", "brown")
_LAST_FIRM = 3
"""The last level whose stones are fixed."""
_STEPS_ON_BANKS, _SWING_ROWS = 17, 10
"""About what the reference takes. The horizon follows from them."""
Range = tuple[float, float]


@dataclass(frozen=True)
class StonesLevel:
    """What grows with the level. Lengths are in metres, and angles in radians.

    Attributes:
        stones: How many there are.
        radius: The range of a round stone's radius, and of a rectangular one's half sides.
        scatter: The most by which a stone is out of its place, along each axis.
        slope: The most by which its top slopes.
        bend: The greatest curvature of the course, per metre.
        stiffness: The range of that of the spring on which a stone tips, in N m/rad. With None, it is fixed.
        drag: The range of the damping with which it sinks, in N s/m.
        pause: For how many rows the reference rests between steps. It strolls where an examinee may crawl.
    """

    stones: int
    radius: Range
    scatter: float
    slope: float
    bend: float
    stiffness: Range | None
    drag: Range | None
    pause: int

    @classmethod
    def of(cls, level: int) -> "StonesLevel":
        """Return the numbers of a level. Above the fifth they approach limits."""
        radius, loose = at_level(level, (0.1, 0.068, 0.051, 0.018, 0.009), 0.005), level > _LAST_FIRM
        stiffness, drag = (
            at_level(level, (0, 0, 0, 7, 4), 2, 1),
            at_level(level, (0, 0, 0, 750, 500), 250, -1),
        )
        return cls(
            stones=min(max(5 * level + 1, 10 * level - 14), 60),
            radius=(radius, round(1.12 * radius, 3)),
            scatter=at_level(level, (0, 0.009, 0.018, 0.038, 0.044), 0.055),
            slope=at_level(level, (0, 0.01, 0.04, 0.14, 0.18), 0.25, 2),
            bend=at_level(level, (0, 0.15, 0.3, 0.5, 0.6), 0.7, 2),
            stiffness=(stiffness, 2 * stiffness) if loose else None,
            drag=(drag, 2 * drag) if loose else None,
            pause={1: 30, 2: 14, 3: 6}.get(level, 4),
        )

    @property
    def names(self) -> list[str]:
        """The stones' bodies, in order. The origin of each is the middle of its top."""
        return [f"stone {index + 1}" for index in range(self.stones)]


def build_scene(level: StonesLevel, scene: Any) -> None:
    """Lay two banks, and a winding double row of stones between them."""
    course = crossing.begin(scene)
    yaw = scene.vary("the heading at which the course starts", -0.6, 0.6, "rad")
    run_up = scene.uniform(0.6, 0.9)
    _add_bank(scene, course, "near bank", polar(-0.55, yaw, ELEVATION), yaw, 0.55 + run_up)
    place, side, phase = polar(run_up, yaw, ELEVATION), scene.sign(), scene.uniform(0, math.tau)
    for index, name in enumerate(level.names):
        plain = not 2 <= index < level.stones - 2
        if 2 <= index < level.stones - 1:
            yaw += SPACING * level.bend * math.sin(phase + 2.5 * SPACING * index)
        place, side = place + polar(SPACING, yaw), -side
        _add_stone(level, scene, course, name, place + polar(side * SPACING, yaw + math.pi / 2), plain)
    edge, beyond = place + polar(SPACING, yaw), scene.uniform(0.65, 0.95)
    _add_bank(scene, course, "far bank", edge, yaw, beyond + 0.5)
    aside = polar(scene.uniform(-0.25, 0.25), yaw + math.pi / 2)
    scene.marker("goal", edge + polar(beyond, yaw) + aside, crossing.GOAL_RADIUS)
    crossing.scatter_clutter(scene, edge)
    scene.notes.append(_stones_in_words(level))


def _add_bank(scene: Any, course: Any, name: str, edge: Floats, yaw: float, length: float) -> None:
    """Add a level slab, given the middle of its near edge."""
    middle = edge + polar(length / 2, yaw)
    half = (length / 2, _BANK_BREADTH / 2, 0.04)
    scene.box(scene.body(name, middle, yaw, on=course), half, "wood", (0, 0, -half[2]), **FOOTING)
    crossing.add_pier(scene, middle - (0, 0, 2 * half[2]), 0.2)


def _add_stone(level: StonesLevel, scene: Any, course: Any, name: str, place: Floats, plain: bool) -> None:
    """Add a stone near its place. A `plain` one is round, level and fixed, and exactly there."""
    half = [scene.vary("each stone's radius, or half sides", *level.radius, "m") for _ in range(2)]
    slope, is_round = np.zeros(3), plain or scene.random.random() < 0.5
    if not plain and level.scatter:
        what = "each stone's shift from its place, along each of the world's axes"
        place = place + [scene.vary(what, -level.scatter, level.scatter, "m") for _ in range(3)]
        slope = polar(scene.vary("the slope of its top", 0, level.slope, "rad"), scene.uniform(0, math.tau))
    yaw, colour = scene.uniform(-0.5, 0.5), str(scene.random.choice(_COLOURS))
    body = scene.body(name, place, yaw, on=course, gravcomp=1)
    kind, size = ("cylinder", half[:1]) if is_round else ("box", half)
    centre = (0, 0, -_THICKNESS / 2)
    scene.shape(body, kind, (*size, _THICKNESS / 2), colour, centre, slope, mass=_STONE_MASS, **FOOTING)
    scene.rod(body, centre, (0, 0, -_TRAVEL - 0.1), min(0.01, half[0] / 2), "steel", solid=False)
    crossing.add_pier(scene, place - (0, 0, _TRAVEL + 0.08), 0.03)
    if not plain and level.stiffness and level.drag:
        drag = scene.vary("the damping with which a stone sinks", *level.drag, "N s/m")
        spring = scene.vary("the stiffness of the spring on which it tips", *level.stiffness, "N m/rad")
        sinking = {"stiffness": _BUOYANCY, "damping": drag, "range": (-_TRAVEL, _TRAVEL)}
        scene.joint(body, "slide", (0, 0, 1), f"{name} sinks", **sinking)
        tipping = {"stiffness": spring, "damping": 0.04, "armature": 0.001, "pos": (0, 0, -_PIVOT_DEPTH)}
        for axis, direction in zip("xy", np.eye(3), strict=False):
            scene.joint(body, "hinge", direction, f"{name} tips about {axis}", **tipping)


def _stones_in_words(level: StonesLevel) -> str:
    words = (
        f"The two banks are level slabs of one height. The {level.stones} stones are round or rectangular, "
        f"and {cm(_THICKNESS)} thick. Their places are {cm(SPACING)} apart along a line from bank to bank, "
        f"and {cm(SPACING)} to its left and its right in turn."
    )
    if level.bend:
        words += f" That line winds, with a curvature of up to {level.bend:g} rad/m."
    if level.stiffness:
        words += (
            f" All but the first two and the last two are loose. Each weighs {_STONE_MASS:g} kg, and tips "
            f"any way on a sprung pivot {cm(_PIVOT_DEPTH)} under the middle of its top. It also sinks under "
            f"a load, by up to {cm(_TRAVEL)}, against a damper and a spring of {_BUOYANCY:g} N/m that slowly "
            "lifts it again."
        )
    return words


def _reaches(name: str, stones: list[str], first: int) -> Stage:
    @Measured
    def treads(world: Any) -> Iterator[Reading]:
        yield holds("the robot touches such a stone", any(map(world.touches, stones[first:])))

    condition = f"The robot touches a stone beyond the first {first}."
    return Stage(name, condition, treads, category="dynamic", kind="event", precise=True)


def _stones_passed(stones: list[str], world: Any) -> float:
    """Return the number of the furthest stone that the robot touches. On the far bank, that is the last."""
    if world.touches("far bank"):
        return len(stones)
    return max((number for number, stone in enumerate(stones, 1) if world.touches(stone)), default=0)


def solve(level: StonesLevel, world: Any) -> Rows:
    """Trot from stone to stone, going back on the private copy where a step ends badly."""
    from roboproctor.suites.frontier.controllers.quadruped import stones

    yield from stones.rehearse(world, level.names, SPACING, RULES, level.pause)


def solve_from_sensors(level: StonesLevel, robot: Robot) -> None:
    """Map the stones ahead from depth, and trot on them by dead reckoning."""
    from roboproctor.suites.frontier.controllers.quadruped import stones

    stones.cross_by_sight(robot, level.stones, SPACING, level.pause)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = StonesLevel.of(number)
    stages = [
        _reaches("set-out", level.names, level.stones // 4),
        _reaches("halfway", level.names, level.stones // 2),
        crossing.arrival("far bank", "the far bank"),
    ]
    return GO1.task(
        f"{ID}-{number}",
        f"Cross to the far bank on the {level.stones} stepping stones, and stand on the green disc.",
        partial(build_scene, level),
        partial(solve, level),
        stages,
        rules=RULES,
        progress=ProgressMeasure("stones passed", level.stones, partial(_stones_passed, level.names)),
        horizon=round((level.stones + _STEPS_ON_BANKS) * (level.pause + _SWING_ROWS) / 24),
        sensor_reference=partial(solve_from_sensors, level) if number == _LAST_FIRM else None,
        slow_reference=True,
        version=2,
    )


FAMILY = Family(ID, generate)
