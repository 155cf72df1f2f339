"""Trot down an aisle to a goal, and stand still while anybody is in the way."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import clip_norm, polar, wrap_angle
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.colours import coloured
from roboproctor.suites.frontier.controllers.quadruped import terrain
from roboproctor.suites.frontier.controllers.quadruped.balance import level_axes, stand
from roboproctor.suites.frontier.controllers.quadruped.body import Sense, facing
from roboproctor.suites.frontier.controllers.quadruped.odometry import Odometer
from roboproctor.suites.frontier.controllers.quadruped.stepping import PAIRS, Step, stance, take_step

_STAND_OFF = 0.66
"""How far the robot's middle stops from the nearest part of a person, in metres."""
_SIDESTEP, _TURN = 0.025, 0.09
"""The most by which a step moves the robot across the aisle and turns it, in metres and radians."""
_PREVIEW, _SHORTEST = 4, 0.01
_PICTURE, _SIGHT, _FEWEST_POINTS = (200, 150), 2.6, 12


@dataclass(frozen=True)
class Outlook:
    """What is known of the aisle. Distances are in metres along it, from `origin`.

    Attributes:
        origin: A point on its middle line, (3,).
        heading: Its direction, in radians from +x towards +y.
        goal: How far the goal is, or infinity.
        blocked: How far the nearest part of a person in the aisle is, or infinity.
    """

    origin: Floats
    heading: float
    goal: float = np.inf
    blocked: float = np.inf


@dataclass(frozen=True)
class Pace:
    """How the robot trots.

    Attributes:
        stride: The most that a step takes it along, in metres.
        change: The most by which a stride differs from the last, in metres.
        pause: As for `Step`, as is `swing`.
    """

    stride: float
    change: float
    pause: int = 2
    swing: int = 7

    def next_stride(self, last: float, room: float) -> float:
        """Return the longest stride after which the robot can still stop within `room` metres."""
        strides = np.linspace(max(last - self.change, 0), min(last + self.change, self.stride), 21)
        to_stop = np.maximum(strides[:, None] - self.change * np.arange(16), 0).sum(axis=1)
        return float(strides[to_stop <= room].max(initial=strides[0]))


def deliver(sense: Sense, look: Callable[[], Outlook], pace: Pace) -> Rows:
    """Go to the goal, looking before each step."""
    yield from stand(sense, 15, rate=6)
    feet = sense().feet
    place, heading, stride, level = feet.mean(axis=0), facing(feet), 0.0, True
    for index in count():
        while True:
            seen = look()
            along = (place - seen.origin) @ polar(1, seen.heading)
            room = min(seen.goal, seen.blocked - _STAND_OFF) - along
            if not level or room > 4 * _SHORTEST:
                break
            yield from stand(sense, 8)
            if seen.goal - along <= 4 * _SHORTEST:
                yield from stand(sense, 30)
                return
        place[2] = sense().feet[:, 2].mean()  # Dead reckoning drifts in height.
        plan, steps = [(place, heading, stride)], []
        for ahead in range(_PREVIEW):
            at, towards, last = plan[-1]
            long = pace.next_stride(last, room - sum(earlier for *_, earlier in plan[1:]))
            aside = (seen.origin - at) @ level_axes(seen.heading) * (0, 1, 0)
            at = at + level_axes(seen.heading) @ ((long, 0, 0) + clip_norm(aside, _SIDESTEP))
            towards += np.clip(wrap_angle(seen.heading - towards), -_TURN, _TURN)
            legs = PAIRS[(index + ahead) % 2]
            pause = pace.pause + 4 * (level and not ahead)
            steps.append(Step(legs, stance(at, towards)[legs], pause, pace.swing, lift=0.035))
            plan.append((at, towards, long))
        yield from take_step(sense, steps)
        place, heading, stride = plan[1]
        level = stride < _SHORTEST


def deliver_by_sight(robot: Robot, pace: Pace, half_width: float) -> None:
    """Do the same from the sensors alone, between yellow lines that are `half_width` from the middle."""
    odometer = Odometer(robot)
    origin, heading, goal = np.zeros(3), None, None

    def look() -> Outlook:
        nonlocal origin, heading, goal
        cloud, colours = odometer.look(_PICTURE, _SIGHT)
        body = odometer.sense()
        height = cloud[:, 2] - body.feet[:, 2].mean()
        lines = cloud[(height < 0.02) & coloured(colours.astype(np.uint8), "yellow")]
        origin, heading = _middle_line(lines, body.centre * (1, 1, 0), heading, half_width)
        along, across, _ = ((cloud - origin) @ level_axes(heading)).T
        inside = np.abs(across) < half_width
        disc = terrain.green_disc(cloud[inside & (height < 0.02)], colours[inside & (height < 0.02)])
        if disc is not None and np.linalg.norm(disc - body.centre) > 1:
            goal = disc
        person = np.sort(along[inside & (height > 0.08)])
        return Outlook(
            origin,
            heading,
            np.inf if goal is None else float((goal - origin) @ polar(1, heading)),
            float(person[_FEWEST_POINTS // 2]) if len(person) > _FEWEST_POINTS else np.inf,
        )

    odometer.play(deliver(odometer.sense, look, pace))


def _middle_line(lines: Floats, near: Floats, guess: float | None, half_width: float) -> tuple[Floats, float]:
    """Return a point of the aisle's middle line, and its heading, from points (n, 3) on its two edges.

    Args:
        near: A place, (3,), that is well inside the aisle.
        guess: The heading that was last found, if any.
    """
    headings = np.linspace(-0.6, 0.6, 121) if guess is None else guess + np.linspace(-0.04, 0.04, 17)
    across = (lines - near)[:, :2] @ [-np.sin(headings), np.cos(headings)]
    offsets = across - half_width * np.sign(across)
    middles = np.median(offsets, axis=0)
    best = np.minimum(np.abs(offsets - middles), 0.1).mean(axis=0).argmin()
    left = polar(1, headings[best] + np.pi / 2)
    return near + middles[best] * left, float(headings[best])
