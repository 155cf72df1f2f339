"""The checks, moves and task builder that the UR5e's families share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.readings import Measured, Reading, at_most
from roboproctor.sim.stages import LET_GO, cm, released
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import World

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

Sampler = Callable[[np.random.Generator], dict[str, Any]]
"""Samples one scene, as the keyword arguments of `Ur5eWorld`."""
VERSION = 2
TOLERANCE = 0.02
AT_GOAL = f"within {cm(TOLERANCE)} of its goal, centre to centre and turned any way, {LET_GO}"
BUTTONS = (
    "A button's cap is 3.4 cm across, with its top at z = 0.125. It counts as pressed on the step at which "
    "it is first 2 cm down. Its lamp is the square around it."
)


def at_goal(index: int, noun: str = "cube") -> Measured:
    """Return the check that cube number `index` is at its goal, at rest and let go."""

    def read(world: "MujocoWorld") -> Iterator[Reading]:
        distance = np.linalg.norm(world.position(f"cube{index}") - world.position(f"goal{index}"))
        yield at_most(f"the {noun}'s distance from its goal", float(distance), TOLERANCE)
        yield from released(world, f"cube{index}", noun)

    return Measured(read)


def press(arm: Handler, index: int) -> None:
    """Press button number `index` with shut fingers, and rise again."""
    arm.set({"gripper": 0}, 0.05, 0)
    place = arm.body(f"button{index}")[0][:2]
    arm.over(place)
    arm.move((*place, 0.114), rest=0.15)
    arm.rise()


def make_task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    sample_scene: Sampler,
    sample_v1_scene: Sampler | None = None,
    **fields: Any,
) -> Task:
    """Build a task for the UR5e.

    Args:
        sample_v1_scene: The sampler of version 1, if it differs.
        fields: Further fields of `Task`.
    """

    def scene(version: int, sample_scene: Sampler, seed: int) -> World:
        from roboproctor.suites.ogbench.arm_world import Ur5eWorld  # Only a worker has the simulator.

        generator = np.random.default_rng(seed)
        return Ur5eWorld(version, generator, **sample_scene(generator))

    return Task(
        id=f"ogbench/{name}",
        robot="UR5e",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=partial(scene, VERSION, sample_scene),
        reference=reference,
        version=VERSION,
        earlier_scenes={1: partial(scene, 1, sample_v1_scene or sample_scene)},
        **fields,
    )
