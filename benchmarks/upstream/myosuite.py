"""MyoSuite's own step."""

from collections.abc import Callable

TASK = "myosuite/hand-reach"


def stepper() -> tuple[Callable[[], object], float]:
    import myosuite
    import numpy as np

    env = myosuite.make_env("myoHandReachRandom-v0").unwrapped
    env.reset(seed=0)
    slack = -np.ones(env.action_space.shape)
    return lambda: env.step(slack), env.dt
