"""List the files that a run's report is made from. An analysis that reads another file must add it here."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from roboproctor.exam.analysis import diagnoses
from roboproctor.exam.analysis.methods import LABELS, had_practice_scene
from roboproctor.exam.analysis.stamps import WatchedFiles
from roboproctor.exam.analysis.transfer import PROGRAM
from roboproctor.exam.attempt.attempt import BRIEF, WORKSPACE
from roboproctor.exam.gateway.transcript import FILE as TRANSCRIPT
from roboproctor.exam.runs.archive import is_unpacked
from roboproctor.exam.runs.folder import ATTEMPTS, MANIFEST, RECORD, TRANSFER, RunFolder
from roboproctor.exam.worker.jobs import CALLS

MIN_ATTEMPTS = 1000
_GROUP_DEPTH = 4
"""How far below `ATTEMPTS` the folders lie that hold attempts: suite, task, agent and setting."""
_FOLDERS_A_WATCH = 100
"""Watches are what is shared out among the cores, so none should be large."""

_Listing = tuple[str, list[str]]
"""A folder whose entries matter, relative to the run, and the files in it that are read."""


def may_have_index(source: Path) -> bool:
    """Return whether a source is a large run folder that did not come out of a submission."""
    with suppress(OSError):
        if source.is_dir() and not is_unpacked(source):
            return any(islice(RunFolder(source).places(), MIN_ATTEMPTS - 1, None))
    return False


def watches(run: Path) -> list[WatchedFiles]:
    """Return all that a report reads of a run. The list itself depends only on what is in it.

    Raises:
        OSError: If a folder of attempts cannot be listed.
    """
    folders_by_files = defaultdict(list)
    for folder, files in _listings(run):
        folders_by_files[tuple(files)].append(os.fsencode(folder))
    # The run's own folder is not listed, since storing the index changes it.
    found = [WatchedFiles.of_files([MANIFEST, LABELS, TRANSFER, Path(TRANSFER, MANIFEST)])]
    for names, folders in folders_by_files.items():
        for first in range(0, len(folders), _FOLDERS_A_WATCH):
            found.append(
                WatchedFiles(folders[first : first + _FOLDERS_A_WATCH], [*map(os.fsencode, names)], True)
            )
    return found


def _listings(run: Path) -> Iterator[_Listing]:
    yield diagnoses.FOLDER, [file.name for file in diagnoses.files_in(run)]
    transferred = (run / TRANSFER / MANIFEST).is_file()
    always = [RECORD, CALLS, BRIEF, *[PROGRAM] * transferred]
    for folder, names, is_group in _tree(run, ATTEMPTS):
        if not is_group:
            yield folder, names
            continue
        with_practice = [name for name in names if had_practice_scene(f"{run}/{folder}/{name}")]
        files = [f"{name}/{file}" for name in names for file in always]
        yield folder, files + [f"{name}/{TRANSCRIPT}" for name in with_practice]
        for name in with_practice:
            yield from _workspace(run, f"{folder}/{name}/{WORKSPACE}")
    for folder, names, is_group in _tree(run, f"{TRANSFER}/{ATTEMPTS}") if transferred else ():
        yield folder, [f"{name}/{RECORD}" for name in names] if is_group else names


def _tree(run: Path, folder: str, depth: int = _GROUP_DEPTH) -> Iterator[tuple[str, list[str], bool]]:
    """Walk down to the folders that hold attempts, as `RunFolder.places` does.

    Yields:
        Each folder, its entries that are not walked into, and whether those are attempts.
    """
    try:
        with os.scandir(f"{run}/{folder}") as listing:
            entries = sorted((entry.name, depth > 0 and entry.is_dir()) for entry in listing)
    except (FileNotFoundError, NotADirectoryError):
        entries = []
    yield folder, [name for name, walked in entries if not walked], depth == 0
    for name in (name for name, walked in entries if walked):
        yield from _tree(run, f"{folder}/{name}", depth - 1)


def _workspace(run: Path, folder: str) -> list[_Listing]:
    below = os.walk(f"{run}/{folder}")
    return [(parent.removeprefix(f"{run}/"), sorted(files)) for parent, _, files in below] or [(folder, [])]
