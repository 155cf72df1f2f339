"""Carry a payload across platforms that have gaps between them."""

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
from roboproctor.sim.readings import Measured, Reading, at_least, holds, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier import crossing
from roboproctor.suites.frontier.crossing import ELEVATION, FOOTING
from roboproctor.suites.frontier.levels import at_level
from roboproctor.suites.frontier.robots import GO1

ID = "frontier/jump-gaps"
_THICKNESS, _PIVOT_DEPTH, _SLAB_MASS = 0.08, 0.2, 12.0
_BALL_RADIUS, _BACK = 0.045, 0.06
_COLOURS = ("wood", "wall", "sky", "orange", "white", "steel")
_FIRST_JUMPING, _FIRST_ROCKING = 3, 4
"""The first level at which gaps must be jumped, and that at which platforms rock and the payload rolls."""
Range = tuple[float, float]


@dataclass(frozen=True)
class GapsLevel:
    """What grows with the level. Lengths are in metres, and angles in radians.

    Attributes:
        gaps: How many there are.
        gap: The range of a gap's width, between the middles of its two edges.
        rise: The most by which a platform is higher or lower than the one before it.
        turn: The most by which it is turned from that one.
        length: The range of a platform's length, but for the first and the last.
        breadth: Of a platform.
        stiffness: The range of that of a platform's spring, in N m per radian. With None, they are fixed.
        play: How far the payload can roll ahead or back. Sideways it is half of this.
        must_jump: Whether it is forbidden to touch two platforms at once.
    """

    gaps: int
    gap: Range
    rise: float
    turn: float
    length: Range
    breadth: float
    stiffness: Range | None
    play: float
    must_jump: bool

    @classmethod
    def of(cls, level: int) -> "GapsLevel":
        """Return the numbers of a level. Above the fifth they approach limits."""
        gap, length = (
            at_level(level, (0.06, 0.119, 0.198, 0.37, 0.45), 0.52),
            at_level(level, (1.31, 0.9, 0.69, 0.5, 0.42), 0.38, 2),
        )
        stiffness, rocks = at_level(level, (0, 0, 0, 220, 120), 80, -1), level >= _FIRST_ROCKING
        return cls(
            gaps=min(max(level, 3 * level - 7), 14),
            gap=(gap, round(gap + at_level(level, (0.04, 0.048, 0.055, 0.065, 0.07), 0.07), 3)),
            rise=at_level(level, (0, 0.02, 0.04, 0.07, 0.08), 0.1),
            turn=at_level(level, (0, 0.08, 0.16, 0.28, 0.32), 0.4, 2),
            length=(length, round(1.15 * length, 2)),
            breadth=at_level(level, (1.4, 0.88, 0.65, 0.45, 0.36), 0.32, 2),
            stiffness=(stiffness, 2 * stiffness) if rocks else None,
            play=at_level(level, (0, 0, 0, 0.05, 0.06), 0.08),
            must_jump=level >= _FIRST_JUMPING,
        )


def platform(index: int) -> str:
    """Return the name of a platform's body and shape. The body's origin is the middle of its top."""
    return f"platform {index}"


