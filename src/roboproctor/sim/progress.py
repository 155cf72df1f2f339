"""Follow a task's stages step by step."""

from collections.abc import Sequence
from typing import NamedTuple

from roboproctor.sim.task import Stage
from roboproctor.sim.world import World


class Standing(NamedTuple):
    """How one stage stands. Immutable, so a saved moment can simply keep it."""

    first_step: int | None = None
    """When it was first met, with every stage before it reached."""
    step: int | None = None
    """Since when it has been met without a break, or None if it is not met now."""
    touched: bool = False
    run: int = 0
    """For how many steps in a row its check has held."""


Progress = tuple[Standing, ...]


def advance(stages: Sequence[Stage], progress: Progress, world: World, now: int) -> Progress:
    """The progress at step `now`, from that of the step before."""
    updated = []
    reached: set[str] = set()
    follows_reached = True
    for stage, (first, since, touched, run) in zip(stages, progress, strict=True):
        unlocked = follows_reached if stage.after is None else reached.issuperset(stage.after)
        if unlocked and (since is None or stage.kind == "state"):
            run = run + 1 if stage.check(world) else 0
            if run <= (stage.dwell and round(stage.dwell * world.control_hz)):
                since = None
            elif since is None:
                since = now
                first = now if first is None else first
        touched = touched or (stage.target is not None and world.touches(stage.target))
        updated.append(Standing(first, since, touched, run))
        if follows_reached := first is not None:
            reached.add(stage.name)
    return tuple(updated)


def forfeited(progress: Progress) -> Progress:
    """Where a broken rule leaves it: at the stage that was under way, or else at the last."""
    return (*progress[:-1], progress[-1]._replace(step=None)) if all_met(progress) else progress


def all_met(progress: Progress) -> bool:
    return all(standing.step is not None for standing in progress)
