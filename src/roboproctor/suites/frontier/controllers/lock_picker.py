"""Opens a puzzle box by feel: it finds the knob that is free, and leads it along its path to its notch."""

import math
import statistics
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from roboproctor.client.robot import Robot, points
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.feeler import PERIOD, Feeler, play
from roboproctor.suites.frontier.robots.sprung_socket import BALL, BORE, FUNNEL, STIFFNESS

Attempt = Generator[Floats, None, bool]
"""Yields rows, and returns whether they did what they were meant to."""

_CLEAR, _SEATED = BORE + FUNNEL + BALL + 0.004, 0.002
"""How far above a knob's middle the tip passes over it, and works it."""
_GLIDE, _RISE, _DESCENT = 6.0, 8.0, 0.16
"""At full pace: the accelerations between knobs and up from one (m/s²), and the speed down (m/s)."""
_TRY_RADIUS, _TRY_STEPS, _GAVE = 0.007, 20, 0.0026
"""A knob is tried by one circle of the tip, and is free if it moves that far."""
_JAMMED, _UNDER_WAY = 7.5, 0.008
"""A knob that resists that many newtons before it has gone that far is locked after all."""
_DIP, _DIP_LENGTH, _NEAR = 0.18, 0.004, 0.003
"""The pin has sunk where the force's mean over that length was this share of its spring below the drag."""
_WARY, _STALL, _CREEP = 0.25, 0.85, 0.014
"""Near such a dip, the shares above the drag at which it creeps (m/s), and that no false notch reaches."""
_YIELD = 18.0
"""The tip's speed for each metre by which the mount is stretched sideways, in 1/s."""
_TRAIL_STEP, _TRAIL_ERROR, _CURVATURE = 0.0006, 0.0005, 25.0
"""How far apart and how wrong a trail's points are, in metres, and a usual curvature in 1/m."""
_LID_RADIUS = 0.29
"""Knobs are looked for this near to the lid's middle."""


