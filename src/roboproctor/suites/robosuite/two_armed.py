"""The moves that the references for two arms share."""

import math

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.world import Floats

SIDES = ("right", "left")


def grip(arms: Mover, opening: float, *sides: str) -> None:
    """Set the grippers on `sides` to an opening from 0 (shut) to 1 (open), and wait for them."""
    arms.set({f"{side}_gripper": opening for side in sides}, 0.3, 0.4)


def from_above(arms: Mover, side: str, heading: float) -> Floats:
    """Return the quaternion of a downward tip whose fingers open along `heading`, in radians from +x.

    Of the two that do, it is the one nearer to the arm's present heading.
    """
    return downward(nearest(heading, rotations.heading(arms.tip(side)[1]), math.pi))
