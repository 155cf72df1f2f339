"""What every Meta-World task has in common."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.metaworld.arm import Arm

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

Arrange = Callable[["SawyerWorld"], None]


def task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    solve: Callable[[Arm], None],
    arrange: Arrange | None = None,
) -> Task:
    """The task on upstream's scene `name`. `arrange` may add to the scene, such as a marker for the goal."""

    def scene(seed: int) -> World:
        from roboproctor.suites.metaworld.world import SawyerWorld  # Only a worker has the simulator.

        return SawyerWorld(name, seed, arrange)

    return Task(
        id=f"metaworld/{name}",
        robot="Sawyer",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=lambda robot: solve(Arm(robot)),
    )


def disc(radius: float) -> Arrange:
    """Put the goal on the table, straight below upstream's, and show it as a disc."""
    return lambda world: world.mark(world.goal * (1, 1, 0), radius, flat=True)


def mark_hole(world: "SawyerWorld") -> None:
    """Show the raised table's hole, which has the colour of its surroundings, by a disc on its floor."""
    world.mark(np.array([0.0, 0.84, 0.0]), 0.07, flat=True)
