"""Gates, bars, cones and goal mouths: crossings whose history is kept in a tally."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from roboproctor.sim.crossings import MEMORY, Crossing
from roboproctor.sim.readings import Reading
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.suites.arena.scene import Scene


@dataclass(frozen=True)
class Passage:
    """A crossing in a scene.

    Attributes:
        locate: Where the mover is in a world, (3,) in the opening's frame.
    """

    crossing: Crossing
    locate: Callable[[Any], Floats]

    @classmethod
    def of(cls, body: str, frame: str, crossing: Crossing) -> "Passage":
        """Of a body's origin, through an opening at the origin of the body `frame`."""
        return cls(crossing, lambda world: world.seen_from(frame, body))

    def watch(self, s: "Scene") -> None:
        """Follow the mover after every step. Hooks that ask about the passage must be added later."""
        s.tally(self.crossing.opening, MEMORY, since=2)
        s.after.append(self._follow)

    def readings(self, world: Any) -> Iterator[Reading]:
        return self.crossing.readings(world.tally(self.crossing.opening), self.locate(world))

    def _follow(self, world: Any) -> None:
        self.crossing.follow(world.tally(self.crossing.opening), self.locate(world))
