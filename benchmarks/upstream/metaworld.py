"""Meta-World's own `env.step`, on the scene of `TASK`."""

TASK = "metaworld/pick-place"


def stepper():
    import numpy as np
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE

    env = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE["pick-place-v3-goal-observable"](seed=0)
    env.reset()
    generator = np.random.default_rng(0)

    def step():
        if env.step(generator.uniform(-0.1, 0.1, 4))[3]:
            env.reset()

    return step, env.dt
