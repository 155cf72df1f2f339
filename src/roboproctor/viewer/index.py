"""Keep an index of a run's attempts up to date in the background, so that no page waits for all of them."""

import copy
import logging
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import missing
from roboproctor.exam.analysis.attempts import AttemptFacts, facts_from_record
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.runs.folder import ATTEMPTS, MANIFEST, RunFolder
from roboproctor.exam.runs.planned import Slot
from roboproctor.viewer.site import Site

log = logging.getLogger(__name__)

FIRST_WAIT_SECONDS, MIN_PAUSE_SECONDS = 0.5, 1.0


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
        self._attempts: dict[str, tuple[int, Slot, AttemptFacts]] = {}
        self._missing: list[Slot] = []
        self._problems: dict[str, str] = {}
        self._seen: dict[Path, int] = {}
        self._places: dict[Path, set[str]] = {}
        self._counted_at = -1
        self._changes, self._snapshot = 0, RunSnapshot("", [], [], True)
        self._read_once = threading.Event()
        threading.Thread(target=self._follow, name="index", daemon=True).start()
        self._read_once.wait(FIRST_WAIT_SECONDS)

    @property
    def version(self) -> str:
        """A text that changes whenever the index does."""
        return f"{id(self)}-{self._changes}-{self._read_once.is_set()}"

    def snapshot(self) -> RunSnapshot:
        """Return the attempts that have been read so far."""
        if (version := self.version) != self._snapshot.version:
            attempts = [copy.copy(attempt) for _, _, attempt in list(self._attempts.values())]
            stored = {attempt.slot for attempt in attempts} if self._missing else set()
            attempts += missing.facts_for_run(
                attempts, [slot for slot in self._missing if slot not in stored]
            )
            notes = [*label_differences(attempts), *list(self._problems.values())[:5]]
            self._snapshot = RunSnapshot(version, attempts, notes, not self._read_once.is_set())
        return self._snapshot

    def _follow(self) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._scan()
                self._count_missing()
            except (OSError, BadInput) as error:  # Such as a folder that went while it was listed.
                log.debug("%s", error)
            pause = 5 * (time.monotonic() - began) if self._read_once.is_set() else 0
            self._read_once.set()
            self._closed.wait(max(MIN_PAUSE_SECONDS, pause))

    def _scan(self) -> None:
        """Read the folders that changed. Storing an attempt changes the mtime of the folder that it is in."""
        self._site.require_inside(self._folder.path / MANIFEST)
        if (manifest := self._folder.manifest()) != self._manifest:
            self._manifest, self._changes = manifest, self._changes + 1
        parents = list(self._folder.path.glob(f"{ATTEMPTS}/*/*/*/*"))
        for gone in self._places.keys() - set(parents):
            self._keep_only(gone, set())
        for parent in parents:
            changed = parent.stat().st_mtime_ns
            if self._seen.get(parent) != changed and parent.is_dir() and self._site.contains(parent):
                self._read(parent)
                if time.time_ns() - changed > 2e9:  # A newer mtime could hide a later change.
                    self._seen[parent] = changed

    def _count_missing(self) -> None:
        if self._counted_at != self._changes:
            absent = self._folder.missing(slot for _, slot, _ in self._attempts.values())
            self._changes += absent != self._missing
            self._missing, self._counted_at = absent, self._changes

    def _keep_only(self, parent: Path, present: set[str]) -> None:
        """Forget the attempts that have been deleted from `parent`."""
        for place in self._places.get(parent, set()) - present:
            self._attempts.pop(place, None)
            self._changes += 1
        self._places[parent] = present

    def _read(self, parent: Path) -> None:
        where = parent.relative_to(self._folder.path)
        present = {f"{where}/{entry.name}": entry for entry in os.scandir(parent) if entry.is_dir()}
        self._keep_only(parent, set(present))
        for place, entry in present.items():
            stamp = entry.stat().st_mtime_ns
            if self._closed.is_set() or self._attempts.get(place, (None,))[0] == stamp:
                continue
            try:
                self._site.require_no_links_out(Path(entry.path))
                if record := self._folder.record(Path(place)):
                    attempt = facts_from_record(record, str(self._folder.path), place, self._manifest)
                    self._attempts[place] = stamp, Slot.of(record), attempt
                    self._problems.pop(place, None)
                    self._changes += 1
            except BadInput as error:
                self._changes += place not in self._problems
                self._problems[place] = f"{place} is left out. {error}"
