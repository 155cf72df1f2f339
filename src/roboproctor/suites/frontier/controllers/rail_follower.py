"""Slides a pawn that tips easily out of a maze, by feel, keeping the rails on its right.

A rail cannot be felt as a high force, since the pawn tips at little more than its drag, and speeding it up
takes as much. So what is watched is whether the pawn moves as a free one would under the same force.
"""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY, bearing, polar, wrap_angle
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.feeler import PERIOD, Feeler, play
from roboproctor.suites.frontier.robots.sprung_socket import STIFFNESS

_CIRCLE = 0.007
"""The radius of the circle on which the drag is measured, in metres."""
_FIRST_SPEED, _ACCELERATE = 0.025, 0.4
"""The speed at which a run starts, in m/s, and the share of the spare force that then speeds it up."""
_SPARE = 1.4
"""Of the force between sliding and tipping, no more than this many newtons are needed."""
_TRAIL = 0.004
"""Over how many metres the pawn's course is taken."""
_LEAN, _STEER, _SHARPEST = 0.36, 1.5, 0.7
"""How far right of the course the force is kept (rad), the gain that keeps it so, and the most it steers."""
_BANDWIDTH, _DAMPING_RATIO = 20.0, 0.8
"""Of the observer of the rails' resistance, in rad/s."""
_RESISTED, _STRAINED, _STRAIN = 0.95, 1.15, 0.8
"""As shares of the spare force: the resistance that is a block, and the force whose excess adds up to one."""
_ADAPT, _RUBBING = 0.01, 0.1
"""The share of the resistance that is put down to drag at each step, but for that many newtons of rubbing."""
_BACK, _SWEEP, _FORCE_GAIN = 0.002, 5.0, 16.0
"""At a block: how far it backs off (m), how fast the force turns (rad/s), and how fast that is held (1/s)."""
_SLACK, _FREED, _OVERSHOOT = 0.0005, 0.0012, 0.1
"""How far the head gives before the foot moves, how far it must move, and how far the force has overshot."""


@dataclass
class _Watch:
    """Watches for a block, by how far the pawn lags behind a model of a free one. Units are SI.

    Attributes:
        drag: The force that slides the pawn.
        spare: How much more tips it.
        speed: Of the model.
        lag: How far the pawn is behind the model.
        strain: The running sum of force that only a tipping pawn would give.
    """

    drag: float
    spare: float
    mass: float
    speed: float = 0.02
    lag: float = 0.0
    strain: float = 0.0

    def blocked(self, push: Floats, moved: Floats) -> bool:
        """Take in one step's force and movement, each (2,), and return whether a rail is in the way."""
        force = math.hypot(*push)
        self.speed = max(0, self.speed + (force - self.drag) / self.mass * PERIOD)
        self.lag += self.speed * PERIOD - float(moved @ push) / max(force, 1e-9)
        resistance = self.mass * _BANDWIDTH**2 * self.lag
        self.speed -= resistance / self.mass * PERIOD
        self.lag *= 1 - 2 * _DAMPING_RATIO * _BANDWIDTH * PERIOD
        self.drag += _ADAPT * min(max(resistance - _RUBBING, -0.3), 0.3)
        self.strain = max(0, self.strain + force - self.drag - _STRAINED * self.spare)
        return (resistance > _RESISTED * self.spare and force > self.drag) or self.strain > _STRAIN


@dataclass(frozen=True, kw_only=True)
class RailFollower:
    """What the explorer knows before it starts, which is all in the brief.

    Attributes:
        middle: Of the rectangle that holds the maze, (2,) in the world frame.
        half: The rectangle's half sizes, (2,).
        out: How far beyond it the pawn must end, in metres.
        friction: The usual friction under the pawn.
        tips_at: The force that tips the pawn, as a share of its weight.
        speed: Its own top speed, in m/s.
    """

    middle: Floats
    half: Floats
    out: float
    friction: float
    tips_at: float
    speed: float

    def leave_from_sensors(self, robot: Robot) -> None:
        """Bring the pawn out with the sensors alone."""
        play(robot, self.rows(Feeler.of_client(robot)))

    def rows(self, feeler: Feeler) -> Rows:
        """Go straight to a rail, follow the rails until the pawn is outside, and take it clear."""
        yield from feeler.tare(20)
        drag = yield from _measure_drag(feeler)
        heading, following = bearing(feeler.push), False
        while True:
            mass = drag / self.friction / GRAVITY
            watch = _Watch(drag, min((self.tips_at - self.friction) * mass * GRAVITY, _SPARE), mass)
            yield from self._run(feeler, watch, heading, following)
            if self._beyond(feeler).max() >= 0:
                break
            drag, following = watch.drag, True
            heading = yield from _sweep(feeler, drag + watch.spare)
        axis, goal = self._beyond(feeler).argmax(), feeler.place.copy()
        goal[axis] += math.copysign(self.out + 0.008, goal[axis] - self.middle[axis])
        yield from feeler.glide(goal, 0.3)
        for _ in range(5):
            yield from feeler.step((0, 0))

    def _beyond(self, feeler: Feeler) -> Floats:
        return np.asarray(np.abs(feeler.ball - self.middle) - self.half)

    def _run(self, feeler: Feeler, watch: _Watch, heading: float, following: bool) -> Rows:
        """Go until blocked or outside. If `following`, lean on a rail to the right, or veer to find one."""
        trail, speed = deque([feeler.ball - polar(_TRAIL, heading)[:2], feeler.ball]), _FIRST_SPEED
        while self._beyond(feeler).max() < 0 and not watch.blocked(feeler.push, feeler.ball - trail[-1]):
            trail.append(feeler.ball)
            while math.dist(trail[1], trail[-1]) > _TRAIL:
                trail.popleft()
            if following:
                course = bearing(trail[-1] - trail[0])
                lean = wrap_angle(course - bearing(feeler.push))
                heading = course + min(max(_STEER * (lean - _LEAN), -_SHARPEST), _SHARPEST)
            speed = min(self.speed, speed + _ACCELERATE * watch.spare / watch.mass * PERIOD)
            yield from feeler.step(polar(speed, heading)[:2])


def _measure_drag(feeler: Feeler) -> Generator[Floats, None, float]:
    """Slide the pawn round part of a small circle, and return the force that takes, in newtons."""
    middle, forces = feeler.place, []
    for step in range(1, 51):
        yield from feeler.step_to(middle + polar(_CIRCLE * min(step / 12, 1), 0.09 * max(step - 8, 0)))
        forces.append(math.hypot(*feeler.push))
    return 1.03 * float(np.mean(forces[22:]))  # It sticks now and then, which lowers the mean.


def _sweep(feeler: Feeler, force: float) -> Generator[Floats, None, float]:
    """Let a blocked pawn stand, and turn a steady force to the left until it slides. Return that heading."""
    heading, feet = bearing(feeler.push), deque[Floats](maxlen=7)
    yield from feeler.step(polar(-_BACK / PERIOD, heading)[:2])
    while True:
        ahead, left = polar(1, heading)[:2], polar(1, heading + math.pi / 2)[:2]
        feet.append(feeler.ball - _SLACK * ahead)
        moved = feet[-1] - feet[0]
        if len(feet) > 4 and moved @ ahead > _FREED:
            return bearing(moved / math.hypot(*moved) + ahead) - _OVERSHOOT
        yield from feeler.step(
            (_FORCE_GAIN * (force * ahead - feeler.push) + _SWEEP * force * left) / STIFFNESS
        )
        heading += _SWEEP * PERIOD
