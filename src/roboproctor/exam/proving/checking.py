"""`roboproctor check`: prove that a task's reference passes, doing nothing fails, and replays are exact."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from roboproctor.errors import BadInput, HostError
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.registry import find_agents
from roboproctor.exam.attempt.attempt import Attempt
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.proving.confirming import measure
from roboproctor.exam.proving.trials import Trials
from roboproctor.exam.runs.executor import OnProgress, for_each, job_count
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.plan import TIME_LIMIT, Plan
from roboproctor.exam.runs.replay import replay_all
from roboproctor.exam.runs.scheduler import execute
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host.system import require_linux
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry, Selectors, select
from roboproctor.suites.proofs import Proof, TaskCheck, seeds_needed


def check(
    selectors: Selectors,
    *,
    seeds: int | None = None,
    first_seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    save: bool = False,
    jobs: int | None = None,
    progress: OnProgress | None = None,
) -> list[TaskCheck]:
    """Check that tasks are sound, and find those that blind programs pass.

    The reference and `noop` sit each scene, and an attempt on each scene is replayed. The task is then left
    idle until its horizon, played by blind programs, and searched for states that break its rules.

    Args:
        selectors: Task ids, suite names, globs, `core`, or paths of task files.
        seeds: How many scenes of each task to try. By default, as many as its proof takes: 10, or 5 if its
            reference is slow.
        first_seed: The seed of the first of them.
        out: A run folder in which to keep the attempts. By default they are thrown away.
        save: Whether to store the results beside the tasks, which is what makes a task proven.
        jobs: How many attempts or trials to make at once. By default, half the cores.
        progress: Called with a label, how many are done, and how many there are.

    Returns:
        What was found of each task, in the order of selection. See its `sound` and its `notes`.

    Raises:
        BadInput: A selector matches nothing, or `save` was asked for with too few seeds.
        HostError: No suite's simulator could be started.
    """
    require_linux()
    entries, jobs = select(selectors), job_count(jobs)
    needed = {entry.task.id: seeds_needed(entry.task) for entry in entries}
    if save and seeds is not None and seeds < (most := max(needed.values())):
        raise BadInput(f"A proof takes at least {most} seeds. Raise --seeds, or leave out --save.")
    counts = needed if seeds is None else dict.fromkeys(needed, seeds)
    suites = dict.fromkeys(entry.suite for entry in entries)
    # Both are read now: a file may be edited while the check runs, and a damaged one should stop it early.
    sources = {suite: proofs.source_digest(suite) for suite in suites}
    earlier = {id: proof for suite in suites if save for id, proof in proofs.read(suite).items()}

    def run_trials(trials: Trials, workers: WorkerPool) -> tuple[TaskCheck, Proof | None]:
        found, entry = trials.check(workers), trials.entry
        if found.no_verdict or not save:
            return found, None
        try:
            behaviour = measure(entry, first_seed, workers)
        except HostError as error:
            return replace(found, no_verdict=1, notes=[*found.notes, f"No verdict: {error}"]), None
        proof = Proof(found, entry.task.version, sources[entry.suite], behaviour)
        if _changed_within_a_version(earlier.get(entry.task.id), proof):
            note = "It behaves differently than in its last proof. If anyone has sat it, raise its `version`."
            found = replace(found, notes=[*found.notes, note])
        return found, proof

    with tempfile.TemporaryDirectory(prefix="roboproctor-check-") as temporary:
        sat = _sit_and_replay(entries, RunFolder(out or temporary), first_seed, counts, jobs, progress)
        tried = for_each(
            sat, run_trials, suites=suites, cameras=False, jobs=jobs, label="Trials", progress=progress
        )
    for suite in suites:
        if made := [
            proof for entry, (_, proof) in zip(entries, tried, strict=True) if proof and entry.suite == suite
        ]:
            proofs.store(suite, made)
    return [found for found, _ in tried]


class _TaskByTaskPlan(Plan):
    """A plan that finishes one task before the next, so that its model is compiled once."""

    def __iter__(self) -> Iterator[Attempt]:
        return iter(sorted(super().__iter__(), key=lambda attempt: attempt.entry.task.id))


def _sit_and_replay(
    entries: Sequence[Entry],
    folder: RunFolder,
    first_seed: int,
    seeds: Mapping[str, int],
    jobs: int,
    progress: OnProgress | None,
) -> list[Trials]:
    """Have the references and `noop` sit every scene, and replay one attempt of each scene.

    Args:
        seeds: By task id, how many scenes it has.
    """
    noop, reference = find_agents(["noop", "reference"], Conditions())
    alike: dict[tuple[int, bool], list[Entry]] = defaultdict(list)
    for entry in entries:
        alike[seeds[entry.task.id], bool(entry.task.reference)].append(entry)
    records: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for (count, solved), part in alike.items():
        plan = _TaskByTaskPlan(
            folder=folder,
            entries=part,
            agents=[noop, reference] if solved else [noop],
            settings=[Setting.parse("standard")],
            seeds=count,
            first_seed=first_seed,
            repeats=1,
            time_limit=TIME_LIMIT,
            slowdown=1.0,
            conditions=Conditions(),
        )
        for record in execute(plan, jobs, progress):
            records[record.task, record.agent].append(record)

    ids = [entry.task.id for entry in entries]
    longest = [record for id in ids for record in records[id, reference.name] or records[id, noop.name]]
    problems = defaultdict(list)
    for replay in replay_all(folder, longest, jobs, progress):
        if not replay.exact:
            problems[replay.task].append(str(replay.problem))
    return [
        Trials(entry, folder.path, records[id, reference.name], records[id, noop.name], problems[id])
        for id, entry in zip(ids, entries, strict=True)
    ]


def _changed_within_a_version(before: Proof | None, now: Proof) -> bool:
    """Return whether two proofs of one version of a task saw different worlds on the same scene."""
    if not (before and before.behaviour and now.behaviour):
        return False
    return before.behaviour.seed == now.behaviour.seed and before.behaviour.world != now.behaviour.world
