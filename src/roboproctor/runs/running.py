"""Fill a run folder: `run` for agents, `play` for whoever is at the keyboard."""

import itertools
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from roboproctor.agents.conditions import Conditions
from roboproctor.agents.isolation import Limits
from roboproctor.agents.lookup import find_agents
from roboproctor.agents.player import Player
from roboproctor.errors import BadInput
from roboproctor.exam import scratch
from roboproctor.exam.attempt import WORKSPACE, Attempt, sit, unjudged
from roboproctor.exam.record import Record
from roboproctor.exam.workers import Workers
from roboproctor.gateway.purse import Purse
from roboproctor.paths import PathLike
from roboproctor.runs.breaker import Breaker
from roboproctor.runs.executor import Progress, for_each, job_count, prepare_each
from roboproctor.runs.folder import RunFolder, place, place_of
from roboproctor.runs.plan import TIME_LIMIT, Names, Plan, find_settings
from roboproctor.suites.catalogue import Selector, Selectors, select
from roboproctor.suites.suite import Suite

log = logging.getLogger(__name__)


def run(
    selectors: Selectors,
    agents: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    settings: Names = "standard",
    allow: Names = (),
    seeds: int = 1,
    first_seed: int = 0,
    repeats: int = 1,
    time_limit: float = TIME_LIMIT,
    slowdown: float = 1.0,
    isolation: str | None = None,
    memory_limit: int = Limits.memory_mb,
    process_limit: int = Limits.processes,
    packages: str | Iterable[str] = (),
    gpu: bool = False,
    model: str | None = None,
    base_url: str | None = None,
    effort: str | None = None,
    price: str | Iterable[str] = (),
    budget: float | None = None,
    attempt_budget: float | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Record]:
    """Sit every agent on every scene in every setting, storing each attempt in the folder `out`.

    The arguments are the flags of `roboproctor run`; `packages` is `--with`.
    Attempts that `out` already holds with a verdict
    are not made again. Returns the records of all attempts that were asked for.
    """
    folder = RunFolder(out)
    conditions = Conditions(
        isolation=isolation,
        limits=Limits(memory_mb=int(memory_limit), processes=int(process_limit)),
        packages=[packages] if isinstance(packages, str) else list(packages),
        gpu=gpu,
        model=model,
        base_url=base_url,
        effort=effort,
        prices=[price] if isinstance(price, str) else list(price),
        attempt_budget=None if attempt_budget is None else float(attempt_budget),
        purse=Purse(folder.path, budget),
    )
    plan = Plan(
        folder=folder,
        entries=select(selectors),
        agents=find_agents([agents] if isinstance(agents, str | os.PathLike) else agents, conditions),
        settings=find_settings(settings, allow),
        seeds=int(seeds),
        first_seed=int(first_seed),
        repeats=int(repeats),
        time_limit=float(time_limit),
        slowdown=float(slowdown),
        conditions=conditions,
    )
    return carry_out(plan, job_count(jobs), progress)


def carry_out(plan: Plan, jobs: int, progress: Progress | None) -> list[Record]:
    folder = plan.folder
    with folder.claim(plan.manifest()):
        stored = [(attempt, folder.record(_place(attempt))) for attempt in plan]
        due = [attempt for attempt, record in stored if _is_due(record)]
        if len(due) < len(plan):
            log.info("%d of %d attempts are already stored.", len(plan) - len(due), len(plan))
        unprepared = _prepare(due)
        breaker = Breaker()

        def attempt_unless_stopped(attempt: Attempt, workers: Workers) -> Record:
            if cause := breaker.check(attempt.agent):
                return unjudged(attempt, f"not attempted: {cause}")
            if fault := (unprepared | workers.unusable).get(attempt.entry.suite):
                return _store(unjudged(attempt, fault), folder.draft(), folder)
            return breaker.note(_sit_and_store(attempt, workers, folder))

        made = for_each(
            due,
            attempt_unless_stopped,
            suites=(attempt.entry.suite for attempt in due if attempt.entry.suite not in unprepared),
            # A user's own reference may well look.
            cameras=any(a.agent.looks or (a.agent.ceiling and not a.entry.suite.shipped) for a in due),
            jobs=jobs,
            label="Attempts",
            progress=progress,
        )
    fresh = iter(made)
    return [record if record and not _is_due(record) else next(fresh) for _, record in stored]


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
    """One attempt for `player`."""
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
    """Open the attempt to its player, and wait for its end. The same scene again is a repeat."""
    folder = plan.folder
    with folder.claim(plan.manifest()), Workers(cameras=True) as workers:
        (first,) = plan
        repeats = (replace(first, repeat=repeat) for repeat in itertools.count())
        attempt = next(attempt for attempt in repeats if _is_due(folder.record(_place(attempt))))
        _prepare([attempt])
        workers.prepare(attempt.entry.suite)
        return _sit_and_store(attempt, workers, folder)


def _place(attempt: Attempt) -> Path:
    return place(
        attempt.entry.task.id, attempt.agent.name, attempt.setting.name, attempt.seed, attempt.repeat
    )


def _is_due(record: Record | None) -> bool:
    return record is None or record.outcome == "no_verdict"


def _prepare(attempts: list[Attempt]) -> dict[Suite, str]:
    """Get the agents ready. Returns why, for each suite for which they cannot be."""
    scratch.sweep()
    kinds = {(a.agent, a.entry.task.id, a.setting): a for a in attempts}.values()

    def prepare(suite: Suite) -> None:
        for attempt in kinds:
            if attempt.entry.suite == suite:
                attempt.agent.prepare(attempt.entry, attempt.granted)

    return prepare_each((attempt.entry.suite for attempt in kinds), prepare)


def _sit_and_store(attempt: Attempt, workers: Workers, folder: RunFolder) -> Record:
    draft = folder.draft()
    record = sit(attempt, workers, draft)
    if record.outcome == "no_verdict" and workers.closed:  # An attempt that Ctrl-C cut short never was.
        return record
    return _store(record, draft, folder)


def _store(record: Record, draft: Path, folder: RunFolder) -> Record:
    earlier = folder.record(place_of(record))
    record = msgspec.structs.replace(record, tries=earlier.tries + 1 if earlier else 1)
    (draft / WORKSPACE).mkdir(exist_ok=True)
    folder.store(draft, record)
    return record