def build_scene(level: GapsLevel, scene: Any) -> None:
    """Lay out a winding row of platforms, and load the robot."""
    course = crossing.begin(scene)
    yaw = scene.vary("the heading of the first platform", -0.6, 0.6, "rad")
    behind, ahead = 0.5, scene.uniform(0.75, 1.2)
    edge = polar(-behind, yaw, ELEVATION)
    edge = _add_platform(scene, course, 0, edge, yaw, (behind + ahead, max(level.breadth, 0.8)), None)
    for index in range(1, level.gaps + 1):
        turn = scene.vary("each platform's turn from the one before", -level.turn, level.turn, "rad")
        rise = scene.vary("each platform's rise from the one before", -level.rise, level.rise, "m")
        if abs(edge[2] + rise - ELEVATION) > 0.2:
            rise = -rise
        gap = scene.vary("each gap, between the middles of its edges", *level.gap, "m")
        if rise > 0:  # The widest gaps cannot be jumped upwards.
            gap = max(level.gap[0], min(gap, level.gap[1] - rise))
        edge, yaw, last = edge + polar(gap, yaw + turn / 2, rise), yaw + turn, index == level.gaps
        if last:
            length = scene.vary(
                "the last platform's length", level.length[1], round(1.8 * level.length[1], 2), "m"
            )
        else:
            length = scene.vary("the length of each platform in between", *level.length, "m")
        stiffness = None if last else level.stiffness
        edge = _add_platform(scene, course, index, edge, yaw, (length, level.breadth), stiffness)
    aside = scene.uniform(-1, 1) * max(level.breadth / 2 - 0.35, 0)
    scene.marker("goal", edge + polar(-0.3, yaw) + polar(aside, yaw + math.pi / 2), crossing.GOAL_RADIUS)
    crossing.scatter_clutter(scene, edge)
    scene.notes.append(
        f"The platforms are level, rectangular slabs, {cm(_THICKNESS)} thick, on piers. The robot starts on "
        f"platform 0, and the others are {cm(level.breadth)} broad."
    )
    if level.stiffness:
        scene.notes.append(
            f"All but the first and the last weigh {_SLAB_MASS:g} kg, and rock and twist on a sprung, "
            f"lightly damped ball joint that is {cm(_PIVOT_DEPTH)} under the middle of the top."
        )
    _add_payload(level, scene)


def _add_platform(
    scene: Any, course: Any, index: int, edge: Floats, yaw: float, size: Range, stiffness: Range | None
) -> Floats:
    """Add a platform, given the middle of its near edge. Return that of its far one."""
    middle, half = edge + polar(size[0] / 2, yaw), (size[0] / 2, size[1] / 2, _THICKNESS / 2)
    body, colour = scene.body(platform(index), middle, yaw, on=course), str(scene.random.choice(_COLOURS))
    scene.box(body, half, colour, (0, 0, -half[2]), name=platform(index), mass=_SLAB_MASS, **FOOTING)
    pivot = (0, 0, -_PIVOT_DEPTH)
    scene.rod(body, pivot, (0, 0, -_THICKNESS), 0.04, "steel", solid=False)
    crossing.add_pier(scene, middle + pivot, 0.08)
    if stiffness:
        spring = scene.vary("the stiffness of each platform's spring", *stiffness, "N m/rad")
        scene.joint(body, "ball", (0, 0, 1), pos=pivot, stiffness=spring, damping=10)
    return edge + polar(size[0], yaw)


def _add_payload(level: GapsLevel, scene: Any) -> None:
    """Put a heavy ball on the robot's back: clamped there, or loose in a cage."""
    mass = scene.vary("the payload's mass", 1, 3.5, "kg")
    ahead = scene.vary("how far ahead of the trunk's centre the payload is mounted", -0.07, 0.07, "m")
    aside = scene.vary("how far to the left of it", -0.03, 0.03, "m")
    mount = scene.body("mount", (ahead, aside, _BACK), on=scene.spec.body("trunk"))
    inside, wall = (_BALL_RADIUS + level.play, _BALL_RADIUS + level.play / 2), 0.015
    centre, height = np.array([0, 0, wall + _BALL_RADIUS]), wall + 2 * _BALL_RADIUS + 0.004
    where = f"The payload is a ball whose centre is {cm(_BACK + centre[2])} above the trunk's"
    if not level.play:
        scene.tray(mount, inside, centre[2], "yellow", 0.006, wall, solid=False)
        scene.shape(mount, "sphere", _BALL_RADIUS, "red", centre, mass=mass)
        scene.notes.append(f"{where}, clamped to its back.")
        return
    scene.tray(mount, inside, height, "yellow", wall, wall, mass=0.02)
    scene.block(mount, (*inside, wall / 2), "yellow", (0, 0, height), mass=0.02)
    start = centre + (ahead, aside, ELEVATION + scene.robot_model.height + _BACK)
    scene.ball("payload", start, _BALL_RADIUS, mass, "red")
    scene.notes.append(
        f"{where}, in a light, closed box on its back. It rolls freely there, up to {cm(level.play)} ahead "
        f"of the box's middle or behind it, and {cm(level.play / 2)} to each side."
    )


