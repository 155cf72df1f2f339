"""Prove tasks: the reference passes, doing nothing does not, and both replay exactly."""

import os
import tempfile
from collections import Counter
from dataclasses import replace

from roboproctor.agents.conditions import Conditions
from roboproctor.agents.guarded import last_line
from roboproctor.agents.lookup import find_agents
from roboproctor.errors import BadInput, HostError
from roboproctor.exam.attempt import OUTPUT
from roboproctor.exam.settings import Setting
from roboproctor.exam.workers import Workers
from roboproctor.runs.executor import Progress, for_each, job_count
from roboproctor.runs.folder import RunFolder, place_of
from roboproctor.runs.plan import TIME_LIMIT, Plan
from roboproctor.runs.replay import replay_all
from roboproctor.runs.running import carry_out, log
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry, Selectors, select
from roboproctor.suites.proofs import SEEDS_FOR_PROOF, Check


def check(
    selectors: Selectors,
    *,
    seeds: int = SEEDS_FOR_PROOF,
    first_seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    save: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Check]:
    """Check each task on `seeds` scenes.

    Args:
        out: A run folder in which to keep the attempts; by default they are thrown away.
        save: Store the results beside the tasks, which is what makes a task proven.
    """
    if save and seeds < SEEDS_FOR_PROOF:
        raise BadInput(f"A proof takes at least {SEEDS_FOR_PROOF} seeds. Raise --seeds, or leave out --save.")
    entries, jobs = select(selectors), job_count(jobs)
    noop, reference = find_agents(["noop", "reference"], Conditions())
    with tempfile.TemporaryDirectory(prefix="roboproctor-check-") as temporary:
        plan = Plan(
            folder=RunFolder(out or temporary),
            entries=entries,
            agents=[noop, reference],
            settings=[Setting.parse("standard")],
            seeds=seeds,
            first_seed=first_seed,
            repeats=1,
            time_limit=TIME_LIMIT,
            slowdown=1.0,
            conditions=Conditions(),
        )
        solved = replace(plan, entries=[entry for entry in entries if entry.task.reference])
        unsolved = replace(
            plan, entries=[entry for entry in entries if not entry.task.reference], agents=[noop]
        )
        records = [
            record for part in (solved, unsolved) if part for record in carry_out(part, jobs, progress)
        ]
        for record in {r.task: r for r in records if r.ceiling and r.exit_code}.values():
            printed = (plan.folder.path / place_of(record) / OUTPUT).read_bytes()
            log.warning("The reference of %s crashed: %s", record.task, last_line(printed))
        inexact = {
            replay.task for replay in replay_all(plan.folder, records, jobs, progress) if not replay.exact
        }
    for task, reason in {(r.task, r.reason): None for r in records if r.outcome == "no_verdict"}:
        log.warning("%s has no verdict: %s", task, reason)

    def idle(entry: Entry, workers: Workers) -> bool | None:
        try:
            with workers.start(entry, "idle", seed=first_seed) as worker:
                return bool(worker.receive()["met"])
        except HostError as error:
            log.warning("%s could not be left idle: %s", entry.task.id, error)
            return None

    suites = dict.fromkeys(entry.suite for entry in entries)
    idled = for_each(
        entries, idle, suites=suites, cameras=False, jobs=jobs, label="Idling", progress=progress
    )
    passed = Counter((r.task, r.agent) for r in records if r.outcome == "passed")
    lost = Counter(r.task for r in records if r.outcome == "no_verdict")
    checks = [
        Check(
            task=task,
            seeds=seeds,
            reference_passed=passed[task, reference.name],
            noop_passed=passed[task, noop.name],
            idle_passed=bool(idle_passed),
            replay_exact=task not in inexact,
            no_verdict=lost[task] + (idle_passed is None),
        )
        for task, idle_passed in zip((entry.task.id for entry in entries), idled, strict=True)
    ]
    for suite in suites if save else ():
        if judged := [one for one in checks if one.task in suite.tasks and not one.no_verdict]:
            proofs.store(suite, judged)
    return checks
