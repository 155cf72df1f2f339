"""robosuite's own step, with its default controller and no cameras."""

from collections.abc import Callable

TASK = "robosuite/lift-panda"


def stepper() -> tuple[Callable[[], object], float]:
    import numpy as np
    import robosuite

    env = robosuite.make(
        "Lift", "Panda", has_offscreen_renderer=False, use_camera_obs=False, ignore_done=True
    )
    env.reset()
    return lambda: env.step(np.zeros(env.action_dim)), env.control_timestep
