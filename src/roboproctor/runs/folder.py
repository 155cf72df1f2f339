"""The run folder. An attempt appears in it whole or not at all, by one rename."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from roboproctor.errors import BadInput
from roboproctor.exam.record import FORMAT, Record
from roboproctor.runs.manifest import Manifest

MANIFEST, RECORD, ATTEMPTS, STAGING, LOCK = "run.json", "record.json", "attempts", ".staging", ".lock"
MAX_JSON_BYTES = 64 * 2**20

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def place(task: str, agent: str, setting: str, seed: int, repeat: int) -> Path:
    """An attempt's folder, relative to the run."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,59}", agent):
        readable = re.sub(r"[^a-z0-9]+", "-", agent.lower()).strip("-")[:40]
        agent = f"{readable or 'agent'}-{hashlib.sha256(agent.encode()).hexdigest()[:8]}"
    return Path(ATTEMPTS, task, agent, setting, f"seed{seed}-repeat{repeat}")


def place_of(record: Record) -> Path:
    return place(record.task, record.agent, record.setting, record.seed, record.repeat)


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()

    def records(self) -> list[Record]:
        """Every stored attempt, by task, agent, setting, seed and repeat. Safe while a run goes on."""
        if not (self.path / MANIFEST).is_file():
            raise BadInput(
                f"{self.path} is not a run folder: it has no {MANIFEST}. Give the folder that -o named."
            )
        self._manifest()
        places = (folder.relative_to(self.path) for folder in self.path.glob(f"{ATTEMPTS}/*/*/*/*/*"))
        records = filter(None, map(self.record, places))
        return sorted(records, key=lambda r: (r.task, r.agent, r.setting, r.seed, r.repeat))

    def record(self, where: Path) -> Record | None:
        fix = "Delete that attempt's folder; the run's command then makes it again."
        try:
            record = _read(self.path / where / RECORD, Record, fix)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if place_of(record) != where:
            raise BadInput(
                f"{self.path / where} holds the record of {place_of(record)}. Move it back, or delete it."
            )
        return record

    def _manifest(self) -> Manifest:
        return _read(self.path / MANIFEST, Manifest, "Restore it, or start again in a new folder.")

    @contextmanager
    def claim(self, wanted: Manifest) -> Iterator[None]:
        """Become the folder's only writer, unless what it holds was made under other conditions."""
        if self.path.exists() and not (self.path / MANIFEST).exists():
            others = [entry.name for entry in self.path.iterdir()] if self.path.is_dir() else [self.path.name]
            if set(others) - {LOCK, STAGING}:
                raise BadInput(f"{self.path} exists and is not a run folder. Give -o a new or empty folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / LOCK).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(
                    f"Another command is writing to {self.path}. Wait for it, or change -o."
                ) from None
            # Until an attempt is stored there is nothing to conflict with.
            if any(self.path.glob(f"{ATTEMPTS}/*/*/*/*/*/{RECORD}")):
                wanted = self._manifest().extended(wanted, self.path)
            staging = self.path / STAGING
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(exist_ok=True)
            _write(staging / MANIFEST, wanted)
            (staging / MANIFEST).replace(self.path / MANIFEST)
            try:
                yield
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def draft(self) -> Path:
        """An empty folder in which to make an attempt."""
        draft = Path(tempfile.mkdtemp(dir=self.path / STAGING), "attempt")
        draft.mkdir()  # Unlike its private parent, it gets the user's usual permissions.
        return draft

    def store(self, draft: Path, record: Record) -> None:
        """Make the draft part of the run, in place of an earlier try that had no verdict."""
        _write(draft / RECORD, record)
        for file in draft.iterdir():  # So that a power cut cannot leave a record without its logs.
            descriptor = os.open(file, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        final = self.path / place_of(record)
        final.parent.mkdir(parents=True, exist_ok=True)
        if final.exists():
            final.rename(draft.with_name("replaced"))
        draft.rename(final)
        shutil.rmtree(draft.parent, ignore_errors=True)


def _write(path: Path, content: msgspec.Struct) -> None:
    with path.open("wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
        file.flush()
        os.fsync(file.fileno())


def _read(path: Path, kind: type[T], fix: str) -> T:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MB. {fix}")
    content = path.read_bytes()
    try:
        if (version := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise BadInput(
                f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade roboproctor."
            )
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read: {error}. {fix}") from None
