"""Gymnasium-Robotics' own step."""

from collections.abc import Callable

TASK = "gymnasium-robotics/fetch-pick-place"
EXTRA_PINS = [
    "cloudpickle==3.1.3",
    "farama-notifications==0.0.6",
    "gymnasium==1.4.0",
    "imageio==2.39.0",
    "packaging==26.4",
    "pettingzoo==1.28.0",
    "pillow==11.3.0",
]


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from gymnasium_robotics.envs.fetch.pick_and_place import MujocoFetchPickAndPlaceEnv

    env = MujocoFetchPickAndPlaceEnv()
    env.reset(seed=0)
    return lambda: env.step(np.zeros(4)), env.dt
