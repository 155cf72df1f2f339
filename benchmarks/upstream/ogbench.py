"""OGBench's own step, with state observations."""

from collections.abc import Callable

TASK = "ogbench/cube-single"
EXTRA_PINS = "dm-control.txt"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from ogbench.manipspace.envs.cube_env import CubeEnv

    env = CubeEnv("single")
    env.reset(seed=0)
    return lambda: env.step(np.zeros(5)), env.control_timestep()
