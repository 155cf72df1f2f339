"""Remember which replays came out exact on this machine, so that `publish` need not play them again.

A replay is known by a hash of the record, the actions and the track. Those hashes are listed in the user's
cache, in a file that is named by a hash of the software. So nothing in a run, a submission or a site can say
that a replay took place.
"""

import hashlib
import importlib
import platform
import sys
from collections import defaultdict
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Self

import msgspec

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.worker.jobs import ACTIONS, TRACK
from roboproctor.host.environments import installed_in
from roboproctor.host.paths import replay_cache
from roboproctor.host.storage import append_line
from roboproctor.suites.environments import environment_of
from roboproctor.suites.suite import Suite

FORMAT = 1
_PACKAGE = Path(__file__).parents[2]


class ReplayCache:
    """The exact replays that this very software has made. Those that are added are stored on exit.

    Threads may share it. A cache that cannot be read or written is no error.

    Attributes:
        reused: The key of each replay that was not played again. Whoever reuses one adds it.
    """

    def __init__(self) -> None:
        self._folder = replay_cache() / f"replays-{FORMAT}"
        self._code = _digest_of_code()
        self._stored: dict[Suite, set[str]] = {}
        self._added: dict[Suite, list[str]] = defaultdict(list)
        self.reused: list[str] = []

    def key(self, record: Record, attempt: Path) -> str | None:
        """Return a hash of all that a replay reads of the attempt in a folder, or None if it cannot."""
        digest = hashlib.sha256(msgspec.json.encode(record))
        try:
            for name in (ACTIONS, TRACK):
                with (attempt / name).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError:
            return None
        return digest.hexdigest()

    def holds(self, suite: Suite, key: str | None) -> bool:
        """Return whether an earlier command found that replay exact, on the suite as it is installed now."""
        if suite not in self._stored:
            keys: set[str] = set()
            with suppress(OSError):
                if file := self._file(suite):
                    keys = set(file.read_text("ascii", "replace").split())
            self._stored[suite] = keys
        return key in self._stored[suite]

    def add(self, suite: Suite, key: str) -> None:
        """Note that a replay was exact."""
        self._added[suite].append(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            # After an upgrade in the meantime, it is not known which code the workers ran.
            if self._added and _digest_of_code() == self._code:
                for suite, keys in self._added.items():
                    if file := self._file(suite):
                        self._folder.mkdir(parents=True, exist_ok=True)
                        self._folder.with_suffix(".lock").touch()  # `roboproctor cache` lists it by this.
                        append_line(file, "\n".join(keys))

    def _file(self, suite: Suite) -> Path | None:
        """Return the list of a suite's exact replays, or None if no hash covers all that the suite reads."""
        if not _is_self_contained(suite):
            return None
        if not (environment := environment_of(suite)):
            packages = sorted({(one.name or "", one.version or "") for one in metadata.distributions()})
        elif environment.built:
            packages = list(installed_in(environment.root).items())
        else:
            return None
        software = self._code, packages, sys.version, platform.machine(), platform.libc_ver()
        return self._folder / f"{suite.source}-{hashlib.sha256(ascii(software).encode()).hexdigest()[:32]}"


def _is_self_contained(suite: Suite) -> bool:
    """Return whether a suite reads only our own files and its pinned packages.

    A task file or a plug-in may read anything, and some shipped suites need assets from elsewhere.
    """
    if not (suite.shipped and suite.folder):
        return False
    return not hasattr(importlib.import_module(f"roboproctor.suites.{suite.folder.name}"), "require_assets")


def _digest_of_code() -> str:
    """Hash roboproctor's own files, which hold the shipped tasks and the code that steps and judges them."""
    digest = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*")):
        if "__pycache__" not in file.parts and file.is_file():
            digest.update(bytes(file.relative_to(_PACKAGE)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
