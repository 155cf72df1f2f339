"""A family of tasks that one generator makes, at any level."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from roboproctor.errors import BadInput
from roboproctor.sim.task import Task

MAX_LEVEL = 20


@dataclass(frozen=True)
class Family:
    """One problem whose difficulty grows with a level. The task of level 3 has the id `suite/name-3`.

    Attributes:
        id: "suite/name", in lower case.
        generate: Returns the task of a level from 1 to `MAX_LEVEL`. Its `id`, `family` and `level` are then
            filled in.
        levels: How many levels are listed. Higher ones can be selected by their ids.
    """

    id: str
    generate: Callable[[int], Task]
    levels: int = 5

    def __post_init__(self) -> None:
        if type(self.levels) is not int or not 1 <= self.levels <= MAX_LEVEL:
            raise BadInput(
                f"The family {self.id} must list from 1 to {MAX_LEVEL} levels, not {self.levels!r}."
            )

    def task(self, level: int) -> Task:
        """Return the task of a level."""
        if not 1 <= level <= MAX_LEVEL:
            raise BadInput(f"{self.id} has no level {level}. Its levels go from 1 to {MAX_LEVEL}.")
        return replace(self.generate(level), id=f"{self.id}-{level}", family=self.id, level=level)

    def level_of(self, task_id: str) -> int | None:
        """Return the level that a task's id names, or None if the id is not of this family."""
        found = re.fullmatch(rf"{re.escape(self.id)}-(0|[1-9][0-9]{{0,8}})", task_id)
        return int(found[1]) if found else None
