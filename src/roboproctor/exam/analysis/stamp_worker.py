"""Hash the stamps of the files in some folders. `stamps` calls this, and also runs it as a program.

The program must start in milliseconds, so it imports nothing of ours.
"""

import hashlib
import marshal
import os
import sys

_ABSENT = FileNotFoundError, NotADirectoryError


def stamp(root: bytes, folders: list[bytes], files: list[bytes], listed: bool) -> tuple[bytes, int]:
    """Return the digest and the latest change time, in nanoseconds, of one `WatchedFiles` below `root`.

    Raises:
        OSError: If something cannot be looked at, for another reason than that it is absent.
    """
    # Marshal gives the quickest bytes to hash. Its version 2 does not depend on objects' identity.
    digest, latest = hashlib.sha256(marshal.dumps((folders, files), 2)), 0
    for folder in folders:
        found: list[object] = []
        try:
            opened = os.open(root + b"/" + folder, os.O_RDONLY | os.O_DIRECTORY)
        except _ABSENT:
            digest.update(marshal.dumps(None, 2))
            continue
        try:
            if listed:  # Not every file system changes a folder's own time when its entries change.
                found.append(sorted(os.listdir(opened)))  # noqa: PTH208
            for file in [b".", *files] if listed else files:
                try:
                    status = os.stat(file, dir_fd=opened)  # Short paths are quicker to look up.
                except _ABSENT:
                    found.append(None)
                    continue
                found += status.st_ino, status.st_size, (changed_at := status.st_ctime_ns)
                if changed_at > latest:
                    latest = changed_at
        finally:
            os.close(opened)
        digest.update(marshal.dumps(found, 2))
    return digest.digest(), latest


if __name__ == "__main__":
    _root, _watches = marshal.loads(sys.stdin.buffer.read())
    sys.stdout.buffer.write(marshal.dumps([stamp(_root, *watch) for watch in _watches]))
