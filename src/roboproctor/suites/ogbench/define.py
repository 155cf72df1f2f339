"""What the families on the UR5e share."""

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

Draw = Callable[[np.random.Generator], dict[str, Any]]
"""Gives the arguments of a `BenchWorld`."""
VERSION = 2
CLOSE = 0.02
AT_GOAL = f"within {cm(CLOSE)} of its goal, centre to centre and turned any way, {LET_GO}"
BUTTONS = (
    "A button's cap is 3.4 cm across, with its top at z = 0.125. It counts as pressed on the step at which "
    "it is first 2 cm down. Its lamp is the square around it."
)


def at_goal(index: int, noun: str = "cube") -> Measured:
    def read(world: "MujocoWorld") -> Iterator[Reading]:
        off = np.linalg.norm(world.position(f"cube{index}") - world.position(f"goal{index}"))
        yield at_most(f"the {noun}'s distance from its goal", float(off), CLOSE)
        yield from released(world, f"cube{index}", noun)

    return Measured(read)


def press(arm: Handler, index: int) -> None:
    arm.set({"gripper": 0}, 0.05, 0)
    place = arm.body(f"button{index}")[0][:2]
    arm.over(place)
    arm.move((*place, 0.114), rest=0.15)
    arm.rise()


def task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    draw: Draw,
    first_draw: Draw | None = None,
    **rest: Any,
) -> Task:
    """`first_draw` is that of version 1, if it has changed since. `rest` are further fields of `Task`."""

    def scene(version: int, draw: Draw, seed: int) -> World:
        from roboproctor.suites.ogbench.bench import BenchWorld  # Only a worker has the simulator.

        generator = np.random.default_rng(seed)
        return BenchWorld(version, generator, **draw(generator))

    return Task(
        id=f"ogbench/{name}",
        robot="UR5e",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=partial(scene, VERSION, draw),
        reference=reference,
        version=VERSION,
        earlier_scenes={1: partial(scene, 1, first_draw or draw)},
        **rest,
    )
