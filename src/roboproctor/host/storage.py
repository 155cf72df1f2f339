"""Write files so that a kill cannot damage them, and read them by their format version."""

import ctypes
import errno
import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from roboproctor.errors import BadInput

LOCK, DRAFT, INDEX = ".lock", ".draft", ".index"
MAX_JSON_BYTES = 64 * 2**20

T = TypeVar("T")


class Damaged(BadInput):
    """A file of ours that cannot be decoded, and is not merely of a newer format."""


class _Versioned(msgspec.Struct):
    format: int


def write_atomically(path: Path, chunks: Iterable[bytes], draft: str = DRAFT) -> None:
    """Replace `path` atomically, so that readers find either the old content or the new.

    The content is first written to a file named `draft` in the same folder.
    """
    with path.with_name(draft).open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    path.with_name(draft).replace(path)


def write_json(path: Path, content: Any, draft: str = DRAFT) -> None:
    """Replace `path` atomically with `content` as indented JSON."""
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(content)), b"\n"], draft)


def append_line(path: Path, line: str) -> None:
    """Append `line` on a line of its own, even if a kill or a full disk cut the last one short."""
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + line.encode() + b"\n")


def reserve_space(path: Path, size: int) -> None:
    """Reserve `size` bytes of disk past the end of `path`, so that what is about to be paid for can be kept.

    Nothing is reserved on a file system that cannot do so.

    Raises:
        OSError: If the disk is full.
    """
    with path.open("ab") as file:
        keep_size, libc = 1, ctypes.CDLL(None, use_errno=True)
        span = ctypes.c_int64(file.tell()), ctypes.c_int64(size)
        failed = hasattr(libc, "fallocate") and libc.fallocate(file.fileno(), keep_size, *span)
        if failed and (cause := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(cause, os.strerror(cause), str(path))


def read_json(path: Path, kind: type[T], newest: int, fix: str) -> T:
    """Read one of our JSON files as the type `kind`.

    Args:
        newest: The highest `format` that this release reads.
        fix: A sentence that tells the user what to do if the file is damaged.

    Raises:
        Damaged: If it cannot be decoded.
        BadInput: If it is too large, or of a newer format.
    """
    if path.stat().st_size > MAX_JSON_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_JSON_BYTES >> 20} MB. {fix}")
    content = path.read_bytes()
    try:
        if (version := msgspec.json.decode(content, type=_Versioned).format) > newest:
            raise BadInput(
                f"{path} has format {version}, and this release reads up to {newest}. Upgrade roboproctor."
            )
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(f"{path} cannot be read: {error}. {fix}") from None


@contextmanager
def sole_writer(folder: Path, marker: str, what: str, leftovers: Iterable[str] = ()) -> Iterator[None]:
    """Create `folder` if need be, and lock it against other commands until exit.

    Args:
        marker: The name of the file that shows an existing folder to be of the right kind.
        what: That kind in words, such as "a run folder".
        leftovers: Names that a folder without the marker may hold, and still count as empty.

    Raises:
        BadInput: If the folder holds something else, or another command has locked it.
    """
    if folder.exists() and not (folder / marker).exists():
        others = [entry.name for entry in folder.iterdir()] if folder.is_dir() else [folder.name]
        if set(others) - {LOCK, DRAFT, *leftovers}:
            raise BadInput(f"{folder} exists and is not {what}. Give -o a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"Another command is writing to {folder}. Wait for it, or change -o.") from None
        yield
