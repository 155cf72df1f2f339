"""A World that is stepped by a Gymnasium environment on MuJoCo."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from roboproctor.errors import BadInput
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Column, Floats


class GymnasiumWorld(MujocoWorld):
    """A `World` that wraps a Gymnasium environment on MuJoCo. An action row is the environment's action.

    The environment's observations, rewards and ends of episodes are not used. The hold action is all zeros:
    override `hold` where that does not keep the robot still.

    Args:
        env: An environment with `model`, `data` and `dt`, as Gymnasium's `MujocoEnv` has.
        seed: The scene's seed, with which `env` is reset here.
        robot: As for `MujocoWorld`.
        columns: As for `MujocoWorld`.
        cameras: As for `MujocoWorld`.
        notes: As for `MujocoWorld`.
        attributes: The names of the environment's numbers and arrays that `step` changes and that bear on
            later steps. `save` and `load` take them along.
        grippers: As for `MujocoWorld`.
    """

    practice_notes = "The copy lacks the code that turns a row into `data.ctrl`, so set that yourself."
    hold_notes = "It is all zeros, which does not stop a robot that is driven by force or torque."

    def __init__(
        self,
        env: Any,
        seed: int,
        *,
        robot: str | Sequence[str],
        columns: Sequence[Column],
        cameras: Mapping[str, str],
        notes: str,
        attributes: Sequence[str] = (),
        grippers: Sequence[Sequence[str]] = (),
    ) -> None:
        self.env, self._inner, self._seed, self._attributes = env, env.unwrapped, seed, attributes
        if env.action_space.shape != (len(columns),):
            raise BadInput(f"Actions are {env.action_space}. It must be a Box, with a column for each value.")
        env.reset(seed=seed)
        if missing := [
            name for name in ("model", "data", "dt", *attributes) if not hasattr(self._inner, name)
        ]:
            raise BadInput(
                f"{self._inner} has no `{missing[0]}`. GymnasiumWorld needs a MujocoEnv that has every one "
                "of `attributes`. For another engine, subclass World."
            )
        super().__init__(
            self._inner.model,
            self._inner.data,
            robot=robot,
            control_hz=round(1 / self._inner.dt, 9),
            columns=columns,
            cameras=cameras,
            notes=notes,
            grippers=grippers,
        )
        self._engine_size = len(super().save())

    def apply(self, row: Floats) -> None:
        # Noise that follows from the seed and the time has no state to save.
        self._inner.np_random = np.random.default_rng([self._seed, round(self.data.time * self.control_hz)])
        self.env.step(row.astype(self.env.action_space.dtype))

    def integrate(self) -> None:
        """Do nothing, since the environment has advanced the physics in `apply`."""

    def hold(self) -> Floats:
        return np.zeros(len(self.columns))

    def save(self) -> Floats:
        return np.concatenate(
            [super().save(), *(np.ravel(getattr(self._inner, n)) for n in self._attributes)]
        )

    def load(self, saved: Floats) -> None:
        super().load(saved[: self._engine_size])
        rest = saved[self._engine_size :]
        for name in self._attributes:
            now = getattr(self._inner, name)
            values, rest = np.split(rest, [np.size(now)])
            then = values.reshape(np.shape(now)).astype(np.asarray(now).dtype)
            setattr(self._inner, name, then if isinstance(now, np.ndarray) else then.tolist())
