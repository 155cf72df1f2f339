"""A run's attempts, read in the background and kept up to date, so that no page waits for all of them."""

import copy
import logging
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

from roboproctor.analysis.attempts import Attempt, of_record, set_apart
from roboproctor.errors import BadInput
from roboproctor.runs.folder import ATTEMPTS, RunFolder
from roboproctor.viewer.site import Site

log = logging.getLogger(__name__)

PATIENCE, LEAST_PAUSE = 0.5, 1.0


class Snapshot(NamedTuple):
    version: str
    attempts: list[Attempt]
    notes: list[str]
    reading: bool


class RunIndex:
    def __init__(self, site: Site, path: Path, closed: threading.Event) -> None:
        self._site, self._folder, self._closed = site, RunFolder(path), closed
        self._folder.require_manifest()
        self._attempts: dict[str, tuple[int, Attempt]] = {}
        self._problems: dict[str, str] = {}
        self._seen: dict[Path, int] = {}
        self._changes, self._snapshot = 0, Snapshot("", [], [], True)
        self._read_once = threading.Event()
        threading.Thread(target=self._follow, name="index", daemon=True).start()
        self._read_once.wait(PATIENCE)

    @property
    def version(self) -> str:
        return f"{id(self)}-{self._changes}-{self._read_once.is_set()}"

    def snapshot(self) -> Snapshot:
        if (version := self.version) != self._snapshot.version:
            attempts = [copy.copy(attempt) for _, attempt in list(self._attempts.values())]
            notes = [*set_apart(attempts), *list(self._problems.values())[:5]]
            self._snapshot = Snapshot(version, attempts, notes, not self._read_once.is_set())
        return self._snapshot

    def _follow(self) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._scan()
            except OSError as error:  # Such as a folder that went while it was listed.
                log.debug("%s", error)
            pause = 5 * (time.monotonic() - began) if self._read_once.is_set() else 0
            self._read_once.set()
            self._closed.wait(max(LEAST_PAUSE, pause))

    def _scan(self) -> None:
        """An attempt arrives by a rename, which changes the time of the folder that it goes into."""
        for parent in self._folder.path.glob(f"{ATTEMPTS}/*/*/*/*"):
            changed = parent.stat().st_mtime_ns
            if self._seen.get(parent) != changed and parent.is_dir() and self._site.holds(parent):
                self._read(parent)
                if time.time_ns() - changed > 2e9:  # Or another may yet arrive within the same tick.
                    self._seen[parent] = changed

    def _read(self, parent: Path) -> None:
        where = parent.relative_to(self._folder.path)
        present = {f"{where}/{entry.name}": entry for entry in os.scandir(parent) if entry.is_dir()}
        for place, entry in present.items():
            stamp = entry.stat().st_mtime_ns
            if self._closed.is_set() or self._attempts.get(place, (None,))[0] == stamp:
                continue
            try:
                self._site.sealed(Path(entry.path))
                if record := self._folder.record(Path(place)):
                    self._attempts[place] = stamp, of_record(record, str(self._folder.path), place)
                    self._problems.pop(place, None)
                    self._changes += 1
            except BadInput as error:
                self._changes += place not in self._problems
                self._problems[place] = f"{place} is left out. {error}"
