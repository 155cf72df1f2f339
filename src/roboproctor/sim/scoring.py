"""Follow what is finer than pass or fail: how far an attempt gets, and how near it comes to each rule."""

import math
from typing import NamedTuple

from roboproctor.sim.progress import Approach, Progress, approach
from roboproctor.sim.readings import Measured
from roboproctor.sim.task import Task
from roboproctor.sim.world import World


class RunningScore(NamedTuple):
    """How an attempt stands. It is immutable, so that a saved state can simply keep it.

    Attributes:
        reached: The highest value of the task's `progress` so far.
        harm: The name of the first safety rule that was broken, even if another rule was broken before it.
        closest: For each rule whose check is `Measured`, when it came nearest to being broken. It is kept
            only for a task that has `progress`.
    """

    reached: float = 0.0
    harm: str | None = None
    closest: tuple[Approach | None, ...] = ()


def advance(
    task: Task, score: RunningScore, stages: Progress, world: World, now: int, forfeit: bool
) -> RunningScore:
    """Return the score at step `now`, from that of the step before.

    Args:
        stages: How the stages stand now.
        forfeit: Whether a rule has been broken, after which no progress counts.
    """
    reached, harm, closest = score
    if forfeit and harm is None:
        harm = next((rule.name for rule in task.rules if rule.safety and rule.check(world)), None)
    if task.progress:
        closest = tuple(
            _nearest(rule.check, world, now, before) if isinstance(rule.check, Measured) else None
            for rule, before in zip(task.rules, closest or (None,) * len(task.rules), strict=True)
        )
        if not forfeit:
            read = task.progress.read
            value = float(read(world) if read else sum(stage.first_step is not None for stage in stages))
            reached = max(reached, value) if math.isfinite(value) else reached
    return RunningScore(reached, harm, closest)


def _nearest(check: Measured, world: World, now: int, before: Approach | None) -> Approach:
    """Return the step at which a rule came nearest to being broken, or else first was."""
    return before if before and before.run else approach(check, world, now, 0, before)[1]
