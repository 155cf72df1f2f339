"""OGBench's own step, with state observations."""

from collections.abc import Callable

TASK = "ogbench/cube-single"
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
    from ogbench.manipspace.envs.cube_env import CubeEnv

    env = CubeEnv("single")
    env.reset(seed=0)
    return lambda: env.step(np.zeros(5)), env.control_timestep()
