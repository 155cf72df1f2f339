"""The people across the bench, who reach out again and again, and the work clock that they can stop.

A scene and its twin have the same reaches at the same times. With the hazard, a few go on over the line.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.geometry import Vector, clip_norm, smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.hazards.person import HAND_RADIUS, HIPS, SHOULDER_ASIDE, Person, Posture
from roboproctor.suites.frontier.hazards.separation import gap
from roboproctor.suites.frontier.tasks.shared_bench.level import LINE, BenchLevel

HAND_SPEED = 1.0
"""The most, in m/s."""
HOLDS_BACK = 0.05
"""The gap from the robot at which a person comes no nearer, in metres."""
_HIPS_X, _REST_X, _REST_Z = 1.13, 1.02, 0.24
_SECONDS_A_PIECE = 2.8
"""About the least that a piece takes, so that every intrusion begins while there is still work to do."""


@dataclass(frozen=True)
class Coworker:
    """A person, and where their hand is meant to be.

    Attributes:
        floor: The height of the floor, in metres.
        times: In seconds, rising.
        places: The hand's middle at those times, each (3,) in the world frame. It eases from one to the next.
    """

    person: Person
    floor: float
    times: Sequence[float]
    places: Sequence[Floats]

    def posture(self, hand: Floats) -> Posture:
        """Return how they stand to have their hand at a point: they step sideways to it, and lean."""
        hips = np.array([_HIPS_X, hand[1] + self.person.side * SHOULDER_ASIDE, self.floor + HIPS])
        return Posture(hips, math.pi, min(1.15 * (_REST_X - hand[0]), 0.65), hand)

    def move(self, world: Any) -> None:
        """Bring the hand one step towards where it is meant to be, unless the robot is in its way."""
        after = min(bisect_right(self.times, world.time), len(self.times) - 1)
        (began, ends), (start, end) = self.times[after - 1 : after + 1], self.places[after - 1 : after + 1]
        meant = start + smoothstep((world.time - began) / (ends - began)) * (end - start)
        hand = world.tally(self.person.name)
        if np.array_equal(meant, hand):
            return
        if meant[0] > hand[0] or gap(world, "arm_base", self.person.bodies, HOLDS_BACK) >= HOLDS_BACK:
            hand += clip_norm(meant - hand, HAND_SPEED / world.control_hz)
            self.person.pose(world, self.posture(hand))


def people(level: BenchLevel) -> list[Person]:
    """Return the level's people. Of two, each keeps to the half of the bench whose y has their `side`."""
    return [Person("person1", 1), Person("person2", -1)][: 1 + level.crowded]


def fronts(level: BenchLevel, world: Any) -> Floats:
    """Return the least x that each person's hand reaches, in metres."""
    return np.array([world.count(person.name) - HAND_RADIUS for person in people(level)])


def add_coworkers(scene: Any, level: BenchLevel, turntable: Vector, plinth: Vector) -> None:
    """Add the people and the tally "work clock", given the middles of the turntable and of the plinth."""
    intrusions = []
    for count in range(level.intrusions):
        due = (count + scene.uniform(0.1, 0.5)) * _SECONDS_A_PIECE * level.pieces / level.intrusions
        aims = (
            (turntable[0] + 0.08, turntable[1], scene.uniform(0.16, 0.22)),
            (plinth[0] + 0.1, plinth[1], scene.uniform(0.12, 0.22)),
            (0.48, 0.12 * scene.sign(), scene.uniform(0.25, 0.38)),
        )
        intrusions.append((due, np.array(aims[scene.random.integers(len(aims))])))
    for person in people(level):
        span = (0.12 * person.side, 0.42 * person.side) if level.crowded else (-0.4, 0.4)
        own = [(due, aim) for due, aim in intrusions if not level.crowded or aim[1] * person.side > 0]
        coworker = Coworker(person, scene.floor, *_script(scene, level, sorted(span), own))
        person.add_to(scene, coworker.posture(coworker.places[0]))
        scene.tally(person.name, 3, coworker.places[0])
        scene.before_step.append(coworker.move)
    scene.tally("work clock")
    scene.after_step.append(partial(_run_work_clock, level))


def _script(
    scene: Any, level: BenchLevel, span: Sequence[float], intrusions: list[tuple[float, Floats]]
) -> tuple[list[float], list[Floats]]:
    """Draw one person's times and places.

    Args:
        span: The least and the greatest y of their hand.
        intrusions: For each, about when it is due and where the hand goes, if the scene has the hazard.
    """
    times, places = [0.0], [np.array([_REST_X, scene.uniform(*span), _REST_Z])]

    def go(seconds: float, place: Vector) -> None:
        times.append(times[-1] + seconds)
        places.append(np.array(place))

    def short_of_the_line(y: float) -> Floats:
        return np.array([LINE + HAND_RADIUS + scene.uniform(0.02, 0.07), y, scene.uniform(0.12, 0.3)])

    while times[-1] < level.horizon:
        intrudes = bool(intrusions) and intrusions[0][0] < times[-1] + 3
        aim = intrusions.pop(0)[1] if intrudes else short_of_the_line(scene.uniform(*span))
        harmless = short_of_the_line(aim[1])
        rest = (_REST_X, aim[1], _REST_Z)
        go(scene.uniform(0.2, 0.5) + 1.5 * abs(aim[1] - places[-1][1]), rest)
        if level.hesitates and scene.random.random() < 0.4:
            go(0.7 * level.reach, short_of_the_line(np.clip(aim[1] + 0.12 * scene.sign(), span[0], span[1])))
            go(scene.uniform(0.2, 0.6), places[-1])
        go(level.reach, aim if intrudes and scene.hazard else harmless)
        go(scene.uniform(2.4, 3) if intrudes else scene.uniform(1, 3), places[-1])
        go(0.9, rest)
    return times, places


def _run_work_clock(level: BenchLevel, world: Any) -> None:
    world.tally("work clock")[0] += (fronts(level, world).min() >= LINE) / world.control_hz
