"""Check a run's list of attempts: against its plan, its ledger, and each other."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs import ledger
from roboproctor.exam.runs.ledger import DAMAGED, LEDGER, LedgerEntry
from roboproctor.exam.runs.manifest import Manifest
from roboproctor.exam.runs.planned import Slot
from roboproctor.exam.worker.jobs import CALLS

Records = Mapping[str, Record]
"""A run's records, by each attempt's folder relative to the run."""
Fault = tuple[str, str]
"""The folder or file that is at fault, and how."""

DISTINCT_CALLS = 5
"""With this many calls, each timed to 10 microseconds, two call logs are equal only if one is a copy."""


def check_plan(records: Records, manifest: Manifest) -> Iterator[Fault]:
    """Yield a fault for each attempt that the run's plan does not include."""
    for where, record in records.items():
        if manifest.planned is None:
            if record.exam_version > 1:
                yield where, "run.json has no plan, which the release that made this attempt always stores"
        elif not any(grid.holds(Slot.of(record)) for grid in manifest.planned):
            yield where, "no command of this run asked for this attempt"


def check_ledger(run: Path, records: Records, lines: Mapping[str, Sequence[LedgerEntry]]) -> Iterator[Fault]:
    """Yield a fault for each attempt that was edited, removed or sat again after it was stored.

    An attempt that the ledger does not list is not a fault, since a run may be killed between storing an
    attempt and listing it.

    Args:
        run: The run folder.
        records: Its records.
        lines: Its ledger's entries for each attempt, from the earliest.
    """
    if any(record.exam_version > 1 for record in records.values()) and not (run / LEDGER).is_file():
        yield LEDGER, "it is missing"
    for where, history in lines.items():
        for line, later in pairwise(history):
            if _has_verdict(line) and later.outcome != DAMAGED:
                yield where, f"it had {line.outcome}, and was removed and sat again"
        last, record = history[-1], records.get(where)
        if record is None and _has_verdict(last):
            yield where, f"it had {last.outcome}, and has been removed"
        elif record and is_listed(record, history):
            now = ledger.hashes_of(run / where)
            if changed := sorted(n for n in {*now, *last.hashes} if now.get(n) != last.hashes.get(n)):
                was = f", as {last.outcome}" * (last.outcome != record.outcome)
                yield where, f"{', '.join(changed)} changed after the attempt was stored{was}"


def is_listed(record: Record, history: Sequence[LedgerEntry]) -> bool:
    """Return whether the last ledger entry for a record's folder is of it, and not of an earlier try."""
    if not history or history[-1].outcome == DAMAGED:
        return False
    return _has_verdict(history[-1]) or record.tries <= history[-1].tries


def _has_verdict(line: LedgerEntry) -> bool:
    return line.outcome in ("passed", "failed")


def check_copies(run: Path, records: Records) -> Iterator[Fault]:
    """Yield a fault for each attempt with the same start, or call log, as another at its scene."""
    scenes = Counter((record.task, record.seed) for record in records.values())
    first: dict[Hashable, str] = {}
    for where, record in records.items():
        if record.outcome == "no_verdict" or scenes[scene := (record.task, record.seed)] < 2:
            continue
        signatures: list[Hashable] = [record.started_at]
        if (record.calls or 0) >= DISTINCT_CALLS and (log := run / where / CALLS).is_file():
            signatures.append(hashlib.sha256(log.read_bytes()).digest())
        if original := {first.setdefault((scene, signature), where) for signature in signatures} - {where}:
            yield where, f"it is a copy of {min(original)}"


def check_agreement(records: Records) -> Iterator[Fault]:
    """Yield a fault for each attempt that describes its task unlike the others at that version.

    This needs no copy of that version of the task.
    """
    described: dict[str, Callable[[Record], Hashable]] = {
        "the robot": lambda r: (r.robot, r.embodiment, r.control_hz),
        "the stages": lambda r: tuple((s.name, s.category, s.kind, s.precise) for s in r.stages),
    }
    tasks = defaultdict(list)
    for where, record in records.items():
        if record.outcome != "no_verdict":
            tasks[record.task, record.task_version, record.fingerprint].append((where, record))
    for attempts in tasks.values():
        for what, describe in described.items():
            usual = Counter(describe(record) for _, record in attempts).most_common(1)[0][0]
            for where, record in attempts:
                if describe(record) != usual:
                    yield where, f"it describes {what} otherwise than the run's other attempts on this task"


def find_gaps(records: Records, manifest: Manifest) -> Iterator[str]:
    """Yield signs that attempts are missing from a run that stored no plan.

    These are gaps that a single command would not have left. They are not faults, since several commands may
    have.
    """
    slots = {Slot.of(record) for record in records.values()}
    for kind, listed, found in (
        ("task", manifest.tasks, {slot.task for slot in slots}),
        ("agent", manifest.agents, {slot.agent for slot in slots}),
    ):
        if absent := sorted(listed.keys() - found):
            yield f"run.json lists the {kind} {absent[0]}{_and_more(len(absent))}, with no attempt"
    seeds = defaultdict(set)
    for slot in slots:
        seeds[slot._replace(seed=0)].add(slot.seed)
    every = sorted({slot.seed for slot in slots})
    if every and (skipped := every[-1] - every[0] + 1 - len(every)):
        seed = next(seed + 1 for seed, after in pairwise(every) if after > seed + 1)
        yield f"its seeds go from {every[0]} to {every[-1]}, and no attempt has {seed}{_and_more(skipped)}"
    if lacking := sorted(row for row, found in seeds.items() if len(found) < len(every)):
        row, count = lacking[0], sum(len(every) - len(seeds[row]) for row in lacking)
        seed = next(seed for seed in every if seed not in seeds[row])
        yield f"others have seed {seed}, and {row.agent} on {row.task} lacks it{_and_more(count)}"


def _and_more(count: int) -> str:
    return f" (and {count - 1} more)" if count > 1 else ""