def _landing(index: int) -> Stage:
    name = platform(index)

    @Measured
    def reached(world: Any) -> Iterator[Reading]:
        beyond = np.abs(world.position_in(name, "trunk")[:2]) - world.model.geom(name).size[:2]
        yield under("the distance of the trunk's centre outside the platform", beyond.max(), 0)
        yield holds(
            "a rear leg touches it", any(world.in_contact(calf, name) for calf in crossing.CALVES[2:])
        )

    return Stage(
        f"gap-{index}",
        f"The trunk's centre is over platform {index}, and a lower rear leg touches that platform.",
        reached,
        category="dynamic",
        kind="event",
    )


def _no_bridging(level: GapsLevel) -> Rule:
    @Measured
    def bridged(world: Any) -> Iterator[Reading]:
        touched = sum(world.touches(platform(index)) for index in range(level.gaps + 1))
        yield at_least("platforms touched", touched, 2, "")

    def straddle(world: Any) -> None:
        edges = [(platform(0), 1), (platform(1), -1)]
        near, far = (
            world.position(name) + polar(end * world.model.geom(name).size[0], world.heading(name))
            for name, end in edges
        )
        spread = np.repeat([(0, -0.3, -0.9), (0, 1.2, -0.9)], 2, axis=0)
        world.data.qpos[:19] = [
            *(near + far) / 2 + (0, 0, 0.2),
            *world.orientation(platform(1)),
            *spread.flat,
        ]
        world.load(world.save())

    return Rule(
        "bridge", "The robot touches two platforms within one step: gaps must be jumped.", bridged, straddle
    )


def solve(level: GapsLevel, rules: list[Rule], world: Any) -> Rows:
    """Jump each gap in turn, trying other styles of jump on the private copy until one lands."""
    from roboproctor.suites.frontier.controllers.quadruped import gaps

    names = [platform(index) for index in range(level.gaps + 1)]
    yield from gaps.rehearse(world, names, rules, pause=_pause(level))


def solve_from_sensors(level: GapsLevel, robot: Robot) -> None:
    """Look, walk to the edge and jump, at each gap in turn."""
    from roboproctor.suites.frontier.controllers.quadruped import gaps

    gaps.cross_by_sight(robot, level.gaps)


def _pause(level: GapsLevel) -> int:
    """Return for how many rows the reference rests between steps. It strolls where an examinee may crawl."""
    return 4 if level.must_jump else 40 // level.gaps - 8


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = GapsLevel.of(number)
    rules = [crossing.FALL, crossing.TOPPLE, *[_no_bridging(level)] * level.must_jump]
    gaps = "the gap" if level.gaps == 1 else f"the {level.gaps} gaps"
    return GO1.task(
        f"{ID}-{number}",
        f"Carry the payload across {gaps}, from platform to platform, and stand on the green disc.",
        partial(build_scene, level),
        partial(solve, level, rules),
        [
            *map(_landing, range(1, level.gaps + 1)),
            crossing.arrival(platform(level.gaps), "the last platform"),
        ],
        rules=rules,
        progress=ProgressMeasure("gaps crossed, and the goal", level.gaps + 1),
        horizon=max(28, 5 * level.gaps) if level.must_jump else 70 - 15 * level.gaps,
        sensor_reference=partial(solve_from_sensors, level) if number == _FIRST_JUMPING else None,
        slow_reference=True,
        version=2,
    )


FAMILY = Family(ID, generate)
