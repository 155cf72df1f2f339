"""A standing jump from four feet onto four chosen footholds."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY, clip_norm, smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped.balance import (
    ALL_FEET,
    LEAD,
    level_axes,
    row_for,
    stand,
    turn_to_level,
)
from roboproctor.suites.frontier.controllers.quadruped.body import PERIOD, UP, Body, Sense, facing

_THRUST = np.array([1, 1, 1, 1, 1, 0.9, 0.75, 0.55, 0.3])
"""How the push is shared among its rows. It fades, as a motor's torque does with speed."""


@dataclass(frozen=True)
class JumpStyle:
    """The free numbers of a jump, in metres, seconds and radians.

    Attributes:
        crouch: The height of the centre of mass above the feet, as the push starts.
        lean: How far ahead of their middle it is then.
        flight: The time in the air of a level jump of 70 cm.
        nose_up: For each metre jumped, the pitch that is aimed at. Swinging the legs forward takes it back.
        reach: For each metre jumped, how far the feet land ahead of the centre of mass.
        overshoot: For each metre jumped, how much further the push aims, since it ends a little weak.
        touchdown: The height of the centre of mass above the feet, as they land.
        tuck: How far the feet are drawn up in flight.
    """

    crouch: float = 0.125
    lean: float = 0.0
    flight: float = 0.34
    nose_up: float = 0.28
    reach: float = 0.14
    overshoot: float = 0.0
    touchdown: float = 0.26
    tuck: float = 0.1


def jump(sense: Sense, landing: Floats, style: JumpStyle) -> Rows:
    """Crouch, jump so that the feet land at `landing`, (4, 3) in the world frame, and come to rest."""
    yield from stand(sense, 22, (style.lean, 0, style.crouch), rate=12)
    leap = (landing - sense().feet).mean(axis=0)
    yield from _push(sense, landing, leap, style)
    yield from _fly(sense, landing, style)
    yield from stand(sense, 25, rate=8.5)


def _push(sense: Sense, landing: Floats, leap: Floats, style: JumpStyle) -> Rows:
    """Push off. Each row aims anew, by how far the body would miss if the feet left the ground now."""
    length, heading = math.hypot(*leap[:2]), facing(landing)
    goal = landing.mean(axis=0) + (style.overshoot - style.reach) * leap * (1, 1, 0) + style.touchdown * UP
    flight = style.flight + 0.2 * (length - 0.7) - 0.5 * leap[2]
    nose_up = -style.nose_up * length * level_axes(heading)[:, 1]
    pushed = GRAVITY * UP
    for row, thrust in enumerate(_THRUST):
        body, rest = sense(), _THRUST[row:]
        left = flight + len(rest) * PERIOD
        miss = goal - (body.centre + body.velocity * left - GRAVITY * UP * left**2 / 2)
        leverage = PERIOD * rest @ (left - LEAD - PERIOD * np.arange(len(rest)))
        miss -= pushed * (LEAD - PERIOD / 2) * left  # The last row is still in force.
        pushed = clip_norm(miss * thrust / leverage, 36 * thrust)
        spin = (turn_to_level(body, heading) + nose_up * min(row / 5, 1)) / flight
        yield row_for(body, pushed - GRAVITY * UP, 30 * (spin - body.spin))


def _fly(sense: Sense, landing: Floats, style: JumpStyle) -> Rows:
    """Tuck the legs, and reach for the footholds from where the body will come down."""
    body, elapsed = sense(), 0.0
    trailing, height = body.feet - body.centre, landing[:, 2].mean() + style.touchdown
    while (left := _time_to_fall(body, height)) > LEAD and (elapsed < 0.15 or body.forces.max() < 30):
        reaching = landing - _coast(body, left)
        middle = reaching.mean(axis=0) * (1, 1, 0)
        reaching += clip_norm(middle, 0.2) - middle
        paths = partial(_tucked, body, trailing, reaching, style.tuck, elapsed, elapsed + left)
        yield row_for(body, np.zeros(3), np.zeros(3), ~ALL_FEET, paths)
        body, elapsed = sense(), elapsed + PERIOD


def _coast(body: Body, seconds: float) -> Floats:
    return np.asarray(body.centre + seconds * (body.velocity - GRAVITY * UP * seconds / 2))


def _time_to_fall(body: Body, height: float) -> float:
    """Return in how many seconds the centre of mass comes down to a height, or else stops rising."""
    rising = body.velocity[2]
    return float(rising + math.sqrt(max(rising**2 + 2 * GRAVITY * (body.centre[2] - height), 0))) / GRAVITY


def _tucked(
    body: Body, start: Floats, end: Floats, tuck: float, elapsed: float, flight: float, ahead: float
) -> Floats:
    """Return the feet, as they go from `start` to `end` relative to the centre of mass."""
    phase = (elapsed + ahead) / flight
    drawn_up = smoothstep(phase / 0.4) - smoothstep((phase - 0.55) / 0.4)
    return np.asarray(
        _coast(body, ahead) + start + smoothstep(phase / 0.8) * (end - start) + tuck * drawn_up * UP
    )
