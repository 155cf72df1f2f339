"""Trot over two staggered rows of stones. Each rear foot takes the stone that the front one has just left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped import terrain
from roboproctor.suites.frontier.controllers.quadruped.backtracking import Move, backtrack
from roboproctor.suites.frontier.controllers.quadruped.body import FOOT_RADIUS, UP, exact_body
from roboproctor.suites.frontier.controllers.quadruped.odometry import Odometer
from roboproctor.suites.frontier.controllers.quadruped.stepping import (
    PAIRS,
    TRACK,
    Step,
    stop_at,
    take_step,
    walk,
)

_ON_BANK = np.array([0.305, 0.285, 0.55, 0.53, 0.8])
"""How far the five footholds on a bank are from the nearest stones on their sides, in metres."""
_BEHIND = 3
"""By how many footholds a rear foot follows the front one that swings with it."""
_PREVIEW = 4
_PICTURE, _SIGHT = (280, 210), 1.35
_IN_FULL_VIEW = 0.5
"""A stone that is nearer than this to the robot's centre may be cut off by the picture's edge. In metres."""


@dataclass(frozen=True)
class StoneRoute:
    """The footholds of a crossing, which are on the left and on the right in turn.

    Attributes:
        stones: The middles of their tops, (n, 3) in order.
        spacing: How far each is beyond the one before, in metres along the course.
        starts_left: Whether the first is on the left.
    """

    stones: Floats
    spacing: float
    starts_left: bool

    def __len__(self) -> int:
        """The number of steps, after which all four feet are on the far bank."""
        return len(self.stones) + len(_ON_BANK)

    def footholds(self) -> Floats:
        """Return where the feet's centres go: five places on the near bank, the stones, and five beyond."""
        near = self._onto_bank(self.stones[1], self.stones[0], self.starts_left)
        far = self._onto_bank(self.stones[-2], self.stones[-1], self.starts_left != len(self.stones) % 2)
        return np.asarray(np.vstack([near[::-1], self.stones, far]) + FOOT_RADIUS * UP)

    def _onto_bank(self, inner: Floats, outer: Floats, outer_is_right: bool) -> Floats:
        """Return the footholds beyond the two stones at one end. Sides are as seen facing the bank."""
        skew = math.atan2(2 * TRACK, self.spacing) * (1 if outer_is_right else -1)
        outward = polar(1, bearing(outer - inner) + skew)
        return np.asarray([inner, outer, inner, outer, inner] + _ON_BANK[:, None] * outward)

    def first_stance(self) -> Floats:
        """Return the feet, (4, 3), from which the first step is taken."""
        return self.footholds()[[4, 3, 0, 1] if self.starts_left else [3, 4, 1, 0]]

    def steps(self, first: int, pause: int) -> list[Step]:
        """Return the step of this number, and the few after it. `pause` is as for `Step`."""
        places = self.footholds()[len(_ON_BANK) - _BEHIND :]
        return [
            Step(PAIRS[(index + self.starts_left) % 2], places[[index + _BEHIND, index]], pause)
            for index in range(first, min(first + _PREVIEW, len(self)))
        ]


def _starts_left(stones: Floats) -> bool:
    """Return whether the first stone is left of the second, as seen from the origin."""
    return bearing(stones[0]) > bearing(stones[1])


def rehearse(world: Any, stones: Sequence[str], spacing: float, rules: Sequence[Rule], pause: int) -> Rows:
    """Cross from exact state. A step that ends badly is tried again, with other timing and aim.

    Args:
        stones: The names of their bodies, in order.
        spacing: As for `StoneRoute`.
        pause: As for `Step`.
    """
    sense, random = partial(exact_body, world), np.random.default_rng(0)
    at_rest = np.array([world.position(stone) for stone in stones])
    route = StoneRoute(at_rest, spacing, _starts_left(at_rest))

    def now() -> StoneRoute:
        heights = [world.position(stone)[2] for stone in stones]
        return replace(route, stones=np.column_stack([at_rest[:, :2], heights]))

    def step(index: int, tries: int) -> Rows:
        first, *later = now().steps(index, pause)
        if tries:
            first = replace(
                first,
                places=first.places + random.normal(0, 0.006, (2, 3)),
                pause=pause + int(random.integers(-2, 3)),
                swing=first.swing + int(random.integers(-2, 2)),
                lift=first.lift + random.uniform(-0.015, 0.02),
            )
        yield from take_step(sense, [first, *later])

    def is_sound(index: int) -> bool:
        feet, places = sense().feet, now().footholds()[index + 1 : index + 6]
        astray = np.linalg.norm(feet[:, None] - places, axis=-1).min(axis=1).max()
        return bool(astray < 0.045 and world.tilt("trunk") < 0.25)

    def lost() -> bool:
        return any(rule.check(world) for rule in rules)

    yield from walk(sense, route.first_stance(), pause)
    moves = [Move(partial(step, index), partial(is_sound, index)) for index in range(len(route))]
    moves.append(Move(lambda tries: stop_at(sense, world.position("goal"), pause + tries % 4), lambda: True))
    yield from backtrack(world, moves, lost, patience=4, budget=1500)


def cross_by_sight(robot: Robot, count: int, spacing: float, pause: int) -> None:
    """Cross `count` fixed stones with the sensors alone, looking at every other step."""
    odometer = Odometer(robot)
    sense, goal = odometer.sense, None
    seen = sorted(_stones_in(odometer.look(_PICTURE, _SIGHT)[0]), key=lambda stone: math.hypot(*stone))
    if len(seen) < 2:
        return
    stones = np.resize(seen[:2], (count, 3))
    route = StoneRoute(stones, spacing, _starts_left(stones))
    _update(stones, 2, seen, polar(2 * spacing, bearing(seen[0] + seen[1])))
    odometer.play(walk(sense, route.first_stance(), pause))
    for index in range(len(route)):
        if index % 2 == 0:
            (cloud, colours), body = odometer.look(_PICTURE, _SIGHT), sense()
            whole = [
                stone for stone in _stones_in(cloud) if math.dist(stone[:2], body.centre[:2]) > _IN_FULL_VIEW
            ]
            _update(stones, index + 2, whole, polar(2 * spacing, body.heading))
            disc = terrain.green_disc(cloud, colours)
            if disc is not None and math.dist(disc[:2], body.centre[:2]) > 0.6:
                goal = disc
        odometer.play(take_step(sense, route.steps(index, pause)))
    if goal is not None:
        odometer.play(stop_at(sense, goal, pause))


def _stones_in(cloud: Floats) -> list[Floats]:
    """Return the middles of the pieces of ground that have a stone's size."""
    tops = terrain.tops(cloud, cell=0.02, least=20)
    small = [top for top in tops if 0.05 < np.ptp(top[:, :2], axis=0).max() < 0.2]
    return [
        np.append(np.quantile(top[:, :2], (0.02, 0.98), axis=0).mean(axis=0), np.median(top[:, 2]))
        for top in small
    ]


def _update(stones: Floats, first: int, seen: Sequence[Floats], stride: Floats) -> None:
    """From `first` on, expect each stone a stride beyond the last on its side, or where one is seen."""
    for index in range(first, len(stones)):
        expected = stones[index - 2] + stride
        stones[index] = next((stone for stone in seen if math.dist(stone, expected) < 0.12), expected)
