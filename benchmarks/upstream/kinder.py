"""KinDER's own step, which renders nothing."""

from collections.abc import Callable

TASK = "kinder/pick-place"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from kinder.envs.dynamic3d.envs import ObjectCentricTidyBot3DEnv

    env = ObjectCentricTidyBot3DEnv(task_config_path="tasks/PickPlace3D/PickPlace3D-o1.json", scene_bg=False)
    env.reset(seed=0)
    return lambda: env.step(np.zeros(11)), 1 / env.config.control_frequency
