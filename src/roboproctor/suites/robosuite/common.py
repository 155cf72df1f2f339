"""What robosuite's tasks share, and how one scene becomes a task on each of several robots."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from roboproctor.client.robot import Robot
from roboproctor.sim.task import Embodiment, Stage, Task
from roboproctor.sim.world import World
from roboproctor.suites.robosuite.specs import ROBOTS, RobosuiteRobot, RobosuiteScene

TABLE = "The table's top is at z = 0.8, and its middle is at x = y = 0."
HOLD_SECONDS = 1.0
"""How long something must be held, in a stage that asks for that."""


def build_world(scene: RobosuiteScene, robot: RobosuiteRobot, seed: int) -> World:
    """Build the world of one seed, with the class that the scene's environment needs."""
    from roboproctor.suites.robosuite import world  # Only a worker has the simulator.

    return world.WORLDS.get(scene.environment, world.RobosuiteWorld)(scene, robot, seed)


def make_tasks(
    name: str,
    robots: Sequence[str],
    scene: RobosuiteScene,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    *,
    family: str | None = None,
    v1_scene: RobosuiteScene | None = None,
    **fields: Any,
) -> list[Task]:
    """Build one task for each of `robots`, which are keys of `ROBOTS`.

    Args:
        family: The family that they belong to. By default it is `name`.
        v1_scene: The scene of version 1, if it differs.
        fields: Further fields of `Task`.
    """

    def make_task(robot: str) -> Task:
        embodiment: Embodiment = "mobile" if robot == "omron" else "dual-arm" if scene.arms == 2 else "arm"
        return Task(
            id=f"robosuite/{name}-{robot}",
            robot=ROBOTS[robot].name,
            embodiment="humanoid" if robot == "gr1" else embodiment,
            instruction=instruction,
            stages=stages,
            scene=partial(build_world, scene, ROBOTS[robot]),
            reference=reference,
            family=f"robosuite/{family or name}",
            earlier_scenes={1: partial(build_world, v1_scene, ROBOTS[robot])} if v1_scene else {},
            **fields,
        )

    return [make_task(robot) for robot in robots]
