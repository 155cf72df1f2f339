"""Play stored attempts again, each in a fresh process, to show that the record follows from the actions."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from roboproctor.errors import BadInput, HostError
from roboproctor.exam.attempt.judging import score_fields, stage_records
from roboproctor.exam.attempt.record import Record, StageRecord
from roboproctor.exam.runs.audit import check_fields, check_value
from roboproctor.exam.runs.executor import OnProgress, for_each, in_threads
from roboproctor.exam.runs.folder import RunFolder, place_of
from roboproctor.exam.runs.replay_cache import ReplayCache
from roboproctor.exam.session.versions import EXAM_VERSION
from roboproctor.exam.worker.channel import JobFailed
from roboproctor.exam.worker.jobs import ACTIONS
from roboproctor.exam.worker.jobs.replay import ReplayActions, ReplayResult
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host.waiting import first_ready
from roboproctor.sim.task import Task
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.suite import SHIPPED, Suite, named_suites

BROKE_OFF = "the replay broke off"
"""The first words of a problem that lies with this machine, and says nothing of the attempt or its task."""
TRUSTED_SUITES = "ROBOPROCTOR_TRUSTED_SUITES"
"""The variable that lists the installed plug-ins on which a submission may be replayed."""
LEAST_SECONDS, SECONDS_PER_SIMULATED_SECOND = 300.0, 10.0
"""A replay's time limit is the first, plus the second for each simulated second of the attempt."""
_PHYSICS = ("the scene differs", "the track differs", "the last state differs")


@dataclass(frozen=True)
class Replay:
    """How one stored attempt stood up to `verify`.

    Attributes:
        task: Its task's id.
        attempt: Its folder, relative to the run.
        exact: Whether it replayed to the bit, and has no fault.
        problem: The first of its faults, or else why it was not replayed.
        replayed: False if it could not be played here as it was made. That alone is not a fault.
        faults: Each way in which the stored files disagree with the replay or with each other.
    """

    task: str
    attempt: str
    exact: bool
    problem: str | None
    replayed: bool = True
    faults: tuple[str, ...] = ()

    def with_faults(self, more: Sequence[str]) -> "Replay":
        """Return this result with more faults. With any fault at all it is not exact."""
        faults = tuple(dict.fromkeys([*self.faults, *more]))
        return replace(self, exact=False, problem=faults[0], faults=faults) if faults else self


def entries_of(records: Iterable[Record], folder: RunFolder | None = None) -> dict[str, Entry]:
    """Return, by id, today's tasks for stored attempts. `as_stored` goes back to a record's own version.

    Args:
        records: The attempts.
        folder: Their run, which knows where a task file was when the run was last resumed.

    Raises:
        BadInput: A task no longer exists, or its task file has gone or changed. Or the run is a submission,
            and the task is not one that those are replayed on.
    """
    suite_at, manifest = cache(Suite), folder and folder.manifest()
    submitted = bool(folder and folder.submitted)
    entries, lost = {}, {}
    for task, source, fingerprint in dict.fromkeys((r.task, r.source, r.fingerprint) for r in records):
        suite = suite_at(_trusted_suite(task) if submitted else source)
        if not suite.folder:
            # A run must not be able to make us run whatever file it names.
            known = [(suite, fingerprint)]
            if manifest and task in manifest.terms:
                known.append((suite_at(manifest.terms[task].source), manifest.tasks.get(task, "")))
            intact = [one for one, text in known if Path(one.source).is_file() and one.fingerprint == text]
            if not intact:
                lost[task] = source  # Unless a later attempt found the file in its new place.
                continue
            suite = intact[0]
        if not suite.find(task):
            raise BadInput(f"{suite.source} has no task {task}. Use the release that made the run.")
        entries[task] = Entry(suite.task(task), suite)
    for task in lost.keys() - entries.keys():
        raise BadInput(
            f"{task} came from {lost[task]}, which has gone or changed. Put it back. Or repeat the run's "
            "command with the file as it is now, which is accepted if the stored attempts still replay."
        )
    return entries


def _trusted_suite(task: str) -> str:
    """Return the installed suite of a submission's task. What its record names as the source is ignored."""
    name = task.partition("/")[0]
    allowed = os.environ.get(TRUSTED_SUITES, "").replace(",", " ").split()
    if name in SHIPPED or (name in allowed and Suite(name) in named_suites()):
        return name
    raise BadInput(
        f"{task} is not a task that comes with roboproctor, and nothing that a submission names is run. If "
        f"you have installed its suite as a plug-in, name that in {TRUSTED_SUITES}."
    )


def available_entries(
    records: Sequence[Record], folder: RunFolder
) -> tuple[dict[str, Entry], dict[str, str]]:
    """Return, by id, the tasks that `entries_of` can give, and why it cannot give each of the others."""
    with suppress(BadInput):
        return entries_of(records, folder), {}
    by_task, entries, absent = defaultdict(list), dict[str, Entry](), {}
    for record in records:
        by_task[record.task].append(record)
    for task, group in by_task.items():
        try:
            entries |= entries_of(group, folder)
        except BadInput as error:
            absent[task] = str(error)
    return entries, absent


