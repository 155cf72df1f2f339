"""The function that builds a Meta-World task, and the goal markers that several tasks share."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.task import Rule, Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.metaworld.arm import SawyerMover
from roboproctor.suites.metaworld.layouts import Layout
from roboproctor.suites.metaworld.trackers import Tracker

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

SceneEdit = Callable[["SawyerWorld"], None]
"""Changes upstream's scene before it comes to rest."""


def make_task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    solve: Callable[[SawyerMover], None],
    edit_scene: SceneEdit | None = None,
    *,
    family: str | None = None,
    version: int = 1,
    layout: Layout | None = None,
    trackers: Sequence[Tracker] = (),
    rules: Sequence[Rule] = (),
) -> Task:
    """Build the task on upstream's scene `name`.

    Args:
        solve: The reference solution.
        edit_scene: Changes the scene in every version, such as by adding a marker for the goal.
        family: The family's name, without the suite's.
        layout: From version 2, randomises the scene further, after `edit_scene`.
        trackers: The trackers that the stages read. From version 2 they are part of the saved state.
    """

    def scene(seed: int, version: int = version) -> World:
        from roboproctor.suites.metaworld.world import SawyerWorld  # Only a worker has the simulator.

        def prepare(world: SawyerWorld) -> None:
            if edit_scene:
                edit_scene(world)
            if layout and version > 1:
                layout(world, np.random.default_rng([seed, zlib.crc32(name.encode())]))

        return SawyerWorld(name, seed, prepare, trackers, save_trackers=version > 1)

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


def disc_on_table(radius: float) -> SceneEdit:
    """Return an edit that puts the goal on the table, straight below upstream's, and shows it as a disc."""
    return lambda world: world.mark(world.goal * (1, 1, 0), radius, flat=True)


def mark_hole(world: "SawyerWorld") -> None:
    """Show the raised table's hole, which has the colour of its surroundings, by a disc on its floor."""
    world.mark(np.array([0.0, 0.84, 0.0]), 0.07, flat=True)
