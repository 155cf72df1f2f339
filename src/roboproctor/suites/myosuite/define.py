"""The models, and how a task is made of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
        marked: For each goal ball, the tip that is to go to it. A tip has the colour of its first ball.
    """

    robot: str
    source: str
    about: str
    middle: tuple[float, float, float]
    breadth: float
    tips: tuple[str, ...] = ()
    marked: tuple[str, ...] = ()


FINGERTIPS = ("THtip", "IFtip", "MFtip", "RFtip", "LFtip")
ABOUT_HAND = (
    "The model is a human right hand with 39 muscles, on a forearm that points along -y and can only twist."
)
HAND_MIDDLE = (-0.2, -0.53, 1.45)
KNUCKLES = {"index_knuckle": "2proxph_r", "little_knuckle": "5proxph_r"}
"""Tips of our own, and the bones at whose roots they are."""
NEEDLE, NEEDLE_END = "needle", (-0.115, 0.04, 0.0)
"""A tip of our own on the key, and its place in the key's frame, whose x axis is the hinge."""
Arrange = Callable[[np.random.Generator, Any], None]
"""Sets the joints and goals of step 0, in an MjData."""


def scene(body: Body, arrange: Arrange, seed: int) -> World:
    from roboproctor.suites.myosuite.world import MuscleWorld  # Only a worker has the simulator.

    return MuscleWorld(body, partial(arrange, np.random.default_rng(seed)))


def task(
    name: str,
    body: Body,
    instruction: str,
    stages: Sequence[Stage],
    arrange: Arrange,
    reference: Rehearsal | None,
    family: str | None = None,
    first_scene: tuple[Body, Arrange] | None = None,
) -> Task:
    """A task of this suite. `first_scene` gives the scenes of version 1, where they differed."""
    return Task(
        id=f"myosuite/{name}",
        robot=body.robot,
        embodiment="musculoskeletal",
        instruction=instruction,
        stages=stages,
        scene=partial(scene, body, arrange),
        reference=reference,
        horizon=60,
        family=family and f"myosuite/{family}",
        version=2,
        earlier_scenes={1: partial(scene, *first_scene)} if first_scene else {},
    )
