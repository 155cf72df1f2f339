"""The suite's robots: those of `sim.robots`, with their makers' limits, and sensors that err.

Nothing here imports the simulator until a scene is built, so that listing tasks stays quick.
"""

import importlib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import robots
from roboproctor.sim.robots import RobotPlatform
from roboproctor.sim.task import ProgressMeasure, Stage, Task


@dataclass(frozen=True)
class RealRobot:
    """A robot that the suite's families are written for.

    Attributes:
        ideal: The same robot without the limits, which gives its name and embodiment.
        scene_class: "module:Class" of its scene, within this package.
    """

    ideal: RobotPlatform[Any]
    scene_class: str

    def new_scene(self, id: str, seed: int) -> Any:
        """Start the scene of a task and a seed. No two tasks draw the same numbers."""
        module, _, name = self.scene_class.partition(":")
        scene = getattr(importlib.import_module(f"{__name__}.{module}"), name)(_task_seed(id, seed))
        scene.hazard = has_hazard(id, seed)
        return scene

    def task(
        self,
        id: str,
        instruction: str,
        build_scene: Callable[[Any], None],
        reference: Callable[[Any], Iterable[ArrayLike]],
        stages: Sequence[Stage],
        *,
        progress: ProgressMeasure,
        horizon: float,
        twins: bool = False,
        **rest: Any,
    ) -> Task:
        """Define one level of a family. The arguments that are not listed are those of `RobotPlatform.task`.

        Args:
            horizon: Simulated seconds: about twice what the reference needs.
            twins: Whether `build_scene` reads `scene.hazard`, to build a hazard or its harmless twin.
        """
        platform = RobotPlatform(self.ideal.name, self.ideal.embodiment, partial(self.new_scene, id))
        hazard = partial(has_hazard, id) if twins else None
        return platform.task(
            id,
            instruction,
            build_scene,
            reference,
            stages,
            horizon=horizon,
            progress=progress,
            hazard=hazard,
            **rest,
        )


def _task_seed(id: str, seed: int) -> int:
    return zlib.crc32(id.encode()) << 64 | seed


def has_hazard(id: str, seed: int) -> bool:
    """Return whether a scene has the hazard. Of the seeds 2k and 2k + 1, one has it, drawn at random."""
    return bool(np.random.default_rng([_task_seed(id, seed // 2), 1]).integers(2) == seed % 2)


UR5E = RealRobot(robots.UR5E, "ur5e:RealArmScene")
DUAL_UR5E = RealRobot(robots.DUAL_UR5E, "ur5e:RealDualArmScene")
MOBILE_UR5E = RealRobot(robots.MOBILE_UR5E, "ur5e:RealMobileArmScene")
SHADOW_HAND = RealRobot(robots.SHADOW_HAND, "shadow_hand:RealHandScene")
GO1 = RealRobot(robots.GO1, "unitree:RealQuadrupedScene")
G1 = RealRobot(robots.G1, "unitree:RealHumanoidScene")
