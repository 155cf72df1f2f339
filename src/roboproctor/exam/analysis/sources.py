"""Read attempts from run folders and from tables of rows, such as another machine's export."""

from pathlib import Path

from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import AttemptFacts, facts_from_record
from roboproctor.exam.analysis.merging import AttemptSource, merge, number_repeats
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.analysis.source_paths import Sources, paths_of
from roboproctor.exam.analysis.table_source import read_rows
from roboproctor.exam.runs.archive import is_archive
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.planned import Slot


def read_attempts(sources: Sources) -> tuple[list[AttemptFacts], list[str]]:
    """Read, merge and label the attempts of several sources.

    Returns:
        Each attempt once, the missing ones included, and notes on how the sources were put together.
    """
    read = [read_source(path) for path in sorted(paths_of(sources))]
    attempts, copy_notes = merge(read)
    notes = [*label_differences(attempts), *copy_notes, *number_repeats(attempts)]
    kept = set(map(id, attempts)) if any(source.notes for source in read) else set()
    used = (source for source in read if source.notes and not kept.isdisjoint(map(id, source.attempts)))
    return attempts, notes + list(dict.fromkeys(note for source in used for note in source.notes))


def read_source(path: Path) -> AttemptSource:
    """Read one run folder, submission or table, without merging or labelling its attempts."""
    named_as_table = path.suffix.lower() in (".csv", ".json", ".jsonl", ".parquet")
    if (path.is_file() and not is_archive(path)) or (named_as_table and not path.exists()):
        return read_rows(path)
    folder = RunFolder(path)
    run = str(folder.path)
    folder.require_manifest()
    manifest, attempts, slots = folder.manifest(), [], []
    for place, record in folder.stream():
        attempts.append(attempt := facts_from_record(record, run, place, manifest))
        slots.append(attempt.slot if attempt.name == record.agent else Slot.of(record))
    return AttemptSource(attempts, missing.facts_for_run(attempts, folder.missing(slots)))
