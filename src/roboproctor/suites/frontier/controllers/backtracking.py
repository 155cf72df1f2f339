"""Plan through a task's stages, and step back on the private copy whenever that goes wrong."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from roboproctor.sim.task import Stage
from roboproctor.sim.world import Diverged, Floats
from roboproctor.suites.frontier.controllers.planner import BatchPlanner

_CHECKPOINT_STEPS = 10
_FIRST_RETREAT = 3
"""How many checkpoints it goes back after a loss. Each further loss with no gain adds one."""


class _Checkpoint(NamedTuple):
    saved: Floats
    rows: int
    stage: int
    stage_began: int


def with_backtracking(
    world: Any,
    stages: Sequence[Stage],
    planners: Sequence[BatchPlanner],
    lost: Callable[[Any], object],
    seconds_each: float = 4.0,
    budget: float = 70.0,
    settle: float = 1.0,
) -> list[Floats]:
    """Return rows that meet the stages in order, or as many as it could. The world is left as it was.

    Args:
        planners: One for each stage.
        lost: Whether things have gone wrong for good, as when a rule is broken or about to be.
        seconds_each: After how long a stage is begun afresh.
        budget: The simulated seconds after which it gives up, those that it took back included.
        settle: The seconds of holding still that the last stage must outlast.
    """
    rows: list[Floats] = []
    trail, best, best_stage = [_Checkpoint(world.save(), 0, 0, 0)], [], 0
    steps_left, patience = budget * world.control_hz, seconds_each * world.control_hz
    furthest = losses = 0
    for seed in count():
        start = trail[-1]
        if start.stage > best_stage:
            best, best_stage = rows[: start.rows], start.stage
        if start.stage == len(stages) or steps_left <= 0:
            break
        world.load(start.saved)
        del rows[start.rows :]
        hold_for = settle if start.stage == len(stages) - 1 else 0
        for outcome in _play(world, planners[start.stage], seed, stages[start.stage], lost, hold_for, rows):
            steps_left -= 1
            if outcome == "met":
                trail.append(_Checkpoint(world.save(), len(rows), start.stage + 1, len(rows)))
            elif outcome == "lost":
                losses = losses + 1 if len(rows) <= furthest + _CHECKPOINT_STEPS else 0
                furthest = max(furthest, len(rows)) if losses else len(rows)
                del trail[max(1, len(trail) - _FIRST_RETREAT - losses + 1) :]
            elif len(rows) - start.stage_began >= patience:
                # The stage before may have left a bad start, so its end is played again too.
                trail[1:] = [one for one in trail[1:] if one.rows < start.stage_began - _CHECKPOINT_STEPS]
                trail[-1], furthest, losses = trail[-1]._replace(stage_began=trail[-1].rows), 0, 0
            else:
                if len(rows) % _CHECKPOINT_STEPS == 0:
                    trail.append(start._replace(saved=world.save(), rows=len(rows)))
                continue
            break
    world.load(trail[0].saved)
    return best


def _play(
    world: Any,
    planner: BatchPlanner,
    seed: int,
    stage: Stage,
    lost: Callable[[Any], object],
    hold_for: float,
    rows: list[Floats],
) -> Iterator[str]:
    """Play a planner's rows and add them to `rows`. After each, yield "met", "lost" or "going"."""
    run = 0
    for row in planner.rows(world, seed):
        rows.append(row)
        if not _steps_safely(world, row, lost):
            yield "lost"
        run = run + 1 if stage.check(world) else 0
        met = run > round(stage.dwell * world.control_hz) and _outlasts(world, stage, lost, hold_for)
        yield "met" if met else "going"


def _steps_safely(world: Any, row: Floats, lost: Callable[[Any], object]) -> bool:
    try:
        world.step(row)
    except Diverged:
        return False
    return not lost(world)


def _outlasts(world: Any, stage: Stage, lost: Callable[[Any], object], seconds: float) -> bool:
    """Return whether the stage would stay met while the robot holds still."""
    now, steps = world.save(), range(round(seconds * world.control_hz))
    kept = all(_steps_safely(world, world.hold(), lost) and stage.check(world) for _ in steps)
    world.load(now)
    return kept
