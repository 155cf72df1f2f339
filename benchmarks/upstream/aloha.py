"""gym-aloha's own step, without the three pictures that it renders each time."""

from collections.abc import Callable

TASK = "aloha/transfer-cube"
EXTRA_PINS = [
    "attrs==26.1.0",
    "cloudpickle==3.1.3",
    "dm-control==1.0.41",
    "dm-env==1.6",
    "dm-tree==0.1.10",
    "farama-notifications==0.0.6",
    "gymnasium==1.4.0",
    "lxml==6.2.1",
    "pyparsing==3.3.4",
    "scipy==1.17.1",
    "tqdm==4.70.2",
    "wrapt==2.5.2",
]


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from gym_aloha.constants import DT
    from gym_aloha.env import AlohaEnv

    env = AlohaEnv("transfer_cube")
    env._env.physics.render = lambda **_: np.zeros((1, 1, 3), np.uint8)  # It has no option for this.
    env.reset(seed=0)
    action = np.tile([0.05, -0.96, 1.16, 0.0, -0.3, 0.0, 0.1], 2)
    return lambda: env.step(action), DT
