"""Follow a task's stages step by step."""

from collections.abc import Sequence
from typing import NamedTuple

from roboproctor.errors import BadInput
from roboproctor.sim.readings import Measured, Reading, at_least, holds
from roboproctor.sim.task import Stage
from roboproctor.sim.world import World


class Approach(NamedTuple):
    """The moment at which an event came closest to happening."""

    nearness: tuple[int, float]
    """Higher is nearer. First, how many conditions were met before the first unmet one.

    Second, minus that condition's gap; or, if all were met, for how many steps in a row.
    """
    step: int
    run: int
    readings: tuple[Reading, ...]


class StageProgress(NamedTuple):
    """The progress of one stage. It is immutable, so that a saved state can simply keep it."""

    first_step: int | None = None
    """When it was first met, with every stage before it reached."""
    step: int | None = None
    """Since when it has been met without a break, or None if it is not met now."""
    touched: bool = False
    run: int = 0
    """For how many steps in a row its check has held."""
    closest: Approach | None = None
    too_late: bool = False
    """Whether it would have been met for the first time while the world settled, which does not count."""


Progress = tuple[StageProgress, ...]


def advance(
    stages: Sequence[Stage], progress: Progress, world: World, now: int, settling: bool = False
) -> Progress:
    """Check the stages at step `now`, and return the progress that follows from that of the step before.

    While `settling`, only a stage that allows it can be met for the first time.
    """
    updated = []
    reached: set[str] = set()
    follows_reached = True
    for stage, (first, since, touched, run, closest, too_late) in zip(stages, progress, strict=True):
        unlocked = follows_reached if stage.after is None else reached.issuperset(stage.after)
        if unlocked and (since is None or stage.kind == "state"):
            if stage.kind == "event" and isinstance(stage.check, Measured):
                run, closest = approach(stage.check, world, now, run, closest)
            else:
                run = run + 1 if stage.check(world) else 0
            if run <= (stage.dwell and round(stage.dwell * world.control_hz)):
                since = None
            elif settling and first is None and not stage.while_settling:
                too_late = True
            elif since is None:
                since = now
                first = now if first is None else first
        touched = touched or (stage.target is not None and world.touches(stage.target))
        updated.append(StageProgress(first, since, touched, run, closest, too_late))
        if follows_reached := first is not None:
            reached.add(stage.name)
    return tuple(updated)


def approach(
    check: Measured, world: World, now: int, run: int, closest: Approach | None
) -> tuple[int, Approach]:
    """Return an event's run of steps and its closest approach, after one more step."""
    readings = iter(check.read(world))
    met: list[Reading] = []
    for reading in readings:
        if not reading:
            nearness = (len(met), -reading.gap)
            if closest is None or nearness > closest.nearness:
                closest = Approach(nearness, now, 0, (*met, reading, *readings))
            return 0, closest
        met.append(reading)
    nearness = (len(met), run + 1)
    if closest is None or nearness > closest.nearness:
        closest = Approach(nearness, now, run + 1, tuple(met))
    return run + 1, closest


def readings_of(stage: Stage, standing: StageProgress, world: World, now: int) -> tuple[int, list[Reading]]:
    """Return the step at which a stage was read, and what its conditions measured then.

    An event is read where it came closest to happening, and a state at step `now`.
    """
    if standing.closest:
        _, now, run, found = standing.closest
        readings = list(found)
    elif isinstance(stage.check, Measured):
        run, readings = standing.run, list(stage.check.read(world))
    else:
        run, readings = standing.run, [holds(stage.condition, standing.run or standing.step is not None)]
    if wrong := [type(one).__name__ for one in readings if not isinstance(one, Reading)]:
        raise BadInput(
            f"The check of stage {stage.name!r} gave a {wrong[0]} in place of a reading. Use `yield from` "
            "for a helper that gives several, such as `released`, and `holds` for yes or no."
        )
    if stage.dwell:
        needed = round(stage.dwell * world.control_hz) / world.control_hz
        readings.append(at_least("time without a break", max(run - 1, 0) / world.control_hz, needed, "s"))
    if standing.too_late:
        readings.append(holds("it was first met before the attempt ended", False))
    return now, readings


def forfeited(progress: Progress) -> Progress:
    """Return the progress after a broken rule, which always has an unmet stage.

    That is the stage that was under way, or the last one if all were met.
    """
    return (*progress[:-1], progress[-1]._replace(step=None)) if all_met(progress) else progress


def all_met(progress: Progress) -> bool:
    """Return whether every stage is met now."""
    return all(standing.step is not None for standing in progress)
