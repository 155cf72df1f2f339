"""`stored.jsonl`: a line for each attempt as it was stored, so that a later edit or deletion shows.

It is no signature. Whoever can edit a record can also write this file again.
"""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from roboproctor.host.storage import append_line

LEDGER = "stored.jsonl"
DAMAGED = "damaged"
HASHED = (
    "record.json",
    "TASK.md",
    "actions.npy",
    "track.npz",
    "calls.jsonl",
    "transcript.json",
    "output.txt",
)
"""The files of an attempt that `verify` relies on."""


class LedgerEntry(msgspec.Struct, frozen=True):
    """One line of the ledger.

    Attributes:
        attempt: The attempt's folder, relative to the run.
        outcome: Its outcome, or `DAMAGED` if its record could not be read and it was moved aside.
        tries: `Record.tries`.
        hashes: What `hashes_of` gave when it was stored.
    """

    attempt: str
    outcome: str
    tries: int = 0
    hashes: dict[str, str] = {}


def hashes_of(attempt: Path) -> dict[str, str]:
    """Return, by name, a hash of each of the `HASHED` files that an attempt's folder holds."""
    return {name: _hash(attempt / name) for name in HASHED if (attempt / name).is_file()}


def _hash(file: Path) -> str:
    if file.name == HASHED[0]:
        # Laying the JSON out anew changes nothing, and nor does naming the task file's new place.
        fields = json.loads(file.read_bytes(), parse_int=float) | {"source": None}
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


def append(run: Path, line: LedgerEntry) -> None:
    """Add a line to the ledger of the run folder `run`."""
    append_line(run / LEDGER, msgspec.json.encode(line).decode())


def read(run: Path) -> dict[str, list[LedgerEntry]]:
    """Return, by attempt, its lines from the earliest on. A line that a kill cut short is skipped."""
    found = defaultdict(list)
    for text in (run / LEDGER).read_bytes().splitlines() if (run / LEDGER).is_file() else ():
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            line = msgspec.json.decode(text, type=LedgerEntry)
            found[line.attempt].append(line)
    return dict(found)
