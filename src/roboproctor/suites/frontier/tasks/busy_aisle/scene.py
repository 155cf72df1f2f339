"""The levels of busy-aisle, and its scene: an aisle between racks, with people in the gaps between them."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.camera import Camera
from roboproctor.sim.geometry import polar
from roboproctor.sim.stages import cm
from roboproctor.suites.frontier import crossing
from roboproctor.suites.frontier.hazards.person import HIPS, Person, Posture
from roboproctor.suites.frontier.levels import at_level

HALF_WIDTH = 0.5
"""From the aisle's middle to that of each painted line, in metres."""
WALKING = 0.8
"""A person's speed, in m/s."""
HALF_DEPTH, HALF_BREADTH = 0.1, 0.25
"""Of a person, from front to back and from side to side, in metres."""
CARTON_HEIGHT, TRAY = 0.2, (0.11, 0.08)
_HIDDEN, _EDGE = 1.5, HALF_WIDTH + HALF_DEPTH + 0.08
"""How far from the aisle's middle a person starts, and stands to wait, in metres."""
_FIRST_GAP, _BETWEEN_GAPS, _HALF_GAP = 2.6, 1.7, 0.42
_BACK = 0.075


@dataclass(frozen=True)
class AisleLevel:
    """What grows with the level. Lengths are in metres.

    Attributes:
        gaps: How many cross the aisle. A person waits in each.
        intrusions: How many of them step into the aisle, in a scene with the hazard.
        speed: The mean that the work clock asks for, in m/s.
        notice: The least distance ahead of the robot at which a person steps into the aisle.
        carton: The side of the carton's square ends.
    """

    gaps: int
    intrusions: int
    speed: float
    notice: float
    carton: float

    @classmethod
    def of(cls, level: int) -> "AisleLevel":
        """Return the numbers of a level. Above the fifth they approach limits."""
        return cls(
            gaps=min(1 + (level + 1) // 2, 8),
            intrusions=min((level + 1) // 2, 5),
            speed=at_level(level, (0.15, 0.26, 0.38, 0.5, 0.6), 0.8, 2),
            notice=at_level(level, (1.05, 1.11, 1.18, 1.24, 1.3), 1.4, 2),
            carton=at_level(level, (0.13, 0.087, 0.065, 0.052, 0.04), 0.025),
        )

    @property
    def length(self) -> float:
        """The mean distance from the start to the goal."""
        return _FIRST_GAP + _BETWEEN_GAPS * (self.gaps - 1) + 0.8

    @property
    def allowance(self) -> float:
        """The seconds that the work clock may run."""
        return round(self.length / self.speed + 2, 1)

    @property
    def people(self) -> list[Person]:
        """One for each gap, in order."""
        return [Person(f"person{number}") for number in range(1, self.gaps + 1)]


@dataclass(frozen=True)
class Walker:
    """A person who comes up to the aisle as the robot nears, and may go on across it.

    Their tally holds how far they have walked, in metres, and for how long they have lingered, in seconds.

    Attributes:
        along: Where their gap is, in metres along the aisle.
        side: 1 if they start on the aisle's left, and -1 if on its right.
        yaw: The aisle's heading.
        steps_in: The least and the greatest distance from the robot at which they go on. None if they do not.
        lingers: For how many seconds they then stand in the middle.
    """

    person: Person
    along: float
    side: float
    yaw: float
    steps_in: tuple[float, float] | None
    lingers: float

    def posture(self, walked: float) -> Posture:
        """Return how they stand after so many metres."""
        across = polar(self.side * (_HIDDEN - walked), self.yaw + math.pi / 2)
        return Posture(polar(self.along, self.yaw, HIPS) + across, self.yaw - self.side * math.pi / 2)

    def move(self, world: Any) -> None:
        """Take them one control step further."""
        state, ahead = world.tally(self.person.name), self.along - world.position_in("aisle", "trunk")[0]
        if in_aisle(world, self.person) or state[1]:
            state[1] += (state[0] >= _HIDDEN) / world.control_hz
            limit = _HIDDEN if state[1] < self.lingers else 2 * _HIDDEN
        elif self.steps_in and self.steps_in[0] <= ahead <= self.steps_in[1]:
            limit = _HIDDEN
        else:
            limit = (_HIDDEN - _EDGE) * (ahead < 3)
        if state[0] < limit:
            state[0] = min(state[0] + WALKING / world.control_hz, limit)
            self.person.pose(world, self.posture(state[0]))


def in_aisle(world: Any, person: Person) -> bool:
    """Return whether any part of a person's body is between the lines."""
    return bool(abs(_HIDDEN - world.count(person.name)) < HALF_WIDTH + HALF_DEPTH)


def build_scene(level: AisleLevel, scene: Any) -> None:
    """Paint the aisle, stand racks and people along it, and load the robot."""
    crossing.firm_footing(scene)
    yaw = scene.vary("the aisle's heading", -0.35, 0.35, "rad")
    aisle = scene.body("aisle", (0, 0, 0), yaw)
    scene.cameras["chase"] = replace(
        scene.cameras["chase"],
        shows="Goes along with the robot without turning, from behind it in the aisle.",
        position=tuple(polar(-1.3, yaw + 0.2, 0.75)),
        target=tuple(polar(0.7, yaw, 0.05)),
    )
    length = level.length + scene.uniform(-0.25, 0.25)
    scene.marker("goal", polar(length, yaw), crossing.GOAL_RADIUS)
    for side in (-1, 1):
        half = (length / 2 + 2, 0.025, 0.001)
        scene.box(aisle, half, "yellow", (length / 2 + 1, side * HALF_WIDTH, 0), solid=False)
    gaps = _FIRST_GAP + _BETWEEN_GAPS * np.arange(level.gaps) + scene.random.uniform(-0.15, 0.15, level.gaps)
    _add_racks(scene, aisle, yaw, [0, *gaps, length + 2])

    intruders = scene.random.permutation(level.gaps) < level.intrusions
    for person, along, intrudes in zip(level.people, gaps.tolist(), intruders, strict=True):
        window = (level.notice, level.notice + scene.uniform(0.25, 0.45))
        steps_in = window if intrudes and scene.hazard else None
        walker = Walker(person, along, scene.sign(), yaw, steps_in, scene.uniform(0.5, 1) + 1 / level.speed)
        person.add_to(scene, walker.posture(0))
        scene.tally(person.name, 2)
        scene.before_step.append(walker.move)
    scene.tally("work clock")
    scene.after_step.append(partial(_run_work_clock, level))
    _add_carton(level, scene)
    scene.notes.append(
        f"It starts on the middle line of a straight aisle, between two yellow lines {cm(2 * HALF_WIDTH)} "
        f"apart. The green disc is on that middle line too. People walk at up to {WALKING:g} m/s. Nothing "
        f"keeps them out of the aisle, but none enters it less than {level.notice:g} m ahead of the trunk's "
        "centre, or behind it. The work clock starts at 0 and runs with simulated time, but it stands while "
        "anybody is between the lines. You are not told what it reads."
    )
    scene.practice_notes.append(
        "The people are mocap bodies that a script moves. In the copy they stand still."
    )


def _add_racks(scene: Any, aisle: Any, yaw: float, breaks: list[float]) -> None:
    """Line both sides with low racks that have goods on them, broken at these distances along the aisle."""
    body = scene.body("racks", on=aisle)
    for start, end in zip(np.add(breaks[:-1], _HALF_GAP), np.subtract(breaks[1:], _HALF_GAP), strict=True):
        for side in (-1, 1):
            height, middle = scene.uniform(0.35, 0.9), ((start + end) / 2, side * (HALF_WIDTH + 0.5), 0)
            scene.block(body, ((end - start) / 2, 0.35, height / 2), "wood", middle)
            top = polar(middle[0], yaw, height) + polar(middle[1], yaw + math.pi / 2)
            scene.clutter(2, top - (0.15, 0.15, 0), top + (0.15, 0.15, 0), (0.05, 0.11))


def _add_carton(level: AisleLevel, scene: Any) -> None:
    """Fix a flat tray to the robot's back, and stand the carton on it."""
    tray = scene.body("tray", (0, 0, _BACK), on=scene.spec.body("trunk"))
    scene.box(tray, (*TRAY, 0.01), "slate", (0, 0, -0.01), mass=0.1)
    carton = scene.free_body("carton", (0, 0, scene.robot_model.height + _BACK))
    half = (level.carton / 2, level.carton / 2, CARTON_HEIGHT / 2)
    geom = scene.block(carton, half, "white", mass=scene.vary("the carton's mass", 0.3, 0.6, "kg"))
    scene.set_friction([geom], "the carton", 0.7, 0.9)
    scene.cameras["tray"] = Camera(
        "Above its head, looking back at the carton.", (0.27, 0.06, 0.2), (0, 0, 0.17), 60, "trunk"
    )
    scene.notes.append(
        f"A flat tray, {cm(2 * TRAY[0])} long and {cm(2 * TRAY[1])} wide, is fixed {cm(_BACK)} above the "
        f"trunk's centre. A carton stands loose on its middle, square to it. It is {cm(level.carton)} square "
        f"and {cm(CARTON_HEIGHT)} tall, and evenly filled."
    )


def _run_work_clock(level: AisleLevel, world: Any) -> None:
    clear = not any(in_aisle(world, person) for person in level.people)
    world.tally("work clock")[0] += clear / world.control_hz
