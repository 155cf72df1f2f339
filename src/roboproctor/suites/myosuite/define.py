"""The models, and how a task is made of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import World


@dataclass(frozen=True)
class Body:
    """One of upstream's models.

    Attributes:
        source: The name of its file, or of its recipe.
        middle, breadth: What the cameras look at, and how many metres they take in.
        tips: The sites whose places are sensed.
        marked: Whether each tip has a colour, and a ball of that colour for its goal.
    """

    robot: str
    source: str
    about: str
    middle: tuple[float, float, float]
    breadth: float
    tips: tuple[str, ...] = ()
    marked: bool = False


FINGERTIPS = ("THtip", "IFtip", "MFtip", "RFtip", "LFtip")
ABOUT_HAND = (
    "The model is a human right hand with 39 muscles, on a forearm that points along -y and can only twist."
)
HAND_MIDDLE = (-0.2, -0.53, 1.45)


def task(
    name: str,
    body: Body,
    instruction: str,
    stages: Sequence[Stage],
    arrange: Callable[[np.random.Generator, Any], None],
    reference: Rehearsal | None,
    settle: float = 1.0,
) -> Task:
    """`arrange` sets the start, in an MjData."""

    def scene(seed: int) -> World:
        from roboproctor.suites.myosuite.world import MuscleWorld  # Only a worker has the simulator.

        return MuscleWorld(body, lambda data: arrange(np.random.default_rng(seed), data))

    return Task(
        id=f"myosuite/{name}",
        robot=body.robot,
        embodiment="musculoskeletal",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
        horizon=60,
        settle=settle,
    )
