"""Follow a task's stages step by step."""

from collections.abc import Sequence
from typing import NamedTuple

from roboproctor.sim.task import Stage
from roboproctor.sim.world import World


class Standing(NamedTuple):
    """How one stage stands. Immutable, so a saved moment can simply keep it."""

    first_step: int | None = None
    """When its check first held, with every earlier stage reached."""
    step: int | None = None
    """Since when it has been met without a break, or None if it is not met now."""
    touched: bool = False


Progress = tuple[Standing, ...]


def advance(stages: Sequence[Stage], progress: Progress, world: World, now: int) -> Progress:
    """The progress at step `now`, from that of the step before."""
    updated = []
    unlocked = True
    for stage, (first, since, touched) in zip(stages, progress, strict=True):
        if unlocked and (since is None or stage.kind == "state"):
            if not stage.check(world):
                since = None
            elif since is None:
                since = now
                first = now if first is None else first
        touched = touched or (stage.target is not None and world.touches(stage.target))
        updated.append(Standing(first, since, touched))
        unlocked = first is not None
    return tuple(updated)


def all_met(progress: Progress) -> bool:
    return all(standing.step is not None for standing in progress)
