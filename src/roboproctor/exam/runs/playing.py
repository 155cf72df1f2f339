"""`roboproctor play`: one attempt for an agent that the user brings, stored in a run like any other."""

import itertools
from contextlib import closing
from dataclasses import replace

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.play.player import Player
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.host import ThisMachine
from roboproctor.exam.runs.plan import TIME_LIMIT, Names, Plan, find_settings
from roboproctor.exam.runs.resuming import begin_or_resume
from roboproctor.exam.runs.scheduler import needs_sitting, place_of_attempt, sit_and_store
from roboproctor.host.paths import PathLike
from roboproctor.suites.catalogue import Selector, select


def plan_play(
    task: Selector,
    out: PathLike,
    player: Player,
    *,
    setting: str = "standard",
    allow: Names = (),
    seed: int = 0,
    time_limit: float = TIME_LIMIT,
    slowdown: float = 1.0,
) -> Plan:
    """Check the flags of `roboproctor play`, and return the plan of one attempt for `player`."""
    entries, settings = select(task), find_settings(setting, allow)
    if len(entries) > 1 or len(settings) > 1:
        raise BadInput(f"play takes one task and one setting, such as {entries[0].task.id} and standard.")
    return Plan(
        folder=RunFolder(out),
        entries=entries,
        agents=[player],
        settings=settings,
        seeds=1,
        first_seed=seed,
        repeats=1,
        time_limit=time_limit,
        slowdown=slowdown,
        conditions=None,
    )


def play(plan: Plan) -> Record:
    """Open the plan's one attempt to its player, wait for its end, and return its stored record.

    If the run already holds a verdict of that player on that scene, the attempt is stored as a repeat.
    """
    folder = plan.folder
    with begin_or_resume(plan, 1, None, adding=True), closing(ThisMachine(1, cameras=True)) as host:
        (first,) = plan
        repeats = (replace(first, repeat=repeat) for repeat in itertools.count())
        attempt = next(one for one in repeats if needs_sitting(folder.record(place_of_attempt(one))))
        host.prepare([attempt])
        folder.add_to_plan(replace(plan, repeats=attempt.repeat + 1).grid())
        return sit_and_store(attempt, host, folder)
