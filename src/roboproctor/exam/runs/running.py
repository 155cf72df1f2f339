"""Fill a run folder: `run` for agents, `play` for whoever is at the keyboard."""

import itertools
import logging
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.registry import find_agents
from roboproctor.exam.attempt.attempt import WORKSPACE, Attempt, unjudged
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.play.player import Player
from roboproctor.exam.runs.breaker import CircuitBreaker
from roboproctor.exam.runs.executor import OnProgress, in_threads, job_count
from roboproctor.exam.runs.folder import RunFolder, place, place_of
from roboproctor.exam.runs.host import Host, ThisMachine, need_cameras
from roboproctor.exam.runs.plan import TIME_LIMIT, Names, Plan, find_settings
from roboproctor.exam.runs.resuming import claim
from roboproctor.exam.sandbox.isolation import Limits
from roboproctor.host.paths import PathLike
from roboproctor.suites.catalogue import Selector, Selectors, select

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
    ray: str | None = None,
    progress: OnProgress | None = None,
) -> list[Record]:
    """Sit every agent on every scene in every setting, storing each attempt in the folder `out`.

    The arguments are the flags of `roboproctor run`; `packages` is `--with`. Attempts that `out` already
    holds with a verdict are not made again. Returns the records of all attempts that were asked for.
    """
    folder = RunFolder(out)
    specs = [os.fspath(spec) for spec in ([agents] if isinstance(agents, str | os.PathLike) else agents)]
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
        run_budget=RunBudget(folder.path, budget),
    )
    plan = Plan(
        folder=folder,
        entries=select(selectors),
        agents=find_agents(specs, conditions),
        settings=find_settings(settings, allow),
        seeds=int(seeds),
        first_seed=int(first_seed),
        repeats=int(repeats),
        time_limit=float(time_limit),
        slowdown=float(slowdown),
        conditions=conditions,
    )
    jobs = None if jobs is None else job_count(jobs)
    if ray is None:
        return execute(plan, jobs, progress)
    try:
        from roboproctor.exam.runs.cluster import Cluster
    except ImportError:
        raise BadInput("--ray needs the `ray` extra. In a clone: pip install '.[ray]'") from None
    cluster = Cluster(ray, specs, conditions, jobs)
    try:
        return execute(plan, jobs, progress, cluster)
    finally:
        cluster.disconnect()


def execute(
    plan: Plan, jobs: int | None, progress: OnProgress | None, host: Host | None = None
) -> list[Record]:
    """On `host`, or else on this machine."""
    folder = plan.folder
    with claim(plan, jobs, progress):
        records = {_place(attempt): folder.record_unless_damaged(_place(attempt)) for attempt in plan}
        due = [attempt for attempt in plan if _is_due(records[_place(attempt)])]
        if len(due) < len(plan):
            log.info("%d of %d attempts are already stored.", len(plan) - len(due), len(plan))
        if due:
            with closing(host or ThisMachine(jobs, need_cameras(due))) as host:
                host.prepare(due)
                folder.add_to_plan(plan.grid())
                records |= {place_of(record): record for record in _sit_all(due, host, folder, progress)}
    return [record for record in records.values() if record]


def _sit_all(due: list[Attempt], host: Host, folder: RunFolder, progress: OnProgress | None) -> list[Record]:
    """Where the cores cannot hold the clock for as many at once, attempts in real time go last, and alone."""
    breaker = CircuitBreaker()

    def sit_unless_stopped(attempt: Attempt) -> Record:
        if cause := breaker.check(attempt.agent):
            return unjudged(attempt, f"not attempted: {cause}")
        return breaker.note(_sit_and_store(attempt, host, folder))

    timed = [attempt for attempt in due if attempt.setting.realtime]
    usual, fewer = host.seats(None), host.seats(due[0].slowdown)
    rounds = {"Attempts": (due, usual)}
    if timed and fewer < usual:
        log.info("Attempts in real time go %d at a time, so that the cores can keep their clocks.", fewer)
        paused = [attempt for attempt in due if not attempt.setting.realtime]
        rounds = {"Attempts": (paused, usual), "Attempts in real time": (timed, fewer)}
    return [
        record
        for label, (attempts, jobs) in rounds.items()
        for record in in_threads(attempts, sit_unless_stopped, jobs, label, progress, host.close)
    ]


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
    with claim(plan, 1, None, adding=True), closing(ThisMachine(1, cameras=True)) as host:
        (first,) = plan
        repeats = (replace(first, repeat=repeat) for repeat in itertools.count())
        attempt = next(attempt for attempt in repeats if _is_due(folder.record(_place(attempt))))
        host.prepare([attempt])
        folder.add_to_plan(replace(plan, repeats=attempt.repeat + 1).grid())
        return _sit_and_store(attempt, host, folder)


def _place(attempt: Attempt) -> Path:
    return place(
        attempt.entry.task.id, attempt.agent.name, attempt.setting.name, attempt.seed, attempt.repeat
    )


def _is_due(record: Record | None) -> bool:
    return record is None or record.outcome == "no_verdict"


def _sit_and_store(attempt: Attempt, host: Host, folder: RunFolder) -> Record:
    draft = folder.draft()
    record = host.sit(attempt, draft)
    if record.outcome == "no_verdict" and host.closed:  # An attempt that Ctrl-C cut short never was.
        return record
    earlier = folder.record(place_of(record))
    record = msgspec.structs.replace(record, tries=earlier.tries + 1 if earlier else 1)
    (draft / WORKSPACE).mkdir(exist_ok=True)
    folder.store(draft, record)
    return record
