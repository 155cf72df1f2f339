"""The attempts that a run's commands asked for, in the compact form that `run.json` stores."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from roboproctor.exam.attempt.record import Record

MAX_ATTEMPTS = 1_000_000
MAX_STORED_PLAN = 100 * MAX_ATTEMPTS


class Slot(NamedTuple):
    """The key that tells one attempt of a run from the others."""

    task: str
    agent: str
    setting: str
    seed: int
    repeat: int

    @classmethod
    def of(cls, record: Record) -> "Slot":
        """Return the slot of a stored attempt."""
        return cls(record.task, record.agent, record.setting, record.seed, record.repeat)


class Grid(Struct, frozen=True, kw_only=True):
    """A block of attempts: every combination of its tasks, agents, settings, seeds and repeats."""

    tasks: tuple[str, ...]
    agents: tuple[str, ...]
    settings: tuple[str, ...]
    first_seed: int
    seeds: int
    repeats: int

    def __post_init__(self) -> None:
        if min(self.seeds, self.repeats) < 1 or self.size > MAX_STORED_PLAN:
            raise ValueError(f"a plan has from 1 to {MAX_STORED_PLAN} attempts")

    @classmethod
    def up_to(cls, slot: Slot) -> "Grid":
        """Return the smallest grid that holds a slot, which has the slot's earlier repeats too."""
        return cls(
            tasks=(slot.task,),
            agents=(slot.agent,),
            settings=(slot.setting,),
            first_seed=slot.seed,
            seeds=1,
            repeats=min(max(slot.repeat + 1, 1), MAX_ATTEMPTS),
        )

    @property
    def size(self) -> int:
        """How many attempts it holds."""
        return math.prod(map(len, (self.tasks, self.agents, self.settings))) * self.seeds * self.repeats

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    def slots(self) -> Iterator[Slot]:
        """Yield the slot of each of its attempts."""
        for names in product(self.tasks, self.agents, self.settings):
            for seed in self.seed_range:
                for repeat in range(self.repeats):
                    yield Slot(*names, seed, repeat)

    def holds(self, slot: Slot) -> bool:
        """Return whether a slot is one of its attempts."""
        return (
            slot.seed in self.seed_range
            and 0 <= slot.repeat < self.repeats
            and slot.agent in self.agents
            and slot.setting in self.settings
            and slot.task in self.tasks
        )

    def covers(self, other: "Grid") -> bool:
        """Return whether it holds every attempt of `other`."""
        return (
            other.repeats <= self.repeats
            and other.first_seed in self.seed_range
            and other.seed_range[-1] in self.seed_range
            and set(other.agents) <= set(self.agents)
            and set(other.settings) <= set(self.settings)
            and set(other.tasks) <= set(self.tasks)
        )


def compact(grids: Iterable[Grid]) -> list[Grid]:
    """Return the same attempts in fewer grids, so that an often extended run keeps a short manifest."""
    joined = _join_seeds(grids)
    for axis in ("settings", "agents", "tasks"):
        names: dict[Grid, set[str]] = defaultdict(set)
        for grid in joined:
            names[replace(grid, **{axis: ()})].update(getattr(grid, axis))
        joined = [replace(rest, **{axis: tuple(sorted(found))}) for rest, found in names.items()]
    kept: list[Grid] = []
    for grid in sorted(joined, key=lambda grid: -grid.size):
        if not any(larger.covers(grid) for larger in kept):
            kept.append(grid)
    return kept


def _join_seeds(grids: Iterable[Grid]) -> list[Grid]:
    """Join the grids that differ only in their seeds, wherever those overlap or follow each other."""
    alike: dict[tuple[object, ...], list[Grid]] = defaultdict(list)
    for grid in sorted(grids, key=lambda grid: grid.first_seed):
        row = alike[frozenset(grid.tasks), frozenset(grid.agents), frozenset(grid.settings), grid.repeats]
        if row and grid.first_seed <= row[-1].seed_range.stop:
            stop = max(grid.seed_range.stop, row[-1].seed_range.stop)
            row[-1] = replace(row[-1], seeds=stop - row[-1].first_seed)
        else:
            row.append(grid)
    return [grid for row in alike.values() for grid in row]
