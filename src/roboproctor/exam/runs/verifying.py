"""Verify a run: replay its attempts, check its files against each other, and say what they cannot show."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from roboproctor.exam.attempt.record import FORMAT, Record
from roboproctor.exam.gateway.run_budget import LEDGER as SPENDING
from roboproctor.exam.runs import ledger
from roboproctor.exam.runs.audit import roster
from roboproctor.exam.runs.audit.attempt import check_attempt
from roboproctor.exam.runs.audit.model import check_spending
from roboproctor.exam.runs.executor import OnProgress, job_count
from roboproctor.exam.runs.folder import DAMAGED_FIX, RECORD, RunFolder, place, place_of
from roboproctor.exam.runs.manifest import Manifest
from roboproctor.exam.runs.planned import Slot
from roboproctor.exam.runs.replay import Replay, replay_all, replay_available
from roboproctor.exam.runs.replay_cache import ReplayCache
from roboproctor.exam.session.server import MAX_LOGGED_CALLS
from roboproctor.host.storage import Damaged, read_json
from roboproctor.host.system import require_linux

log = logging.getLogger(__name__)

UNPROVABLE = (
    "A run's files cannot prove who or what chose the actions, that the sandbox held, or that no other run "
    "was thrown away. Times, costs and the model are checked only against the run's own logs, which whoever "
    "holds the folder could rewrite together."
)


@dataclass(frozen=True)
class Verification:
    """What `verify_run` found.

    Attributes:
        replays: One for each attempt with a verdict, and one for any other folder or file that has a fault.
        judged: How many attempts have a verdict.
        warnings: What is not a fault, but limits what the run shows.
        records: The records that were checked, by folder. A run that is going on may have more by now.
    """

    replays: list[Replay]
    judged: int
    warnings: list[str]
    records: dict[str, Record] = field(default_factory=dict)

    @property
    def sound(self) -> bool:
        """Whether nothing in the run has a fault."""
        return not any(replay.faults for replay in self.replays)


def verify(
    run: str | os.PathLike[str], *, jobs: int | None = None, progress: OnProgress | None = None
) -> list[Replay]:
    """Replay every attempt that has a verdict, and check its record against the replay and the run's logs.

    The run is sound if no result has `faults`. What is not a fault but limits what the run shows, such as a
    planned attempt that was never sat, is logged as a warning. docs/verify.md lists the checks.

    Args:
        run: The path of a run folder, or of a submission.
        jobs: How many replays to run in parallel. By default, half the cores.
        progress: A function that is called with a label, the number of replays done, and their total.

    Returns:
        A `Replay` for each attempt with a verdict, and then one for each other folder or file with a fault,
        such as an attempt that was removed. Each has:

        - `task`, `attempt`: the task's id, and the folder relative to the run.
        - `exact`: whether it replayed to the bit, and has no fault.
        - `replayed`: False if it could not be played here as it was made, which is not a fault.
        - `faults`: each fault, as a sentence.
        - `problem`: the first fault, or else why it was not replayed, or else None.

    Raises:
        BadInput: If `run` is not a run folder, a record is damaged, or a task file has gone or changed.
        HostError: If this machine cannot prepare any of the run's suites.
    """
    found = verify_run(run, jobs=jobs, progress=progress)
    for warning in found.warnings:
        log.warning("%s", warning)
    return found.replays


def verify_run(
    run: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    progress: OnProgress | None = None,
    lenient: bool = False,
    earlier: ReplayCache | None = None,
) -> Verification:
    """Do what `verify` does, but return the warnings with the results instead of logging them.

    If `lenient`, and for any submission, no single attempt raises an error. One whose task or simulator this
    machine lacks, or whose replay broke off, is reported as not replayed, and a damaged record as a fault.
    Replays that `earlier` holds are then not played again. Every other check is always made.
    """
    require_linux()
    folder, jobs = RunFolder(run), job_count(jobs)
    folder.require_manifest()
    # The run may still be going. In this order, all that is listed is stored, and all that is stored planned.
    lines = ledger.read(folder.path)
    lenient = lenient or folder.submitted
    records, faults = _read_records(folder, lenient)
    manifest = folder.manifest()

    for where, record in records.items():
        faults[where] += check_attempt(record, folder.path / where, manifest)
    for where, fault in (
        *roster.check_plan(records, manifest),
        *roster.check_copies(folder.path, records),
        *roster.check_agreement(records),
        *roster.check_ledger(folder.path, records, lines),
        *((SPENDING, fault) for fault in check_spending(folder.path, list(records.values()))),
    ):
        faults[where].append(fault)

    judged = sorted((record for record in records.values() if record.outcome != "no_verdict"), key=Slot.of)
    replay = partial(replay_available, earlier=earlier) if lenient else replay_all
    replays = [one.with_faults(faults.pop(one.attempt)) for one in replay(folder, judged, jobs, progress)]
    others = [
        Replay("/".join(Path(where).parts[1:3]), where, False, None, replayed=False).with_faults(found)
        for where, found in sorted(faults.items())
        if found
    ]
    warnings = [
        *_coverage_warnings(folder, records, manifest, lines),
        *_skipped_checks(judged, records, manifest, lines),
    ]
    return Verification(replays + others, len(judged), warnings, records)


def _read_records(folder: RunFolder, lenient: bool) -> tuple[dict[str, Record], dict[str, list[str]]]:
    """Return the records that are in their right folders, and the faults of the other folders."""
    records, faults = {}, defaultdict[str, list[str]](list)
    for where in folder.places():
        try:
            record = read_json(folder.path / where / RECORD, Record, FORMAT, DAMAGED_FIX)
        except FileNotFoundError:
            if (folder.path / where).is_dir():
                faults[str(where)].append(f"{RECORD} is missing")
        except NotADirectoryError:
            pass
        except Damaged:
            if not lenient:
                raise
            faults[str(where)].append(f"{RECORD} cannot be read")
        else:
            if place_of(record) == where:
                records[str(where)] = record
            else:
                faults[str(where)].append(f"it holds the record of {place_of(record)}")
    return records, faults


def _coverage_warnings(
    folder: RunFolder,
    records: roster.Records,
    manifest: Manifest,
    lines: Mapping[str, Sequence[ledger.LedgerEntry]],
) -> Iterator[str]:
    """Yield warnings about attempts that are missing, have no verdict, or were sat again."""
    if missing := folder.missing(map(Slot.of, records.values())):
        yield (
            f"The run planned {_attempts(len(missing))} of which it has no record, "
            f"such as {place(*missing[0])}. If the run was interrupted, repeat its command."
        )
    if unjudged := [where for where, record in records.items() if record.outcome == "no_verdict"]:
        yield (
            f"There is no verdict for {_attempts(len(unjudged))}, such as {unjudged[0]}. "
            "The files cannot show that the fault named as the reason took place."
        )
    if set_aside := [
        where for where, found in lines.items() if any(s.outcome == ledger.DAMAGED for s in found)
    ]:
        yield f"A damaged record was set aside for {_attempts(len(set_aside))}, such as {set_aside[0]}."
    if manifest.planned is None:
        for gap in roster.find_gaps(records, manifest):
            yield f"Attempts may be missing: {gap}."


def _skipped_checks(
    judged: Sequence[Record],
    records: roster.Records,
    manifest: Manifest,
    lines: Mapping[str, Sequence[ledger.LedgerEntry]],
) -> Iterator[str]:
    """Yield warnings about checks that could not be made."""
    if manifest.planned is None:
        yield (
            "The release that made this run stored no plan, and left claims and rows out of its call logs. "
            "So a deleted attempt, an edited claim, or other actions than the agent's may not show."
        )
    elif unlisted := [w for w, record in records.items() if not roster.is_listed(record, lines.get(w, ()))]:
        yield (
            f"{ledger.LEDGER} does not list {_attempts(len(unlisted))}, such as {unlisted[0]}. "
            "There, an edit shows only if the logs contradict it."
        )
    if cut := sum((record.calls or 0) > MAX_LOGGED_CALLS for record in judged):
        yield f"The call log of {_attempts(cut)} stops at {MAX_LOGGED_CALLS} calls, so no count is checked."


def _attempts(count: int) -> str:
    return f"{count} attempt{'s' * (count != 1)}"