def as_stored(entry: Entry, record: Record) -> Entry:
    """Return the entry whose workers build the very scene that `record` was made on."""
    if record.task_version > entry.task.version:
        raise BadInput(f"{place_of(record)} cannot be shown, since {_too_new(record, entry)}.")
    return replace(entry, stored=(record.task_version, min(record.exam_version, EXAM_VERSION)))


def _too_new(record: Record, entry: Entry) -> str | None:
    """Return why this release is too old for a record, or None if it is not."""
    for what, made, known in (
        (record.task, record.task_version, entry.task.version),
        ("the exam", record.exam_version, EXAM_VERSION),
    ):
        if made > known:
            return f"it was made with version {made} of {what}, and {known} is the newest here. Upgrade"
    return None


def replay_all(
    folder: RunFolder,
    records: list[Record],
    jobs: int,
    progress: OnProgress | None,
    entries: Mapping[str, Entry] | None = None,
) -> list[Replay]:
    """Replay each of the records that has a verdict, and return the results in their order.

    Args:
        folder: Their run.
        records: The attempts.
        jobs: How many to replay at once.
        progress: Told of each replay that ends.
        entries: The tasks to replay them on, by id. By default, those that the records name.
    """
    judged = [record for record in records if record.outcome != "no_verdict"]
    tasks = entries_of(judged, folder) if entries is None else entries

    def replay(record: Record, workers: WorkerPool) -> Replay:
        entry = tasks[record.task]
        return _replay(record, entry, partial(_difference, record, entry, folder, workers))

    suites = (tasks[record.task].suite for record in judged)
    return for_each(
        judged, replay, suites=suites, cameras=False, jobs=jobs, label="Replays", progress=progress
    )


def replay_available(
    folder: RunFolder,
    judged: list[Record],
    jobs: int,
    progress: OnProgress | None,
    earlier: ReplayCache | None = None,
) -> list[Replay]:
    """Do what `replay_all` does, but report an attempt as not replayed where this machine is at fault.

    That is so if its task or simulator is not here, or if its replay broke off. Replays that `earlier` holds
    are not played again, and it is told of new ones that are exact.
    """
    entries, absent = available_entries(judged, folder)

    def key_of(record: Record) -> str | None:
        return earlier.key(record, folder.path / place_of(record)) if earlier else None

    keys = {place_of(record): key_of(record) for record in judged if record.task in entries}

    def is_due(record: Record) -> bool:
        return not (earlier and earlier.holds(entries[record.task].suite, keys[place_of(record)]))

    with WorkerPool(cameras=False) as workers:
        for suite in dict.fromkeys(entries[r.task].suite for r in judged if r.task in entries and is_due(r)):
            try:
                workers.prepare(suite)
            except HostError as error:
                absent |= {task: str(error) for task, entry in entries.items() if entry.suite == suite}

        def compare(record: Record, entry: Entry) -> str | None:
            key = keys[place_of(record)]
            if earlier and key and earlier.holds(entry.suite, key):
                earlier.reused.append(key)
                return None
            difference = _difference(record, entry, folder, workers, within_horizon=True)
            if earlier and key and not difference and key == key_of(record):  # Or a file changed meanwhile.
                earlier.add(entry.suite, key)
            return difference

        def replay(record: Record) -> Replay:
            result = Replay(record.task, str(place_of(record)), False, None, replayed=False)
            if why := absent.get(record.task):
                return replace(result, problem=f"not replayed: {why}")
            entry = entries[record.task]
            if _too_new(record, entry) or not (fault := _wrong_length(record, entry, folder)):
                return _replay(record, entry, partial(compare, record, entry), lenient=True)
            if record.task_version == entry.task.version:
                return result.with_faults([fault])
            older = f"it was made with version {record.task_version} of the task, and by today's limits"
            return replace(result, problem=f"not replayed: {older} {fault}")

        return in_threads(judged, replay, jobs, "Replays", progress, workers.close)


def _wrong_length(record: Record, entry: Entry, folder: RunFolder) -> str | None:
    """Return a fault if an attempt has more steps, or less settling, than the installed task allows.

    The other checks take those limits from the attempt's brief, which a stranger could have rewritten.
    """
    try:
        rows = len(np.load(folder.path / place_of(record) / ACTIONS, "r"))
    except (OSError, ValueError, TypeError, EOFError, OverflowError):
        return None  # The replay names that.
    task, steps, hz = entry.task, record.steps or 0, record.control_hz or 0
    if steps > task.horizon * hz + 0.51:
        return f"it has {steps} steps, which is more than the task allows"
    extra = rows - steps - task.settle * hz
    if extra > 0.51 or (extra < -0.51 and not record.blew_up):
        return f"{ACTIONS} has {rows - steps} steps of settling, which is not what the task asks for"
    return None


