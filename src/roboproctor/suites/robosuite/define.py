"""The robots, and how one scene becomes a task on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from roboproctor.client.robot import Robot
from roboproctor.sim.task import Embodiment, Stage, Task
from roboproctor.sim.world import World


@dataclass(frozen=True)
class Maker:
    """A robot: its name here, upstream's name for it, and a sentence for the brief."""

    name: str
    upstream: str
    about: str
    arms: int = 1
    gap: str = ""


ROBOTS = {
    "panda": Maker("Panda", "Panda", "a Franka Panda arm", gap="7.8"),
    "ur5e": Maker("UR5e", "UR5e", "a Universal Robots UR5e arm", gap="8.5"),
    "sawyer": Maker("Sawyer", "Sawyer", "a Rethink Sawyer arm", gap="5.9"),
    "iiwa": Maker("iiwa", "IIWA", "a KUKA iiwa arm", gap="12.6"),
    "kinova": Maker("Kinova Gen3", "Kinova3", "a Kinova Gen3 arm", gap="8.5"),
    "baxter": Maker("Baxter", "Baxter", "a two-armed Rethink Baxter", arms=2, gap="5.9"),
    "gr1": Maker("GR1", "GR1ArmsOnly", "a Fourier GR1 humanoid, of which only the arms move", arms=2),
    "omron": Maker("Panda on Omron", "PandaOmron", "a Franka Panda arm on an Omron base", gap="7.8"),
}


@dataclass(frozen=True)
class SceneTerms:
    """One of upstream's environments.

    Attributes:
        objects: Our name for each of upstream's objects that is kept.
        middle: What the fixed cameras look at.
        breadth: How much they take in, where 1 suits the middle of a table.
        area: The ranges of x and y over which objects start, in metres from the table's middle. By default
            they are upstream's.
        table_moves: The least and the most by which a seed moves the table, with the fixtures on it. Each is
            a swing about the robot's mounting, in radians, and a rise, in metres.
        marks: How many blue marks lie beside a stain.
        askew: Whether the seed decides how the peg and the plate sit on the wrists.
        memory: How many numbers the world keeps of what has happened, in MuJoCo's `userdata`.
    """

    environment: str
    objects: tuple[tuple[str, str], ...]
    notes: str
    middle: tuple[float, float, float] = (0.0, 0.0, 0.85)
    breadth: float = 1.0
    arms: int = 1
    area: tuple[tuple[float, float], tuple[float, float]] | None = None
    table_moves: tuple[tuple[float, float], tuple[float, float]] | None = None
    marks: int = 0
    askew: bool = False
    memory: int = 0


TABLE = "The table's top is at z = 0.8, and its middle is at x = y = 0."
HOLD_SECONDS = 1.0
"""The dwell of a stage that asks for something to be held."""


def build(scene: SceneTerms, maker: Maker, seed: int) -> World:
    from roboproctor.suites.robosuite import world  # Only a worker has the simulator.

    return world.WORLDS.get(scene.environment, world.RobosuiteWorld)(scene, maker, seed)


def tasks(
    name: str,
    robots: Sequence[str],
    scene: SceneTerms,
    instruction: str,
    stages: Sequence[Stage],
    reference: Callable[[Robot], None],
    *,
    family: str | None = None,
    first_scene: SceneTerms | None = None,
    **rest: Any,
) -> list[Task]:
    """One task for each of `robots`. They are a family, called `name` unless `family` says otherwise.

    Args:
        first_scene: The scene of version 1, if it has changed since.
        rest: Further fields of `Task`.
    """

    def on(robot: str) -> Task:
        embodiment: Embodiment = "mobile" if robot == "omron" else "dual-arm" if scene.arms == 2 else "arm"
        return Task(
            id=f"robosuite/{name}-{robot}",
            robot=ROBOTS[robot].name,
            embodiment="humanoid" if robot == "gr1" else embodiment,
            instruction=instruction,
            stages=stages,
            scene=partial(build, scene, ROBOTS[robot]),
            reference=reference,
            family=f"robosuite/{family or name}",
            earlier_scenes={1: partial(build, first_scene, ROBOTS[robot])} if first_scene else {},
            **rest,
        )

    return [on(robot) for robot in robots]
