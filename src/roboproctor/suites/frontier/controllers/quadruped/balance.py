"""Turn wanted accelerations of the body, and paths of the free feet, into a row of servo targets."""

from collections.abc import Callable

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.control.trot import leg_angles
from roboproctor.sim.geometry import GRAVITY
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped.body import (
    FOOT_RADIUS,
    FOOT_SHARE,
    UP,
    Body,
    Sense,
    facing,
    skew,
)

LEAD = 0.018
"""Seconds from a reading to the middle of the time for which the next row is in force."""
HEIGHT = 0.26
"""Of the centre of mass above the centres of the feet, as it stands and steps."""
ALL_FEET = np.ones(4, bool)
FootPaths = Callable[[float], Floats]
"""Gives where the feet should be, (4, 3) in the world frame, so many seconds from now."""

_STIFFNESS, _DAMPING = 100.0, 2.5
_INERTIA = np.array([0.14, 0.40, 0.44])
_JOINT_INERTIA = np.array([0.03, 0.023, 0.013])
_FRICTION = 0.6
_CONE = np.array([(_FRICTION, 0, 1), (-_FRICTION, 0, 1), (0, _FRICTION, 1), (0, -_FRICTION, 1)])
_WEIGHTS = np.array([1, 1, 1.5, 0.25, 0.3, 0.15])
"""What an error in each linear and angular acceleration costs, where the feet cannot give them all."""
_EFFORT = 0.01
_INSTANTS = LEAD + np.array([-0.01, 0, 0.01])


def row_for(
    body: Body,
    linear: Floats,
    angular: Floats,
    planted: NDArray[np.bool_] = ALL_FEET,
    paths: FootPaths | None = None,
) -> Floats:
    """Return the row that comes nearest to the accelerations, without a foot slipping or pulling.

    Each servo is aimed along the motion that is expected, so that what it adds is the torque asked of it.

    Args:
        linear: Of the centre of mass, (3,) in m/s² in the world frame.
        angular: Of the trunk, (3,) in rad/s² in the world frame.
        planted: Which feet bear on the ground, (4,).
        paths: Where the others go.
    """
    axes, feet = body.axes, body.feet
    places = [np.where(planted[:, None], feet, paths(at)) if paths else feet for at in _INSTANTS]
    arms = places[1] - body.centre - LEAD * body.velocity
    swung = FOOT_SHARE * body.mass * np.cross(arms, _rates(places)[1]).sum(axis=0)
    turning = axes / _INERTIA @ axes.T
    forces = np.zeros((4, 3))
    if planted.any():
        wanted = np.append(linear + GRAVITY * UP, angular + turning @ swung)
        forces[planted] = _share_out(body, arms[planted] - FOOT_RADIUS * UP, turning, wanted)
    linear = forces.sum(axis=0) / body.mass - GRAVITY * UP
    angular = turning @ (np.cross(arms - FOOT_RADIUS * UP, forces).sum(axis=0) - swung)
    angles = [_angles_after(body, linear, angular, *pair) for pair in zip(_INSTANTS, places, strict=True)]
    speed, acceleration = _rates(angles)
    moments = FOOT_RADIUS * forces @ skew(UP)  # The ground pushes on the sole, and not on the foot's centre.
    torque = (
        _JOINT_INERTIA * acceleration * ~planted[:, None]
        - np.matvec(body.legs.jacobians, forces @ axes)
        - np.matvec(body.legs.joint_axes, moments @ axes)
    )
    return np.ravel(angles[1] + (_DAMPING * speed + torque) / _STIFFNESS)


def _rates(values: list[Floats]) -> tuple[Floats, Floats]:
    """Return the first and second derivatives of values at the three `_INSTANTS`."""
    (before, now, after), step = values, _INSTANTS[1] - _INSTANTS[0]
    return (after - before) / (2 * step), (after - 2 * now + before) / step**2


def _share_out(body: Body, arms: Floats, turning: Floats, wanted: Floats) -> Floats:
    """Return the forces on soles at `arms` from the centre of mass, each within its friction cone."""
    edges = _CONE @ level_axes(body.heading).T
    effects = np.hstack([np.vstack([edges.T, body.mass * turning @ skew(arm) @ edges.T]) for arm in arms])
    weighted, count = _WEIGHTS[:, None] * effects, effects.shape[1]
    amounts = np.zeros(count)
    mujoco.mju_boxQP(
        amounts,
        np.zeros((count, count + 7)),
        None,
        weighted.T @ weighted + _EFFORT * np.eye(count),
        -weighted.T @ (_WEIGHTS * wanted),
        np.zeros(count),
        None,
    )
    return np.asarray(body.mass * amounts.reshape(-1, 4) @ edges)


def _angles_after(body: Body, linear: Floats, angular: Floats, seconds: float, feet: Floats) -> Floats:
    """Return the joint angles, (4, 3), that will put the feet at `feet` once the body has moved on."""
    centre = body.centre + seconds * (body.velocity + linear * seconds / 2)
    turn = rotations.from_rotvec(seconds * (body.spin + angular * seconds / 2))
    local = (feet - centre) @ rotations.as_matrix(rotations.compose(turn, body.orientation))
    local += body.balance_point
    local += FOOT_SHARE / (1 - 4 * FOOT_SHARE) * (local - body.legs.feet).sum(axis=0)
    return leg_angles(local).reshape(4, 3)


def level_axes(heading: float) -> Floats:
    """Return the axes, as the columns of a matrix, of a level trunk that has this heading."""
    return rotations.as_matrix(rotations.from_rotvec(heading * UP))


def turn_to_level(body: Body, heading: float) -> Floats:
    """Return the rotation vector, in the world frame, that would make the trunk level at this heading."""
    return rotations.rotvec_between(body.orientation, rotations.from_rotvec(heading * UP))


def righting(body: Body, heading: float) -> Floats:
    """Return the angular acceleration that brings the trunk level at this heading."""
    return np.asarray(350 * turn_to_level(body, heading) - 30 * body.spin)


def stand(sense: Sense, rows: int, offset: ArrayLike = (0, 0, HEIGHT), rate: float = 10.0) -> Rows:
    """Come to rest on four feet, wherever they are.

    Args:
        rows: For how long.
        offset: Of the centre of mass from the middle of the feet: ahead, to the left and up, in metres.
        rate: How briskly, per second.
    """
    for _ in range(rows):
        body = sense()
        feet = body.feet
        heading = facing(feet)
        error = feet.mean(axis=0) + level_axes(heading) @ np.asarray(offset) - body.centre
        yield row_for(body, rate**2 * error - 1.8 * rate * body.velocity, righting(body, heading))
