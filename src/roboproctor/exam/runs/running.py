"""`roboproctor run`: turn its arguments into a plan, and have the scheduler carry it out."""

import os
from collections.abc import Iterable

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.registry import find_agents
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.runs.executor import OnProgress, job_count
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.plan import TIME_LIMIT, Names, Plan, find_settings
from roboproctor.exam.runs.scheduler import execute
from roboproctor.exam.sandbox.isolation import Limits
from roboproctor.host.paths import PathLike
from roboproctor.suites.catalogue import Selectors, select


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
