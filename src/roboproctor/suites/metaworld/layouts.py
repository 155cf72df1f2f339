"""Layouts randomise a scene more widely than upstream, where one recording passes on many seeds."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.suites.metaworld.arm import METRES_PER_UNIT

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

Layout = Callable[["SawyerWorld", np.random.Generator], None]
"""Moves things in a scene before step 0, with the scene's random generator."""
Span = tuple[float, float]

FIRST_OBJECT_JOINT = 9
"""The index of the first joint after the robot's, which is also its index in `qpos` and `qvel`."""
GRIPPER_STARTS = (-0.3, 0.4, 0.2), (0.3, 0.45, 0.38)
"""The corners of the region in which the tip starts, nearer the robot or higher than any object."""


def start_at(world: "SawyerWorld", target: ArrayLike) -> None:
    """Drive the gripper's target to a point before step 0, leaving the objects as they are."""
    objects = slice(FIRST_OBJECT_JOINT, None)
    start = world.data.qpos[objects].copy()
    for _ in range(60):
        offset = np.subtract(target, world.proprio()["tip_target"]) / METRES_PER_UNIT
        world.step(np.append(np.clip(offset, -1, 1), world.hold()[3]))
        world.data.qpos[objects], world.data.qvel[objects] = start, 0


def scattered(x: Span, y: Span, body: str, then: Layout | None = None) -> Layout:
    """Return a layout that starts the gripper anywhere, and stands the fixed `body` within `x` and `y`.

    Args:
        x, y: Ranges in the world frame, in metres.
        then: A further layout, for the rest of the scene.
    """

    def lay_out(world: "SawyerWorld", generator: np.random.Generator) -> None:
        start_at(world, generator.uniform(*GRIPPER_STARTS))
        world.model.body(body).pos[:2] = generator.uniform(*x), generator.uniform(*y)
        if then:
            then(world, generator)

    return lay_out


def facing_anywhere(body: str) -> Layout:
    """Return a layout that turns the fixed `body` by a random angle about the vertical."""

    def lay_out(world: "SawyerWorld", generator: np.random.Generator) -> None:
        half = generator.uniform(-math.pi, math.pi) / 2
        world.model.body(body).quat = math.cos(half), 0, 0, math.sin(half)

    return lay_out


def lying_within(x: Span, y: Span, body: str) -> Layout:
    """Return a layout that puts the free `body` down within the ranges `x` and `y`, in metres."""

    def lay_out(world: "SawyerWorld", generator: np.random.Generator) -> None:
        height = world.data.joint(world.model.body(body).jntadr[0]).qpos[2]
        world.put(body, np.array([generator.uniform(*x), generator.uniform(*y), height]))

    return lay_out
