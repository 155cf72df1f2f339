"""Gymnasium-Robotics' own step."""

from collections.abc import Callable

TASK = "gymnasium-robotics/fetch-pick-place"
EXTRA_PINS = "gymnasium.txt"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from gymnasium_robotics.envs.fetch.pick_and_place import MujocoFetchPickAndPlaceEnv

    env = MujocoFetchPickAndPlaceEnv()
    env.reset(seed=0)
    return lambda: env.step(np.zeros(4)), env.dt
