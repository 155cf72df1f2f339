"""Keep an index of a run's attempts up to date in the background, so that no page waits for all of them."""

import copy
import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import AttemptFacts, facts_from_record
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.runs.folder import MANIFEST, RECORD, RunFolder
from roboproctor.exam.runs.planned import Slot
from roboproctor.viewer.site import Site

log = logging.getLogger(__name__)

FIRST_WAIT_SECONDS, MIN_PAUSE_SECONDS, RECHECK_SECONDS = 0.5, 1.0, 0.05
_Stamp = tuple[int, int]
"""A file's inode, and the time of its last change. Unlike an mtime, no copy carries it over."""


def _stamp(path: str | Path) -> _Stamp:
    status = os.lstat(path)
    return status.st_ino, status.st_ctime_ns


def _has_links(folder: str) -> bool:
    """Return whether a folder is a link or holds one. This is far quicker than resolving its paths."""
    with os.scandir(folder) as entries:
        return any(entry.is_symlink() for entry in entries) or os.path.islink(folder)  # noqa: PTH114


class RunSnapshot(NamedTuple):
    """A run's attempts at one moment.

    Attributes:
        version: Changes whenever the index does.
        attempts: The attempts, labelled. The missing ones are included once all have been read.
        notes: What differs between the attempts, and which could not be read.
        reading: Whether the first scan of the run is still going.
    """

    version: str
    attempts: list[AttemptFacts]
    notes: list[str]
    reading: bool


class RunIndex:
    """The attempts of one run, which a thread rescans until `closed` is set.

    Creating one waits at most `FIRST_WAIT_SECONDS` for the first scan.
    """

    def __init__(self, site: Site, path: Path, closed: threading.Event) -> None:
        self._site, self._folder, self._closed = site, RunFolder(path), closed
        self._folder.require_manifest()
        self._manifest = self._folder.manifest()
        self._attempts: dict[str, tuple[_Stamp, Slot, AttemptFacts]] = {}
        self._missing: list[Slot] = []
        self._problems: dict[str, str] = {}
        self._denied: list[str] = []
        self._seen: dict[Path, _Stamp] = {}  # In the order in which they were last read.
        self._places: dict[Path, set[str]] = {}
        self._counted_at = -1
        self._changes, self._snapshot = 0, RunSnapshot("", [], [], True)
        self._read_once, self._scanning = threading.Event(), threading.Lock()
        self._created, self._scan_seconds = time.time_ns(), 0.0
        threading.Thread(target=self._follow, name="index", daemon=True).start()
        self._read_once.wait(FIRST_WAIT_SECONDS)

    @property
    def version(self) -> str:
        """A text that changes whenever the index does."""
        return f"{self._created}-{self._changes}-{self._read_once.is_set()}"

    def snapshot(self) -> RunSnapshot:
        """Return the attempts that have been read so far."""
        if (version := self.version) != self._snapshot.version:
            attempts = [copy.copy(attempt) for _, _, attempt in list(self._attempts.values())]
            stored = {attempt.slot for attempt in attempts} if self._missing else set()
            attempts += missing.facts_for_run(
                attempts, [slot for slot in self._missing if slot not in stored]
            )
            notes = [*self._denied, *label_differences(attempts), *list(self._problems.values())[:5]]
            self._snapshot = RunSnapshot(version, attempts, notes, not self._read_once.is_set())
        return self._snapshot

    def refresh(self) -> None:
        """Scan the run now if that is quick, so that a page which is loaded after a change shows it."""
        quick = self._read_once.is_set() and self._scan_seconds < FIRST_WAIT_SECONDS
        if quick and self._scanning.acquire(timeout=FIRST_WAIT_SECONDS):
            self._scanning.release()
            scan = threading.Thread(target=self._update, name="index", daemon=True)
            scan.start()
            scan.join(FIRST_WAIT_SECONDS)  # Many attempts may have come since the last scan.

    def _follow(self) -> None:
        while not self._closed.is_set():
            self._update()
            pause = 5 * self._scan_seconds if self._read_once.is_set() else 0
            self._read_once.set()
            self._closed.wait(max(MIN_PAUSE_SECONDS, pause))

    def _update(self) -> None:
        with self._scanning:
            began, denied = time.monotonic(), []
            try:
                self._scan()
                self._count_missing()
            except PermissionError as error:
                denied = [f"Only part of the run is counted, since {error.filename} cannot be read."]
            except (OSError, BadInput) as error:  # Such as a folder that went while it was listed.
                log.debug("%s", error)
            self._changes += denied != self._denied
            self._denied = denied
            self._scan_seconds = time.monotonic() - began

    def _scan(self) -> None:
        """Read the folders that changed. Storing or deleting an attempt changes the folder that it is in."""
        self._site.require_inside(self._folder.path / MANIFEST)
        if (manifest := self._folder.manifest()) != self._manifest:
            if replace(manifest, planned=None) != replace(self._manifest, planned=None):
                # An attempt's facts draw on the manifest. The old ones stay until they are read again.
                self._attempts = {place: ((0, 0), *rest[1:]) for place, rest in self._attempts.items()}
                self._seen.clear()
            self._manifest, self._changes = manifest, self._changes + 1
        parents: Iterable[Path] = self._folder.groups()
        if self._places:  # The first scan reads as it lists, so that the first page has attempts to show.
            for gone in self._places.keys() - set(parents := list(parents)):
                self._keep_only(gone, set())
        for parent in parents:
            if self._seen.get(parent) != _stamp(parent):
                self._read(parent)
        # A record that is edited or deleted by itself leaves that folder as it was, so all are read in turn.
        until = time.monotonic() + RECHECK_SECONDS
        for parent in list(self._seen):
            if time.monotonic() < until:
                self._read(parent)

    def _count_missing(self) -> None:
        if self._counted_at != self._changes:
            absent = self._folder.missing(slot for _, slot, _ in self._attempts.values())
            self._changes += absent != self._missing
            self._missing, self._counted_at = absent, self._changes

    def _keep_only(self, parent: Path, present: set[str]) -> None:
        """Forget the attempts that have been deleted from `parent`."""
        for place in self._places.get(parent, set()) - present:
            self._attempts.pop(place, None)
            self._problems.pop(place, None)
            self._changes += 1
        self._places[parent] = present
        self._seen.pop(parent, None)

    def _read(self, parent: Path) -> None:
        where, seen, present = parent.relative_to(self._folder.path), _stamp(parent), {}
        for entry in os.scandir(parent) if self._site.contains(parent) else ():
            with suppress(FileNotFoundError, NotADirectoryError):
                present[f"{where}/{entry.name}"] = _stamp(f"{entry.path}/{RECORD}")
        self._keep_only(parent, set(present))
        for place, stamp in present.items():
            if not self._closed.is_set() and self._attempts.get(place, (None,))[0] != stamp:
                self._read_attempt(place, stamp)
        if time.time_ns() - seen[1] > 2e9:  # A newer stamp could hide a later change.
            self._seen[parent] = seen

    def _read_attempt(self, place: str, stamp: _Stamp) -> None:
        try:
            if _has_links(f"{self._folder.path}/{place}"):  # `_read` has checked the folders above it.
                self._site.require_no_links_out(self._folder.path / place)
            if record := self._folder.record(Path(place)):
                attempt = facts_from_record(record, str(self._folder.path), place, self._manifest)
                self._attempts[place] = stamp, Slot.of(record), attempt
                self._problems.pop(place, None)
                self._changes += 1
        except BadInput as error:
            self._attempts.pop(place, None)
            self._changes += place not in self._problems
            self._problems[place] = f"{place} is left out. {error}"
