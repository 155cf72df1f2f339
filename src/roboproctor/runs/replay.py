"""Play stored attempts again, each in a fresh process, to show that the record follows from the actions."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from roboproctor.errors import BadInput, HostError
from roboproctor.exam.record import Record
from roboproctor.exam.workers import Workers
from roboproctor.runs.executor import Progress, for_each, job_count
from roboproctor.runs.folder import RunFolder, place_of
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.suite import Suite


@dataclass(frozen=True)
class Replay:
    task: str
    attempt: str
    """Its folder, relative to the run."""
    exact: bool
    problem: str | None


def entries_of(records: Iterable[Record]) -> dict[str, Entry]:
    """The tasks of stored attempts, by id."""
    suites: dict[str, Suite] = {}
    entries, lost = {}, {}
    for record in records:
        suite = suites.setdefault(record.source, Suite(record.source))
        # A record must not be able to make us run whatever file it names.
        if not suite.folder and not (
            Path(suite.source).is_file() and suite.fingerprint == record.fingerprint
        ):
            lost[record.task] = suite.source  # Unless a later attempt found the file in its new place.
        elif record.task not in suite.tasks:
            raise BadInput(f"{suite.source} has no task {record.task}. Use the release that made the run.")
        else:
            entries[record.task] = Entry(
                suite.tasks[record.task], suite, (record.task_version, record.exam_version)
            )
    for task in lost.keys() - entries.keys():
        raise BadInput(f"{task} came from {lost[task]}, which has gone or changed. Put it back.")
    return entries


def verify(
    run: str | os.PathLike[str], *, jobs: int | None = None, progress: Progress | None = None
) -> list[Replay]:
    """Replay every attempt that has a verdict, and compare its track, last state and stages to the bit."""
    folder = RunFolder(run)
    return replay_all(folder, folder.records(), job_count(jobs), progress)


def replay_all(
    folder: RunFolder, records: list[Record], jobs: int, progress: Progress | None
) -> list[Replay]:
    judged = [record for record in records if record.outcome != "no_verdict"]
    entries = entries_of(judged)

    def replay(record: Record, workers: Workers) -> Replay:
        entry = entries[record.task]
        problem = _difference(record, entry, folder, workers)
        if problem and entry.suite.fingerprint != record.fingerprint:
            problem += f" (the task has changed since roboproctor {record.versions['roboproctor']} made this)"
        return Replay(record.task, str(place_of(record)), problem is None, problem)

    suites = (entry.suite for entry in entries.values())
    return for_each(
        judged, replay, suites=suites, cameras=False, jobs=jobs, label="Replays", progress=progress
    )


def _difference(record: Record, entry: Entry, folder: RunFolder, workers: Workers) -> str | None:
    try:
        with workers.start(
            entry,
            "replay",
            seed=record.seed,
            folder=str(folder.path / place_of(record)),
            steps=record.steps,
            exam_version=record.exam_version,
        ) as worker:
            again = worker.receive()
    except HostError as error:
        return str(error)
    if again["scene"] != record.scene:
        return "the scene differs"
    if not again["same_track"]:
        return "the track differs"
    if again["digest"] != record.digest:
        return "the last state differs"
    steps = [(standing["first_step"], standing["step"]) for standing in again["standings"]]
    if steps != [(stage.first_step, stage.step) for stage in record.stages]:
        return "the stages differ"
    if any(
        stage.touched not in (None, s["touched"])
        for stage, s in zip(record.stages, again["standings"], strict=True)
    ):
        return "the touches differ"
    if (again["broken_rule"], again["measures"]) != (record.broken_rule, record.measures):
        return "the broken rule or the measures differ"
    return None if again["met"] == (record.outcome == "passed") else "the outcome differs"
