"""The model car's dimensions, in metres, radians and seconds, and pure-pursuit steering for it."""

import math
from typing import Any

import numpy as np

from roboproctor.sim.world import Floats

WHEELBASE = 0.42
AXLE_TO_MIDDLE = 0.21
"""How far the middle of the bodywork is ahead of the rear axle, whose middle is the car's origin."""
HALF_SIZE = (0.34, 0.17)
"""Half of the bodywork's length and width."""
HITCH_OFFSET = 0.18
"""How far the hitch is behind the rear axle."""
TRAILER_LENGTH = 0.7
"""From the hitch to the trailer's axle."""
MAX_STEERING = 0.6
TOP_SPEED = 4.0


def steer_at(world: Any, point: Floats, car: str = "car") -> float:
    """Return the steering angle whose arc takes the rear axle through a point, forwards or backwards.

    Args:
        point: (3,), in the world frame. The farther away it is, the gentler the steering.
        car: The car's body.
    """
    x, y, _ = world.position_in(car, point)
    return float(np.clip(math.atan(2 * WHEELBASE * y / (x * x + y * y)), -MAX_STEERING, MAX_STEERING))
