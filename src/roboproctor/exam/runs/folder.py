"""The run folder. An attempt appears in it whole or not at all, by one rename."""

import hashlib
import logging
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.record import FORMAT, Record
from roboproctor.exam.runs import archive, ledger
from roboproctor.exam.runs.manifest import Manifest
from roboproctor.exam.runs.planned import MAX_ATTEMPTS, Grid, Slot, compact
from roboproctor.host.paths import user_path
from roboproctor.host.storage import INDEX, Damaged, read_json, sole_writer, write_json

log = logging.getLogger(__name__)

MANIFEST, RECORD, ATTEMPTS, STAGING = "run.json", "record.json", "attempts", ".staging"
DAMAGED = "damaged"
TRANSFER = "transfer"
"""The folder in a run that holds the run of its handed-in programs."""
DAMAGED_FIX = "Repeat the run's command, which makes that attempt again."


def place(task: str, agent: str, setting: str, seed: int, repeat: int) -> Path:
    """Return an attempt's folder, relative to the run.

    An agent's name that is not safe as a folder's name is shortened, and gets a hash.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,59}", agent):
        readable = re.sub(r"[^a-z0-9]+", "-", agent.lower()).strip("-")[:40]
        agent = f"{readable or 'agent'}-{hashlib.sha256(agent.encode()).hexdigest()[:8]}"
    return Path(ATTEMPTS, task, agent, setting, f"seed{seed}-repeat{repeat}")


def place_of(record: Record) -> Path:
    """Return the folder of a record's attempt, relative to the run."""
    return place(record.task, record.agent, record.setting, record.seed, record.repeat)


