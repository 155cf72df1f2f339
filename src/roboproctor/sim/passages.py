"""Checks that something went through a gate, under a bar or into a goal, with the path kept in a tally."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from roboproctor.sim.crossings import MEMORY, Crossing
from roboproctor.sim.readings import Reading
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.scene import Scene


@dataclass(frozen=True)
class Passage:
    """A `Crossing` in a scene. Call `add_to` when the scene is built, and check a stage with `readings`.

    Attributes:
        crossing: The opening's name and size. The name is also that of the tally, so it must be unique.
        locate: Given the world, returns where the moving thing is: (3,) in metres, in the opening's frame.
    """

    crossing: Crossing
    locate: Callable[[Any], Floats]

    @classmethod
    def of(cls, body: str, frame: str, crossing: Crossing) -> "Passage":
        """Return the passage of a body's origin through an opening at the origin of the body `frame`."""
        return cls(crossing, lambda world: world.position_in(frame, body))

    def add_to(self, scene: "Scene", since: int = 1) -> None:
        """Follow the moving thing after every step. Add this before any hook that asks about the passage.

        Args:
            since: The task's first version that has the passage.
        """
        scene.tally(self.crossing.opening, MEMORY, since=since)
        scene.after_step.append(self._follow)

    def readings(self, world: Any) -> Iterator[Reading]:
        """Yield the conditions for the thing to have gone through, and to be on the far side now."""
        return self.crossing.readings(world.tally(self.crossing.opening), self.locate(world))

    def _follow(self, world: Any) -> None:
        self.crossing.follow(world.tally(self.crossing.opening), self.locate(world))
