"""Cartesian moves for a UR5e whose gripper has a limit of speed."""

import math

from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.rows import Rows

_SECONDS_TO_SHUT, _SECONDS_TO_SETTLE = 0.8, 0.08


class RealArmController(ArmController):
    """An `ArmController` that waits for the fingers to arrive."""

    def grip(self, opening: float) -> Rows:
        """Bring the gripper to an opening from 0 (shut) to 1, as fast as it goes."""
        seconds = abs(opening - self.world.hold()[self._gripper]) * _SECONDS_TO_SHUT + _SECONDS_TO_SETTLE
        for _ in range(math.ceil(seconds * self.world.control_hz)):
            yield self.gripper_row(opening)
