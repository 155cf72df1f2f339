"""Aim a motion by shooting: least squares on its parameters, with derivatives from rollouts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roboproctor.sim.world import Floats

_DAMPINGS = np.geomspace(1e-8, 1e2, 41)
"""Those that are tried for a step, as shares of the Jacobian's squared norm."""


@dataclass(frozen=True, kw_only=True)
class Shooting:
    """A trust-region Gauss-Newton method, for motions whose outcome is nearly smooth in their parameters.

    Each round costs one rollout a parameter, and then one for each of its steps.

    Attributes:
        probe: By how much a parameter is changed to find its effect.
        reach: The length of the longest step.
        rounds: How many times the Jacobian is measured, at most.
        steps: How many steps are tried with each. Broyden's update corrects it after every one.
    """

    probe: float
    reach: float
    rounds: int
    steps: int = 6

    def solve(self, residuals: Callable[[Floats], Floats], start: Floats, enough: float) -> Floats:
        """Return parameters whose residuals have a norm under `enough`, or else the best that were found.

        Args:
            residuals: Maps a batch of parameters, (plans, n), to how far each misses, (plans, m).
            start: (n,), the first guess.
        """
        best, miss = start, residuals(start[None])[0]
        for _ in range(self.rounds):
            if np.linalg.norm(miss) < enough:
                break
            jacobian = (residuals(best + self.probe * np.eye(len(best))) - miss).T / self.probe
            radius = self.reach
            for _ in range(self.steps):
                step = _bounded_step(jacobian, miss, radius)
                if np.linalg.norm(miss) < enough or not step.any():
                    break
                found = residuals((best + step)[None])[0]
                jacobian += np.outer(found - miss - jacobian @ step, step) / (step @ step)
                if found @ found < miss @ miss:
                    best, miss = best + step, found
                else:
                    radius = float(np.linalg.norm(step)) / 2
        return best


def _bounded_step(jacobian: Floats, miss: Floats, radius: float) -> Floats:
    """Return the least damped least-squares step, (n,), that is no longer than `radius`."""
    left, gains, right = np.linalg.svd(jacobian, full_matrices=False)
    dampings = _DAMPINGS[:, None] * (gains @ gains or 1)
    steps = -(gains / (gains**2 + dampings) * (miss @ left)) @ right
    return np.asarray(steps[np.argmax(np.append(np.linalg.norm(steps[:-1], axis=1) <= radius, True))])
