"""PyFlyt's own hover environment, in the flight mode that we use, with numba's compiler on."""

from collections.abc import Callable

TASK = "pyflyt/hover"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    from PyFlyt.gym_envs.quadx_envs.quadx_hover_env import QuadXHoverEnv

    env = QuadXHoverEnv(flight_mode=6, agent_hz=30, max_duration_seconds=3600, flight_dome_size=100)
    env.reset(seed=0)
    return lambda: env.step(np.array([0, 0, 0, 0.2])), 1 / 30
