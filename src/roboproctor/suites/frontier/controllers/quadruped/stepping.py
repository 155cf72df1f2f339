"""A trot onto chosen footholds, with a moment on all four feet between steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY, smoothstep, wrap_angle
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped.balance import (
    HEIGHT,
    LEAD,
    level_axes,
    righting,
    row_for,
    stand,
)
from roboproctor.suites.frontier.controllers.quadruped.body import CORNERS, PERIOD, Sense, facing

PAIRS = CORNERS.prod(axis=1) < 0, CORNERS.prod(axis=1) > 0
"""The legs that swing together: the front right with the rear left, and the other two."""
TRACK = 0.125
"""How far to each side the feet stand, in metres."""
_PENDULUM = math.sqrt(GRAVITY / (HEIGHT + 0.04))
"""The rate at which the body topples from a support, per second."""
_STRIDE, _TURN = 0.22, 0.35
"""The most by which `walk` moves and turns in two steps, in metres and radians."""


@dataclass(frozen=True)
class Step:
    """One pair of feet moves.

    Attributes:
        legs: One of `PAIRS`.
        places: Where the centres of the front foot and of the rear one land, (2, 3) in the world frame.
        pause: For how many rows the robot first shifts its weight, on all four feet.
        swing: For how many rows the pair is in the air.
        lift: How far the feet rise above the higher end of their paths, in metres.
    """

    legs: NDArray[np.bool_]
    places: Floats
    pause: int = 4
    swing: int = 10
    lift: float = 0.045


def stance(place: ArrayLike, heading: float, length: float = 0.36) -> Floats:
    """Return four feet, (4, 3), round a place, with the front ones `length` metres ahead of the others."""
    return np.asarray(place + CORNERS * (length / 2, TRACK) @ level_axes(heading)[:, :2].T)


def take_step(sense: Sense, steps: Sequence[Step]) -> Rows:
    """Take the first of the steps, and end with the momentum that the next ones need."""
    step, start = steps[0], sense().feet
    end = start.copy()
    end[step.legs] = step.places
    pressure, capture = _balance_plan(start, steps)
    heading, turn = facing(start), wrap_angle(facing(end) - facing(start))
    rows, rise = step.pause + step.swing, (end - start)[:, 2].mean()
    for row in range(rows):
        body, share, swinging = sense(), (row + 1) / rows, row >= step.pause
        if row <= step.pause:
            lifted = body.feet
        error = body.centre + body.velocity / _PENDULUM - capture[row]
        linear = _PENDULUM**2 * (body.centre - pressure[row] - (2.0 if swinging else 3.5) * error)
        height = start[:, 2].mean() + share * rise + HEIGHT
        linear[2] = 150 * (height - body.centre[2]) + 20 * (rise / (rows * PERIOD) - body.velocity[2])
        paths = partial(_swing, step, lifted, end, (row - step.pause) * PERIOD - LEAD / 2)
        yield row_for(body, linear, righting(body, heading + share * turn), ~(step.legs & swinging), paths)


def _balance_plan(feet: Floats, steps: Sequence[Step]) -> tuple[Floats, Floats]:
    """Return the centre of pressure and the capture point at each row of the steps, (rows, 3) each.

    While a pair swings, the pressure is midway between the other two feet. The capture point follows from
    that, backwards from rest after the last step.
    """
    feet, parts = feet.copy(), list[ArrayLike]()
    for step in steps:
        support = feet[~step.legs].mean(axis=0)
        parts += [np.linspace(feet[step.legs].mean(axis=0), support, step.pause), [support] * step.swing]
        feet[step.legs] = step.places
    pressure = np.vstack(parts)
    capture, ahead, decay = np.empty_like(pressure), feet.mean(axis=0), math.exp(-_PENDULUM * PERIOD)
    for row in reversed(range(len(pressure))):
        capture[row] = ahead = pressure[row] + decay * (ahead - pressure[row])
    return pressure, capture


def _swing(step: Step, start: Floats, end: Floats, elapsed: float, ahead: float) -> Floats:
    """Return the feet on their way up, across and down, `elapsed + ahead` seconds after they were lifted."""
    phase = (elapsed + ahead) / (step.swing * PERIOD)
    feet = start + smoothstep((phase - 0.05) / 0.8) * (end - start)
    top = np.maximum(start, end)[:, 2] + step.lift
    feet[:, 2] = start[:, 2] + smoothstep(phase / 0.4) * (top - start[:, 2])
    feet[:, 2] += smoothstep((phase - 0.55) / 0.45) * (end[:, 2] - top)
    return feet


def walk(sense: Sense, goal: Floats, pause: int = 4) -> Rows:
    """Step straight over even ground until the feet are at `goal`, (4, 3).

    Args:
        pause: As for `Step`.
    """
    start = sense().feet
    shift, turn = (goal - start).mean(axis=0), wrap_angle(facing(goal) - facing(start))
    count = max(math.ceil(2 * max(math.hypot(*shift) / _STRIDE, abs(turn) / _TURN)), 1)
    spread, steps = goal - goal.mean(axis=0), []
    for index in range(count + 1):
        left, legs = 1 - min((index + 1) / count, 1), PAIRS[index % 2]
        feet = goal.mean(axis=0) - left * shift + spread @ level_axes(-left * turn).T
        steps.append(Step(legs, feet[legs], pause if index else max(pause, 6)))
    for index in range(len(steps)):
        yield from take_step(sense, steps[index : index + 4])


def stop_at(sense: Sense, place: Floats, pause: int = 4) -> Rows:
    """Walk over even ground to the x and y of `place` without turning, and stand there."""
    body = sense()
    yield from walk(sense, stance(np.append(place[:2], body.feet[:, 2].mean()), body.heading), pause)
    yield from stand(sense, 30)