@dataclass(frozen=True, kw_only=True)
class LockPicker:
    """What the explorer knows of a box before it starts, which is all in the brief.

    Attributes:
        count: How many knobs there are.
        lid: The height of the lid, in metres.
        height: That of the knobs' middles.
        spring: The usual force of a pin's spring, in newtons.
        pace: How fast it goes between knobs and tries them, as a share of its best.
        speed: Along a path, in m/s. The faster, the more of a notch's dip in force is lost in any noise.
    """

    count: int
    lid: float
    height: float
    spring: float
    pace: float
    speed: float

    def open_from_sensors(self, robot: Robot) -> None:
        """Open the box with the sensors alone."""
        play(robot, self.rows(Feeler.of_client(robot), self.find_knobs(robot)))

    def find_knobs(self, robot: Robot) -> list[Floats]:
        """Return where the knobs are, each (2,) in the world frame, from one depth picture."""
        seen = robot.observe(cameras=["top"], depth=True, size=320)
        lens = np.asarray(seen["calibration"]["top"]["world_from_camera"])[:3, 3]
        rays = points(seen, "top").reshape(-1, 3) - lens
        lid = np.median(rays[np.abs(lens[2] + rays[:, 2] - self.lid) < 0.015], axis=0)
        rays = rays[np.linalg.norm(rays[:, :2] - lid[:2], axis=1) < _LID_RADIUS]
        rays *= (self.lid - lens[2]) / lid[2]  # The lid's known height corrects the depth's scale.
        rays = rays[np.abs(lens[2] + rays[:, 2] - self.height - BALL / 2) < 1.5 * BALL]
        # What is seen of a ball lies on average two thirds of its radius before its middle.
        middles = (lens + rays * (1 + 2 / 3 * BALL / np.linalg.norm(rays, axis=1, keepdims=True)))[:, :2]
        knobs: list[Floats] = []
        while len(knobs) < self.count and len(middles):
            near = np.linalg.norm(middles[:, None] - middles, axis=-1) < 2.2 * BALL
            cluster = near[near.sum(axis=1).argmax()]
            knobs.append(middles[cluster].mean(axis=0))
            middles = middles[~cluster]
        return knobs

    def rows(self, feeler: Feeler, knobs: Sequence[Floats]) -> Rows:
        """Try the knobs, nearest first, and set each one that gives. `knobs` are as from `find_knobs`."""
        left, untried = list(knobs), list[int]()
        yield from feeler.tare()
        while left:
            untried = untried or list(range(len(left)))
            nearest = min(untried, key=lambda index: math.dist(left[index], feeler.place[:2]))
            untried.remove(nearest)
            yield from feeler.glide((*left[nearest], self.height + _CLEAR), _GLIDE * self.pace**2)
            yield from self._seat(feeler)
            left[nearest] = start = feeler.ball
            if (yield from self._gives(feeler)) and (yield from self._lead(feeler, start)):
                del left[nearest], untried[:]
            yield from feeler.step(-0.6 * feeler.push / STIFFNESS / PERIOD)  # Take most of the load off.
            yield from feeler.glide((*feeler.place[:2], self.height + _CLEAR), _RISE * self.pace**2)

    def _seat(self, feeler: Feeler) -> Rows:
        """Come down over a knob, and go where the funnel pushes."""
        while (drop := feeler.place[2] - self.height - _SEATED) > 1e-6:
            yield from feeler.step(
                -_YIELD * feeler.push / STIFFNESS, -min(_DESCENT * self.pace, drop / PERIOD)
            )
        for _ in range(2):
            yield from feeler.step(-_YIELD * feeler.push / STIFFNESS)

    def _gives(self, feeler: Feeler) -> Attempt:
        """Push a knob every way in turn, until it moves."""
        middle, start, steps = feeler.place, feeler.ball, round(_TRY_STEPS / self.pace)
        for step in range(1, steps + 4):
            radius = _TRY_RADIUS * min(step / 3, 1)
            yield from feeler.step_to(middle + polar(radius, math.tau * step / steps))
            if math.dist(feeler.ball, start) > _GAVE:
                return True
        yield from feeler.step_to((middle + feeler.place) / 2)
        return False

    def _lead(self, feeler: Feeler, start: Floats) -> Attempt:
        """Push a knob that has just left `start` over any ridges and false notches, into its notch."""
        forces, trail, heading = list[float](), [start], bearing(feeler.ball - start)
        under_way, dip = False, None
        window = round(_DIP_LENGTH / self.speed / PERIOD)
        while True:
            if math.dist(feeler.ball, trail[-1]) > _TRAIL_STEP:
                trail.append(feeler.ball)
                heading = _tangent(np.array(trail), heading)
            along, across = polar(1, heading)[:2], polar(1, heading + math.pi / 2)[:2]
            forces.append(float(feeler.push @ along))
            drag = statistics.median(forces)
            under_way = under_way or math.dist(start, feeler.ball) > _UNDER_WAY
            if not under_way and math.hypot(*feeler.push) > _JAMMED:
                return False
            if under_way and statistics.fmean(forces[-window:]) < drag - _DIP * self.spring:
                dip = feeler.ball
            sunk = dip is not None and math.dist(dip, feeler.ball) < _NEAR
            if sunk and statistics.fmean(forces[-2:]) > drag + _STALL * self.spring:
                return True
            speed = _CREEP if sunk and forces[-1] > drag + _WARY * self.spring else self.speed
            yield from feeler.step(speed * along - _YIELD * (feeler.push @ across) / STIFFNESS * across)


def _tangent(trail: Floats, heading: float) -> float:
    """Return the heading at the end of a trail, (n, 2), of the circle that fits it. `heading` is a guess."""
    ahead, left = ((trail - trail[-1]) @ polar(1, heading + turn)[:2] for turn in (0, math.pi / 2))
    terms = np.column_stack([np.ones_like(ahead), ahead, (ahead**2 + left**2) / 2]) / _TRAIL_ERROR
    prior = np.diag([0, 1, 1 / _CURVATURE**2])
    _, slope, _ = np.linalg.solve(terms.T @ terms + prior, terms.T @ left / _TRAIL_ERROR)
    return heading + math.atan(slope)
