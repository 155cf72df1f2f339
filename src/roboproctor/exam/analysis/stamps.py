"""Tell whether files have changed, without reading them.

A file's stamp is its inode, size and change time. The kernel sets the change time at every write, rename or
change of permissions. Unlike the modification time, no program can put it back, and no copy keeps it.
"""

import hashlib
import importlib.util
import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roboproctor import __version__
from roboproctor.exam.analysis import stamp_worker
from roboproctor.host.cores import usable_cores

PACKAGE = Path(__file__).parents[2]
FILES_A_PROCESS, MAX_PROCESSES = 25_000, 8
"""Starting a process takes about as long as stamping 10,000 files."""
_LIBRARIES = ("msgspec", "numpy", "scipy")


class Stamp(NamedTuple):
    """A hash of some files' names and stamps, and the latest of their change times, in nanoseconds."""

    digest: str
    changed_at: int


class WatchedFiles(NamedTuple):
    """The same files in each of some folders. That one is absent is part of their stamp.

    Attributes:
        folders: Paths relative to a root.
        files: Paths relative to each folder.
        listed: Whether the stamp also covers each folder itself, and the names of all its entries.
    """

    folders: list[bytes]
    files: list[bytes]
    listed: bool

    @classmethod
    def of_files(cls, files: Iterable[str | Path]) -> "WatchedFiles":
        """Return a watch on just these files, which are absolute or relative to the root."""
        return cls([b"."], list(map(os.fsencode, files)), False)


def of_files(root: Path, watches: Sequence[WatchedFiles]) -> Stamp:
    """Stamp the watched files below the absolute path `root`. Many are shared out among the cores.

    Raises:
        OSError: If something cannot be looked at, for another reason than that it is absent.
    """
    files = sum(len(watch.folders) * (len(watch.files) + 1) for watch in watches)
    count = max(1, min(files // FILES_A_PROCESS, usable_cores(), MAX_PROCESSES))
    own, *others = (watches[first::count] for first in range(count))
    top = os.fsencode(root)
    with ThreadPoolExecutor(count) as pool:
        answers = [pool.submit(_stamp_in_process, top, share) for share in others]
        found = [stamp_worker.stamp(top, *watch) for watch in own]
    for share, answer in zip(others, answers, strict=True):
        found += answer.result() or [stamp_worker.stamp(top, *watch) for watch in share]
    digests = sorted(digest for digest, _ in found)  # The same however they were shared out.
    return Stamp(hashlib.sha256(b"".join([top, *digests])).hexdigest(), max(time for _, time in found))


def _stamp_in_process(root: bytes, watches: Sequence[WatchedFiles]) -> list[tuple[bytes, int]] | None:
    """Stamp in another process, since threads would wait for the GIL. Return None if that fails."""
    with suppress(OSError, subprocess.CalledProcessError, EOFError, ValueError):
        done = subprocess.run(
            [sys.executable, "-I", "-S", stamp_worker.__file__],
            input=marshal.dumps((root, list(map(tuple, watches)))),
            capture_output=True,
            check=True,
        )
        found: list[tuple[bytes, int]] = marshal.loads(done.stdout)
        return found
    return None


def of_code() -> Stamp:
    """Stamp roboproctor's own files, which hold the shipped tasks, and the libraries that a report uses."""
    paths = [spec.origin for spec in map(importlib.util.find_spec, _LIBRARIES) if spec and spec.origin]
    for parent, folders, files in os.walk(PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        paths += (f"{parent}/{name}" for name in sorted(files))
    digest, changed_at = of_files(PACKAGE, [WatchedFiles.of_files(paths)])
    return Stamp(f"{__version__} {sys.version} {digest}", changed_at)


def time_in(folder: Path) -> int | None:
    """Return the change time that a file in `folder` would get now, in nanoseconds.

    It is None on a file system, such as FAT, whose change times can be put back.

    Raises:
        OSError: If the folder cannot be written to.
    """
    with tempfile.TemporaryFile(dir=folder) as probe:
        made = os.fstat(probe.fileno()).st_ctime_ns
        day_before = made - 86_400 * 10**9
        os.utime(probe.fileno(), ns=(day_before, day_before))
        return made if os.fstat(probe.fileno()).st_ctime_ns >= made else None
