"""gym-aloha's own step, without the three pictures that it renders each time."""

from collections.abc import Callable

TASK = "aloha/transfer-cube"
EXTRA_PINS = "dm-control.txt"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from gym_aloha.constants import DT
    from gym_aloha.env import AlohaEnv

    env = AlohaEnv("transfer_cube")
    env._env.physics.render = lambda **_: np.zeros((1, 1, 3), np.uint8)  # It has no option for this.
    env.reset(seed=0)
    action = np.tile([0.05, -0.96, 1.16, 0.0, -0.3, 0.0, 0.1], 2)
    return lambda: env.step(action), DT
