"""Make short-lived folders for sockets and live workspaces, and remove those that killed runs left."""

import fcntl
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "roboproctor-work-"


def _root() -> str:
    """Return the temporary folder, or /tmp if that has a long path.

    A socket's whole path must fit in 107 bytes, which a scheduler's TMPDIR may not leave room for.
    """
    return tempfile.gettempdir() if len(os.fsencode(tempfile.gettempdir())) <= 64 else "/tmp"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a private folder, and remove it on exit. Until then, a lock marks it as in use."""
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=_root()))
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder
    finally:
        _remove(folder)
        os.close(lock)


def lasting_folder(prefix: str) -> Path:
    """Make a private folder beside the scratch folders, which is left for the system to clear."""
    return Path(tempfile.mkdtemp(prefix=prefix, dir=_root())).resolve()


def empty(folder: Path) -> None:
    """Remove all that is in a folder, and keep the folder itself."""
    folder.chmod(0o700)
    subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL, check=False)
    subprocess.run(["find", folder, "-mindepth", "1", "-delete"], stderr=subprocess.DEVNULL, check=False)


def remove_abandoned() -> None:
    """Remove our scratch folders whose owner has died."""
    for folder in Path(_root()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                info = os.fstat(lock)
                # A folder that was made just now may not be locked yet.
                if info.st_uid == os.getuid() and time.time() - info.st_mtime > 60:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(folder)
            finally:
                os.close(lock)


def _remove(folder: Path) -> None:
    # An examinee may leave folders that are locked, or nested deeper than shutil.rmtree can recurse.
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, folder], stderr=subprocess.DEVNULL, check=False)
