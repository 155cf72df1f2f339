"""What MyoSuite's tasks share: facts about the hand, and the function that builds a task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.myosuite.specs import MuscleModel

FINGERTIPS = ("THtip", "IFtip", "MFtip", "RFtip", "LFtip")
HAND_DESCRIPTION = (
    "The model is a human right hand with 39 muscles, on a forearm that points along -y and can only twist."
)
HAND_CENTRE = (-0.2, -0.53, 1.45)
Randomise = Callable[[np.random.Generator, Any], None]
"""Sets the starting joint angles and the goals in an `MjData`, with the scene's random generator."""


def build_world(model: MuscleModel, randomise: Randomise, seed: int) -> World:
    """Build the world of one seed."""
    from roboproctor.suites.myosuite.world import MuscleWorld  # Only a worker has the simulator.

    return MuscleWorld(model, partial(randomise, np.random.default_rng(seed)))


def make_task(
    name: str,
    model: MuscleModel,
    instruction: str,
    stages: Sequence[Stage],
    randomise: Randomise,
    reference: Rehearsal | None,
    family: str | None = None,
    v1_scene: tuple[MuscleModel, Randomise] | None = None,
) -> Task:
    """Build a task on one of the models.

    Args:
        family: The family's name, without the suite's.
        v1_scene: The model and the randomisation of version 1, if they differ.
    """
    return Task(
        id=f"myosuite/{name}",
        robot=model.robot,
        embodiment="musculoskeletal",
        instruction=instruction,
        stages=stages,
        scene=partial(build_world, model, randomise),
        reference=reference,
        horizon=60,
        family=family and f"myosuite/{family}",
        version=2,
        earlier_scenes={1: partial(build_world, *v1_scene)} if v1_scene else {},
    )
