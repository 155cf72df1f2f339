"""The moves that the references for two arms share."""

import math

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.world import Floats

SIDES = ("right", "left")


def grip(arms: Mover, opening: float, *sides: str) -> None:
    arms.set({f"{side}_gripper": opening for side in sides}, 0.3, 0.4)


def from_above(arms: Mover, side: str, heading: float) -> Floats:
    return downward(nearest(heading, rotations.heading(arms.tip(side)[1]), math.pi))
