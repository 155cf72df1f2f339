"""Forward and inverse kinematics of a robot's arms, as its maker's SDK would offer them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roboproctor.sim.rotations import Floats, rotvec_between

ITERATIONS = 100
CLOSE_METRES, CLOSE_RADIANS = 1e-3, 1e-2
"""A goal counts as reached within these."""

_METRES_PER_RADIAN = 0.2
_DAMPING = 1e-4
_LARGEST_STEP = 0.2


class Tip(NamedTuple):
    position: Floats  # (3,), metres
    quaternion: Floats  # (4,), w first
    jacobian: Floats  # (6, joints): linear rows, then angular


class Chain(ABC):
    """Joints that move one tip. It knows the robot's geometry, and nothing of the scene or the present."""

    columns: Sequence[str]
    """The action columns that hold its joints' targets, from the base outwards."""
    notes: str
    """For the brief: where the tip is, how its axes point, and the frame of its pose."""
    start: Floats
    """The joints at step 0."""
    low: Floats
    high: Floats

    @abstractmethod
    def forward(self, joints: Floats) -> Tip:
        """One thread makes all such calls, while another may step the world."""

    def inverse(self, position: Floats, quaternion: Floats | None, joints: Floats) -> tuple[Floats, bool]:
        """Joints in range and near `joints` that bring the tip closest to a goal, and if it got there."""
        weights = np.repeat([1.0, 0.0 if quaternion is None else _METRES_PER_RADIAN], 3)
        joints = np.clip(joints, self.low, self.high)
        best, least = joints, np.full(6, np.inf)
        for _ in range(ITERATIONS):
            tip = self.forward(joints)
            turn = np.zeros(3) if quaternion is None else rotvec_between(tip.quaternion, quaternion)
            miss = weights * np.concatenate([position - tip.position, turn])
            if miss @ miss < least @ least:
                best, least = joints, miss
            if np.abs(miss).max() < 1e-5:
                break
            jacobian = weights[:, None] * tip.jacobian
            step = _damped_step(jacobian, miss)
            # A joint that is pressed against its limit leaves the work to the others.
            stuck = ((joints <= self.low) & (step < 0)) | ((joints >= self.high) & (step > 0))
            if stuck.any():
                step = _damped_step(jacobian * ~stuck, miss)
            joints = np.clip(joints + step / max(1, np.abs(step).max() / _LARGEST_STEP), self.low, self.high)
        metres, radians = np.linalg.norm(least[:3]), np.linalg.norm(least[3:]) / _METRES_PER_RADIAN
        return best, bool(metres <= CLOSE_METRES and radians <= CLOSE_RADIANS)


def _damped_step(jacobian: Floats, miss: Floats) -> Floats:
    damping = _DAMPING + 0.05 * (miss @ miss)  # More when far off, or a goal out of reach makes it flail.
    return np.asarray(jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping * np.eye(6), miss))
