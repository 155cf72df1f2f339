"""Keep a large run's report in an index beside it, and reuse that while all its inputs are unchanged.

The file is a line with its format, a signature, and MessagePack. The signature's key is in the user's cache,
so an index that is damaged, edited or someone else's is never decoded. docs/runs.md says when it is used.
The index lists its own inputs, so that checking it imports none of the analyses.
"""

import hmac
import os
import secrets
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from roboproctor.exam.analysis import LOADED_AT, stamps
from roboproctor.host.paths import cache_folder
from roboproctor.host.storage import INDEX, write_atomically
from roboproctor.json_types import Json

FORMAT, KEY, MAX_BYTES = 2, "index.key", 2**30

_HEADER = f"roboproctor index {FORMAT}\n".encode()
_KEY_BYTES = _SIGNATURE_BYTES = 32
_PLAIN_ONLY = os.O_NOFOLLOW | os.O_NONBLOCK
"""Neither follow a link, nor wait on a pipe."""
_BY_ATTEMPT = "method_by_attempt"


class _IndexContent(msgspec.Struct):
    """A report, and the digests of the code and the files that it was made from."""

    code: str
    watches: list[stamps.WatchedFiles]
    files: str
    report: Json
    """As `_packed` returns it."""


_DECODER = msgspec.msgpack.Decoder(_IndexContent)


def current_report(run: Path) -> Json | None:
    """Return the report in a run's index, or None unless this user made it of this code and these files.

    Args:
        run: The resolved path of any source. A fault of its index is never an error.
    """
    with suppress(OSError, msgspec.DecodeError):
        content = _read(run / INDEX)
        if (
            content
            and content.code == _running_code()
            and content.files == stamps.of_files(run, content.watches).digest
        ):
            return _unpacked(content.report, run)
    return None


def make_and_store(
    run: Path, make_report: Callable[[], Json], list_inputs: Callable[[Path], list[stamps.WatchedFiles]]
) -> Json:
    """Return what `make_report` does, and store it as the run's index if that is possible and safe.

    Args:
        run: The resolved path of a run folder.
        make_report: Reads and analyses that run.
        list_inputs: Lists all that `make_report` reads of a run.
    """
    content = None
    with suppress(OSError):
        if (code := _running_code()) and (began := stamps.time_in(run)) is not None:
            stamp = stamps.of_files(run, watches := list_inputs(run))
            # Change times are coarse. A file that has the present one could change again and keep it.
            if stamp.changed_at < began:
                content = _IndexContent(code, watches, stamp.digest, {})
    report = make_report()
    with suppress(OSError):
        if content and (code, stamp) == (_running_code(), stamps.of_files(run, watches)):
            _write(run, content, report)
    return report


def _running_code() -> str | None:
    """Return the digest of the code on disk, or None if that may not be the code that is running."""
    code = stamps.of_code()
    return code.digest if code.changed_at < LOADED_AT else None


def _packed(report: Json) -> Json:
    """Turn the rows by attempt, which are most of a report, into columns, which load much sooner."""
    rows = report[_BY_ATTEMPT]
    return report | {
        _BY_ATTEMPT: [[row[key] for row in rows] for key in ("attempt", "method", "labelled_by")]
    }


def _unpacked(packed: Json, run: Path) -> Json:
    folder = str(run)
    rows = [
        {"run": folder, "attempt": attempt, "method": method, "labelled_by": model}
        for attempt, method, model in zip(*packed[_BY_ATTEMPT], strict=True)
    ]
    return packed | {_BY_ATTEMPT: rows}


def _read(index: Path) -> _IndexContent | None:
    """Return an index's content, or None unless it is a plain file of this format with our signature."""
    with open(index, "rb", opener=lambda path, flags: os.open(path, flags | _PLAIN_ONLY)) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            return None
        if file.read(len(_HEADER)) != _HEADER:
            return None
        signature, body = file.read(_SIGNATURE_BYTES), file.read(status.st_size)
    return _DECODER.decode(body) if hmac.compare_digest(signature, _signature(body)) else None


def _write(run: Path, content: _IndexContent, report: Json) -> None:
    """Store an index with this report, unless it would not give the report back exactly."""
    try:
        body = msgspec.msgpack.encode(msgspec.structs.replace(content, report=_packed(report)))
    except (TypeError, UnicodeError, OverflowError):  # Such as a name that is not UTF-8.
        return
    if len(body) < MAX_BYTES and _unpacked(_DECODER.decode(body).report, run) == report:
        _replace(run / INDEX, [_HEADER, _signature(body), body])


def _signature(body: bytes) -> bytes:
    """Sign with this user's key, which is made on first use."""
    file = cache_folder() / KEY
    if not file.is_file() or file.stat().st_size != _KEY_BYTES:
        file.parent.mkdir(parents=True, exist_ok=True)
        _replace(file, [secrets.token_bytes(_KEY_BYTES)])
    return hmac.digest(file.read_bytes(), body, "sha256")


def _replace(file: Path, chunks: list[bytes]) -> None:
    """Replace a file atomically with one that only this user can read. Several commands may do so at once."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name}.", suffix=".draft")
    os.close(descriptor)
    try:
        write_atomically(file, chunks, Path(draft).name)
    finally:
        Path(draft).unlink(missing_ok=True)
