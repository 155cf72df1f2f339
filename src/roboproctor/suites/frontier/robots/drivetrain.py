"""What lies between an action row and a joint's servo: a limit of speed, backlash, and delay."""

from dataclasses import dataclass

import numpy as np

from roboproctor.sim.world import Floats


@dataclass(frozen=True)
class Drivetrain:
    """Turns commanded targets into those that the servos get. Arrays are (columns,), in the columns' units.

    Attributes:
        stride: The most by which a motor's target changes in one control step.
        backlash: The travel that is lost when a motor's target reverses.
        delay: After how many of MuJoCo's time steps a row takes effect: from 1 to one control step's.
    """

    stride: Floats
    backlash: Floats
    delay: int

    def advance(self, motor: Floats, joint: Floats, row: Floats) -> tuple[Floats, Floats]:
        """Return the motors' and the joints' targets after one more row. Each may be (..., columns)."""
        motor = np.minimum(np.maximum(row, motor - self.stride), motor + self.stride)
        return motor, np.minimum(np.maximum(joint, motor - self.backlash / 2), motor + self.backlash / 2)
