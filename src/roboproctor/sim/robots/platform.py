"""A robot that tasks can be written for. Nothing here imports the simulator."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import ArrayLike

from roboproctor.sim.task import Embodiment, Rehearsal, Rule, Stage, Task
from roboproctor.sim.world import World

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.scene import Scene

SceneT = TypeVar("SceneT", bound="Scene")


@dataclass(frozen=True)
class RobotPlatform(Generic[SceneT]):
    """A robot, and how to start a scene that holds it.

    Attributes:
        name: What listings and reports call the robot.
        new_scene: Returns the scene of a seed, with nothing of any task in it yet.
    """

    name: str
    embodiment: Embodiment
    new_scene: Callable[[int], SceneT]

    def task(
        self,
        id: str,
        instruction: str,
        build_scene: Callable[[SceneT], None],
        reference: Callable[[Any], Iterable[ArrayLike]] | None,
        stages: Sequence[Stage],
        rules: Sequence[Rule] = (),
        horizon: float = 90.0,
        version: int = 1,
        **rest: Any,
    ) -> Task:
        """Define a task for this robot. No scene is built until one is needed.

        Args:
            id: "suite/name", in lower case.
            instruction: What the examinee is asked to do.
            build_scene: Adds the task's objects to a new scene, and draws all that varies from
                `scene.random`. It builds the scenes of earlier versions too, and reads which version is
                wanted from `scene.version`.
            reference: Given a private copy of the world, yields rows that pass the task. See `Rehearsal`.
                A task with None can be run, but not proven.
            stages: What must be done, in order.
            rules: What must never happen.
            horizon: Simulated seconds after which an attempt ends.
            version: Raise it whenever the scenes, physics, sensors or checks change.
            rest: Other fields of `Task`, such as `family`, `level`, `settle` and `measures`.
        """

        def build_world(seed: int, version: int = version) -> World:
            scene = self.new_scene(seed)
            scene.version = version
            build_scene(scene)
            return scene.build()

        return Task(
            id=id,
            robot=self.name,
            embodiment=self.embodiment,
            instruction=instruction,
            stages=stages,
            rules=rules,
            scene=build_world,
            reference=Rehearsal(reference) if reference else None,
            horizon=horizon,
            version=version,
            earlier_scenes={earlier: partial(build_world, version=earlier) for earlier in range(1, version)},
            **rest,
        )