class RunFolder:
    """Reads and writes one run. Any number may read it while one, inside `writing()`, adds to it.

    Given the file of a submission, it reads the copy that is unpacked in the cache.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = user_path(path).resolve()
        self.path = archive.unpacked(given) if archive.is_archive(given) else given

    @property
    def submitted(self) -> bool:
        """Whether it came out of a submission, so that no code that it holds or names may be run."""
        return archive.is_unpacked(self.path)

    def require_own(self) -> None:
        """Raise `BadInput` if it came out of a submission."""
        if self.submitted:
            raise BadInput("A submission can only be read, and none of its code is run. Give a run folder.")

    def command(self, name: str) -> str:
        """Return the shell command `roboproctor NAME` for this run, for a message that advises it."""
        return shlex.join(["roboproctor", name, str(self.path)])

    def records(self) -> list[Record]:
        """Return every stored record, sorted by task, agent, setting, seed and repeat."""
        records = (record for _, record in self.stream())
        return sorted(records, key=lambda r: (r.task, r.agent, r.setting, r.seed, r.repeat))

    def stream(self) -> Iterator[tuple[str, Record]]:
        """Yield each stored attempt's folder, relative to the run, and its record."""
        self.require_manifest()
        for where in self.places():
            if record := self.record(where):
                yield str(where), record

    def groups(self) -> Iterator[Path]:
        """Yield, in order, each folder that holds the attempts of one task, agent and setting.

        Raises:
            OSError: If a folder cannot be listed. `glob` would skip it, and the rates would be of the rest.
        """

        def below(folder: Path, depth: int) -> Iterator[Path]:
            with suppress(FileNotFoundError, NotADirectoryError):
                for child in sorted(child for child in folder.iterdir() if child.is_dir()):
                    yield from below(child, depth - 1) if depth > 1 else [child]

        return below(self.path / ATTEMPTS, 4)

    def places(self) -> Iterator[Path]:
        """Yield each attempt's folder, relative to the run, without reading its record."""
        for parent in self.groups():
            above = parent.relative_to(self.path)
            yield from (above / name for name in sorted(child.name for child in parent.iterdir()))

    def missing(self, stored: Iterable[Slot] | None = None) -> list[Slot]:
        """Return the planned attempts that have no record, sorted: those not yet sat, and any deleted.

        For a run that stores no plan, only the repeats before a stored one are known to be missing.
        The list stops at `MAX_ATTEMPTS`.

        Args:
            stored: The slot of every record, if the caller has read them already.
        """
        self.require_manifest()
        present = set((Slot.of(record) for _, record in self.stream()) if stored is None else stored)
        planned = self.manifest().planned
        if planned is None:
            planned = [Grid.up_to(slot) for slot in present if slot.repeat > 0]
        absent = (slot for grid in planned for slot in grid.slots() if slot not in present)
        return sorted(set(islice(absent, MAX_ATTEMPTS)))

    def add_to_plan(self, grid: Grid) -> None:
        """Store that these attempts were asked for. The writer calls it once they are sure to be tried."""
        manifest = self.manifest()
        earlier = manifest.planned
        if earlier is None:
            earlier = [Grid.up_to(Slot.of(record)) for _, record in self.stream()]
        if not any(known.covers(grid) for known in manifest.planned or ()):
            (self.path / ledger.LEDGER).touch()
            self.write_manifest(replace(manifest, planned=compact([*earlier, grid])))

    def require_manifest(self) -> None:
        """Raise `BadInput` unless this is a run folder whose manifest can be read."""
        if not (self.path / MANIFEST).is_file():
            raise BadInput(
                f"{self.path} is not a run folder: it has no {MANIFEST}. Give the folder that -o named."
            )
        self.manifest()

    def record(self, where: Path) -> Record | None:
        """Return the record in the attempt folder `where`, or None if there is none.

        Raises:
            Damaged: The record cannot be read.
            BadInput: It is the record of another attempt.
        """
        try:
            record = read_json(self.path / where / RECORD, Record, FORMAT, DAMAGED_FIX)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if place_of(record) != where:
            raise BadInput(
                f"{self.path / where} holds the record of {place_of(record)}. Move it back, or delete it."
            )
        return record

    def record_unless_damaged(self, where: Path) -> Record | None:
        """Return a record, for the writer. A damaged attempt is moved aside, so that it is sat again."""
        try:
            return self.record(where)
        except Damaged:
            ledger.append(self.path, ledger.LedgerEntry(str(where), ledger.DAMAGED))
            (self.path / DAMAGED).mkdir(exist_ok=True)
            aside = (self.path / where).rename(
                tempfile.mkdtemp(prefix=f"{where.name}-", dir=self.path / DAMAGED)
            )
            log.warning(
                "The record of %s is damaged. Its files are now in %s, and it is sat again.", where, aside
            )
            return None

    def manifest(self) -> Manifest:
        """Read run.json."""
        return read_json(
            self.path / MANIFEST, Manifest, FORMAT, "Restore it, or start again in a new folder."
        )

    def write_manifest(self, manifest: Manifest) -> None:
        """Replace run.json, whole or not at all."""
        write_json(self.path / MANIFEST, manifest)

    def holds_attempts(self) -> bool:
        """Return whether any record is stored."""
        return any(self.path.glob(f"{ATTEMPTS}/*/*/*/*/*/{RECORD}"))

    def begin(self, manifest: Manifest) -> None:
        """Start the manifest and the ledger afresh, in a folder that holds no attempt."""
        self.write_manifest(manifest)
        (self.path / ledger.LEDGER).unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Become the folder's only writer, with an empty staging folder for drafts."""
        self.require_own()
        with sole_writer(self.path, MANIFEST, "a run folder", [STAGING, INDEX]):
            staging = self.path / STAGING
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def draft(self) -> Path:
        """Return a new, empty folder in which to make an attempt, for `store`."""
        draft = Path(tempfile.mkdtemp(dir=self.path / STAGING), "attempt")
        draft.mkdir()  # Unlike its private parent, it gets the user's usual permissions.
        return draft

    def store(self, draft: Path, record: Record) -> None:
        """Make the draft part of the run, in place of an earlier try that had no verdict."""
        write_json(draft / RECORD, record)
        for file in draft.iterdir():  # So that a power cut cannot leave a record without its logs.
            descriptor = os.open(file, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        final = self.path / place_of(record)
        line = ledger.LedgerEntry(
            str(place_of(record)), record.outcome, record.tries, ledger.hashes_of(draft)
        )
        final.parent.mkdir(parents=True, exist_ok=True)
        if final.exists():
            final.rename(draft.with_name("replaced"))
        draft.rename(final)
        ledger.append(self.path, line)
        shutil.rmtree(draft.parent, ignore_errors=True)
