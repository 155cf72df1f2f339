"""What the families on the UR5e share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.handling import Handler
from roboproctor.sim.stages import LET_GO, cm, let_go
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import World

if TYPE_CHECKING:
    from roboproctor.sim.mujoco_world import MujocoWorld

CLOSE = 0.02
AT_GOAL = f"within {cm(CLOSE)} of its goal, centre to centre and turned any way, {LET_GO}"
BUTTONS = (
    "A button's cap is 3.4 cm across, with its top at z = 0.125. It counts as pressed on the step at which "
    "it is first 2 cm down. Its lamp is the square around it."
)


def at_goal(index: int, world: "MujocoWorld") -> bool:
    off = np.linalg.norm(world.position(f"cube{index}") - world.position(f"goal{index}"))
    return bool(off <= CLOSE) and let_go(world, f"cube{index}")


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
    draw: Callable[[np.random.Generator], dict[str, Any]],
) -> Task:
    """`draw` gives the arguments of a `BenchWorld`."""

    def scene(seed: int) -> World:
        from roboproctor.suites.ogbench.bench import BenchWorld  # Only a worker has the simulator.

        generator = np.random.default_rng(seed)
        return BenchWorld(generator, **draw(generator))

    return Task(
        id=f"ogbench/{name}",
        robot="UR5e",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=reference,
    )
