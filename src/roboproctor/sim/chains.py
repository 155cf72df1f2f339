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
    """The pose of a chain's tip, and its Jacobian."""

    position: Floats  # (3,), metres
    quaternion: Floats  # (4,), w first
    jacobian: Floats  # (6, joints): linear rows, then angular


class Chain(ABC):
    """A kinematic chain: the joints that move one tip.

    It knows the robot's geometry, and nothing of the scene or of where the joints are now.
    """

    columns: Sequence[str]
    """The action columns that hold its joints' targets, from the base outwards."""
    notes: str
    """For the brief: where the tip is, how its axes point, and the frame of its pose."""
    start: Floats
    """The joints at step 0."""
    low: Floats
    """Each joint's lower limit, which may be infinite."""
    high: Floats
    """Each joint's upper limit, which may be infinite."""

    @abstractmethod
    def forward(self, joints: Floats) -> Tip:
        """Compute the tip's pose and Jacobian for joint positions, (joints,) in radians or metres.

        One thread makes all such calls, while another may step the world.
        """

    def inverse(self, position: Floats, quaternion: Floats | None, joints: Floats) -> tuple[Floats, bool]:
        """Solve inverse kinematics by damped least squares, within the joints' limits.

        Args:
            position: The tip's goal, (3,) in metres.
            quaternion: Its orientation, (4,) with w first, or None to leave that free.
            joints: Where the search starts, (joints,).

        Returns:
            The joint positions that came closest, and whether they reach the goal.
        """
        weights = np.repeat([1.0, 0.0 if quaternion is None else _METRES_PER_RADIAN], 3)
        joints = np.clip(joints, self.low, self.high)
        best, smallest = joints, np.full(6, np.inf)
        for _ in range(ITERATIONS):
            tip = self.forward(joints)
            turn = np.zeros(3) if quaternion is None else rotvec_between(tip.quaternion, quaternion)
            error = weights * np.concatenate([position - tip.position, turn])
            if error @ error < smallest @ smallest:
                best, smallest = joints, error
            if np.abs(error).max() < 1e-5:
                break
            jacobian = weights[:, None] * tip.jacobian
            step = _damped_step(jacobian, error)
            # A joint that is pressed against its limit leaves the work to the others.
            stuck = ((joints <= self.low) & (step < 0)) | ((joints >= self.high) & (step > 0))
            if stuck.any():
                step = _damped_step(jacobian * ~stuck, error)
            joints = np.clip(joints + step / max(1, np.abs(step).max() / _LARGEST_STEP), self.low, self.high)
        metres, radians = (
            np.linalg.norm(smallest[:3]),
            np.linalg.norm(smallest[3:]) / _METRES_PER_RADIAN,
        )
        return best, bool(metres <= CLOSE_METRES and radians <= CLOSE_RADIANS)


def _damped_step(jacobian: Floats, error: Floats) -> Floats:
    damping = _DAMPING + 0.05 * (error @ error)  # More when far off, or a goal out of reach makes it flail.
    return np.asarray(jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping * np.eye(6), error))
