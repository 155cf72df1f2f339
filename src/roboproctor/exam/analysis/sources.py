"""Read attempts from run folders and from tables of rows, such as another machine's export."""

import os
from collections.abc import Iterable
from pathlib import Path

from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import AttemptFacts, of_record
from roboproctor.exam.analysis.merging import AttemptSource, merged, number_repeats
from roboproctor.exam.analysis.naming import set_apart
from roboproctor.exam.analysis.table_source import read_rows
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.planned import Slot
from roboproctor.host.paths import PathLike, user_path

Sources = PathLike | Iterable[PathLike]


def read_attempts(sources: Sources) -> tuple[list[AttemptFacts], list[str]]:
    """All attempts, the missing ones included, and notes on how they were put together."""
    read = [read_source(path) for path in sorted(paths_of(sources))]
    attempts, on_copies = merged(read)
    notes = [*set_apart(attempts), *on_copies, *number_repeats(attempts)]
    kept = set(map(id, attempts)) if any(source.notes for source in read) else set()
    used = (source for source in read if source.notes and not kept.isdisjoint(map(id, source.attempts)))
    return attempts, notes + list(dict.fromkeys(note for source in used for note in source.notes))


def paths_of(sources: Sources) -> list[Path]:
    """Each once, in the order given."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    return list(dict.fromkeys(user_path(source).resolve() for source in given))


def read_source(path: Path) -> AttemptSource:
    """One run folder or table as it stands, before `set_apart`."""
    named_as_table = path.suffix.lower() in (".csv", ".json", ".jsonl", ".parquet")
    if path.is_file() or (named_as_table and not path.exists()):
        return read_rows(path)
    folder, run = RunFolder(path), str(path)
    folder.require_manifest()
    manifest, attempts, slots = folder.manifest(), [], []
    for place, record in folder.stream():
        attempts.append(attempt := of_record(record, run, place, manifest))
        slots.append(attempt.slot if attempt.name == record.agent else Slot.of(record))
    return AttemptSource(attempts, missing.of_run(attempts, folder.missing(slots)))
