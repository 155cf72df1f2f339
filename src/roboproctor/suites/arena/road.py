"""The car's measures, in metres and radians, and how to steer it at a point."""

import math
from typing import Any

import numpy as np

from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rig

CAR = Rig("Model car", "vehicle", "car.Road")
WHEELBASE, MIDDLE, BODY = 0.42, 0.21, (0.34, 0.17)
"""`MIDDLE` is ahead of the rear axle, and `BODY` is half the length and the width."""
HITCH, TRAILER = 0.18, 0.7
LOCK, TOP_SPEED = 0.6, 4.0


def steer_at(world: Any, point: Floats, car: str = "car") -> float:
    """The steering whose arc takes the rear axle through a point of the world, forwards or backwards."""
    x, y, _ = world.seen_from(car, point)
    return float(np.clip(math.atan(2 * WHEELBASE * y / (x * x + y * y)), -LOCK, LOCK))