def _replay(record: Record, entry: Entry, compare: Callable[[], str | None], lenient: bool = False) -> Replay:
    """Return how an attempt stands. `compare` replays it, and gives the first difference from its record."""
    exact = Replay(record.task, str(place_of(record)), True, None)
    described = list(_check_description(record, entry))
    why_not = _too_new(record, entry)
    if not why_not and (difference := compare()):
        if difference.startswith(BROKE_OFF) and lenient:
            why_not = difference
        elif difference.startswith(BROKE_OFF) or record.task_version == entry.task.version:
            return exact.with_faults([difference + _hint(record, entry, difference), *described])
        else:
            why_not = (
                f"it was made with version {record.task_version} of the task, which this release cannot run. "
                f"With the checks of version {entry.task.version}, {difference}"
            )
    if why_not:
        exact = replace(exact, exact=False, problem=f"not replayed: {why_not}", replayed=False)
    return exact.with_faults(described)


def _hint(record: Record, entry: Entry, difference: str) -> str:
    """Return a likely cause of a difference, in brackets, or nothing."""
    if record.exam_version == 1:
        return " (it may have been made on another kind of processor)" * (difference in _PHYSICS)
    return " (the task's source has changed since)" * (entry.suite.fingerprint != record.fingerprint)


def _check_description(record: Record, entry: Entry) -> Iterator[str]:
    """Yield faults in what the record copies from its task, if today's task is still the same one."""
    task, where = entry.task, "the task"
    if entry.suite.fingerprint == record.fingerprint:
        yield from check_fields(record, where, task_version=task.version)
        if record.exam_version > 1:
            yield from check_fields(record, where, family=task.family_id, level=task.level)
        for name in entry.suite.recorded_packages:
            if pinned := entry.suite.pins.get(name):
                yield from check_value(
                    f"the version of {name}", record.versions.get(name), pinned, "its suite"
                )
    if record.task_version == task.version:
        yield from check_fields(record, where, robot=task.robot, embodiment=task.embodiment)
        for stored, stage in zip(record.stages, task.stages, strict=False):
            for field in ("name", "category", "kind", "precise"):
                now = bool(stage.precise) if field == "precise" else getattr(stage, field)
                yield from check_value(
                    f"the {field} of stage {stage.name}", getattr(stored, field), now, where
                )


def time_limit(record: Record, task: Task) -> float:
    """Return the seconds that an attempt's replay may take. No record can claim more than the horizon."""
    steps, hz = record.steps or 0, record.control_hz or 0
    simulated = steps / hz if 0 <= steps < task.horizon * hz else task.horizon
    return LEAST_SECONDS + SECONDS_PER_SIMULATED_SECOND * (simulated + task.settle)


def _difference(
    record: Record, entry: Entry, folder: RunFolder, workers: WorkerPool, within_horizon: bool = False
) -> str | None:
    """Replay an attempt in a worker, and return the first way in which it differs from its record."""
    job = ReplayActions(
        seed=record.seed,
        folder=folder.path / place_of(record),
        steps=record.steps or 0,
        exam_version=record.exam_version,
        within_horizon=within_horizon,
    )
    try:
        with workers.start(as_stored(entry, record), job) as worker:
            if not first_ready([worker], limit := time_limit(record, entry.task)):
                return f"{BROKE_OFF}: it was stopped at its time limit of {limit:.0f} s"
            result = worker.receive(ReplayResult)
    except HostError as error:
        return str(error) if isinstance(error, JobFailed) else f"{BROKE_OFF}: {error}"
    return next((difference for difference, same in _comparisons(record, entry, result) if not same), None)


def _comparisons(record: Record, entry: Entry, result: ReplayResult) -> Iterator[tuple[str, bool]]:
    """Yield each way in which a replay can differ, and whether it is the same. Causes precede effects."""
    again = result.judgement
    same = again.scene == record.scene, result.same_track, again.digest == record.digest
    yield from zip(_PHYSICS, same, strict=True)
    stages = stage_records(entry.task, again)

    def stages_agree(field: Callable[[StageRecord], object]) -> bool:
        return list(map(field, stages)) == list(map(field, record.stages))

    yield "the stages differ", stages_agree(lambda stage: (stage.first_step, stage.step))
    yield "the touches differ", stages_agree(lambda stage: stage.touched)
    recorded = record.broken_rule, record.measures
    yield "the broken rule or the measures differ", (again.broken_rule, again.measures) == recorded
    for name, value in score_fields(entry.task, record.seed, again).items():
        yield f"{name} differs", getattr(record, name) == value
    yield "the outcome differs", again.met == (record.outcome == "passed")
    yield "blew_up differs", again.diverged == record.blew_up
    yield "control_hz differs", again.control_hz == record.control_hz
    yield "a row is out of range, or the robot did not hold still to settle", result.legal_rows
    if record.exam_version > 1:
        yield "the readings differ", stages_agree(lambda stage: (stage.read_at, stage.readings))
