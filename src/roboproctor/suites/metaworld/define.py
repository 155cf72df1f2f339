"""What every Meta-World task has in common."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.task import Rule, Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.metaworld.arm import SawyerMover
from roboproctor.suites.metaworld.layouts import Layout
from roboproctor.suites.metaworld.tallies import Tally

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

Arrange = Callable[["SawyerWorld"], None]


def task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    solve: Callable[[SawyerMover], None],
    arrange: Arrange | None = None,
    *,
    family: str | None = None,
    version: int = 1,
    layout: Layout | None = None,
    tallies: Sequence[Tally] = (),
    rules: Sequence[Rule] = (),
) -> Task:
    """The task on upstream's scene `name`.

    Args:
        arrange: May add to the scene, such as a marker for the goal.
        layout: From version 2, draws the scene anew after `arrange`.
        tallies: Those that the stages read. From version 2 they are part of the saved state.
    """

    def scene(seed: int, version: int = version) -> World:
        from roboproctor.suites.metaworld.world import SawyerWorld  # Only a worker has the simulator.

        def prepare(world: SawyerWorld) -> None:
            if arrange:
                arrange(world)
            if layout and version > 1:
                layout(world, np.random.default_rng([seed, zlib.crc32(name.encode())]))

        return SawyerWorld(name, seed, prepare, tallies, save_tallies=version > 1)

    return Task(
        id=f"metaworld/{name}",
        robot="Sawyer",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=lambda robot: solve(SawyerMover(robot)),
        rules=rules,
        family=family and f"metaworld/{family}",
        version=version,
        earlier_scenes={earlier: partial(scene, version=earlier) for earlier in range(1, version)},
    )


def disc(radius: float) -> Arrange:
    """Put the goal on the table, straight below upstream's, and show it as a disc."""
    return lambda world: world.mark(world.goal * (1, 1, 0), radius, flat=True)


def mark_hole(world: "SawyerWorld") -> None:
    """Show the raised table's hole, which has the colour of its surroundings, by a disc on its floor."""
    world.mark(np.array([0.0, 0.84, 0.0]), 0.07, flat=True)
