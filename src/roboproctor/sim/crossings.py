"""Whether something has gone through an opening, from well on one side of it to well on the other."""

from collections.abc import Iterator
from dataclasses import dataclass

from roboproctor.sim.readings import Reading, at_least, under
from roboproctor.sim.world import Floats

MEMORY = 4
"""How many numbers a `Crossing` keeps from step to step. They start at zero."""


@dataclass(frozen=True)
class Crossing:
    """An opening that is centred on the origin of its own frame, and is crossed along +x.

    A point has gone through when it has moved from `clear` before the opening's middle to `clear` past it,
    and was inside the opening whenever it was level with it. So neither poking into the opening and going
    round, nor backing into it from the far side, is a crossing. Lengths are in metres.

    Attributes:
        mover: What goes through, for the readings, such as "the drone".
        opening: What it goes through, such as "the red gate".
        half: The opening's half sizes along y and z.
        depth: Its half size along x, which is less than `clear`. A gate has none, and a corridor some.
    """

    mover: str
    opening: str
    half: tuple[float, float]
    clear: float
    depth: float = 0.0

    def follow(self, memory: Floats, point: Floats) -> None:
        """Record where the point is after a step.

        Args:
            memory: (`MEMORY`,), changed in place. It belongs in the world's saved state.
            point: (3,) in metres, in the opening's frame.
        """
        before = memory[:3]
        if min(before[0], point[0]) <= self.depth and max(before[0], point[0]) >= -self.depth:
            for end in (before, point):
                level = min(max(end[0], -self.depth), self.depth)
                share = 0.0 if level == end[0] else (level - end[0]) / (point[0] - before[0])
                _, y, z = end + share * (point - before)
                memory[3] = max(memory[3], abs(y) - self.half[0], abs(z) - self.half[1])
        if point[0] <= -self.clear:
            memory[3] = -min(self.half)
        memory[:3] = point

    def readings(self, memory: Floats, point: Floats) -> Iterator[Reading]:
        """Yield the conditions for the point to have gone through, and to be on the far side now."""
        yield at_least(f"{self.mover}'s distance past {self.opening}", point[0], self.clear)
        yield under(f"how far {self.mover} passed outside {self.opening}", memory[3], 0.0)
