"""A position controller for the quadrotor, for references that read the world at every step."""

import math
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import GRAVITY, Vector, clip_norm
from roboproctor.sim.world import Floats


def fly_towards(
    world: Any,
    place: Vector,
    place_velocity: Vector = (0, 0, 0),
    acceleration: Vector = (0, 0, 0),
    speed: float = 1.3,
) -> Floats:
    """Return the next row of a flight towards `place`, with the motors on and the nose along +x.

    Args:
        place: (3,), in metres in the world frame.
        place_velocity: How that point moves, (3,) in m/s.
        acceleration: A feed-forward term, (3,) in m/s². Only its horizontal part has any effect.
        speed: The fastest that it closes on the point, in m/s.
    """
    velocity = place_velocity + clip_norm(1.5 * (place - world.position("drone")), speed)
    wanted = 3.5 * (velocity - world.velocity("drone")) + 0.35 * world.velocity("drone") + acceleration
    ahead, left, _ = (
        wanted @ rotations.as_matrix(rotations.from_rotvec((0, 0, world.heading("drone")))) / GRAVITY
    )
    return np.array([-left, ahead, -2 * world.heading("drone"), velocity[2], 1])


def fly_to(world: Any, place: Vector, near: float = 0.12) -> Rows:
    """Fly until the drone's centre is within `near` metres of `place`. It does not stop there."""
    while math.dist(world.position("drone"), np.asarray(place)) > near:
        yield fly_towards(world, place)
