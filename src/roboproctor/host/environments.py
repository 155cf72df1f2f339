"""Build virtual environments with exact pins, and cache them. They do the job of container images."""

import fcntl
import hashlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

import uv

from roboproctor.errors import HostError
from roboproctor.host.paths import cache_folder

log = logging.getLogger(__name__)

FORMAT = 1
RECIPE = "recipe.json"
"""The file that is written into an environment last, and so marks its build as complete."""
BUILD_TIMEOUT = 1800
BASE_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
SITE_PACKAGES = Path(sysconfig.get_path("purelib", "venv", {"base": "."}))
"""The folder of installed packages, relative to an environment's root."""


@cache
def _mark_in_use(root: Path) -> Path:
    """Keep `cache clear` away from an environment until this process ends."""
    fcntl.flock(os.open(root / RECIPE, os.O_RDONLY), fcntl.LOCK_SH)
    return root


@dataclass(frozen=True)
class Environment:
    """A virtual environment that uv builds on first use, with nothing in it but what is listed.

    Attributes:
        name: The start of its folder's name. A hash of the other attributes and of the Python follows.
        pins: The requirements to install.
        files: The text of further files, by their path below the root. All are made executable.
        resolve: Whether to install what `pins` depend on too, at the versions current when it is built.
    """

    name: str
    pins: Sequence[str]
    files: Mapping[str, str] = field(default_factory=dict)
    resolve: bool = False

    @property
    def _recipe(self) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "python": [str(BASE_PYTHON), sys.version],
                "pins": self.pins,
                "files": self.files,
                "resolve": self.resolve,
            }
        )

    @property
    def root(self) -> Path:
        """Its folder in the cache, whether or not it has been built."""
        return (
            cache_folder() / "envs" / f"{self.name}-{hashlib.sha256(self._recipe.encode()).hexdigest()[:12]}"
        )

    @property
    def built(self) -> bool:
        return (self.root / RECIPE).exists()

    def build(self) -> Path:
        """Build the environment unless it is cached, and return its root. Several runs may ask at once.

        Raises:
            HostError: If it cannot be built.
        """
        root = self.root
        if self.built:
            return _mark_in_use(root)
        try:
            root.parent.mkdir(parents=True, exist_ok=True)
            with root.with_name(f"{root.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self.built:
                    log.info("Building the %s environment in %s. This happens once.", self.name, root)
                    self._install(root, lock.fileno())
        except (OSError, subprocess.SubprocessError) as error:
            raise HostError(
                f"The {self.name} environment could not be built: {getattr(error, 'stderr', None) or error}\n"
                "It needs a package index (for a mirror, set UV_DEFAULT_INDEX, or npm's registry) "
                "and a writable cache (set ROBOPROCTOR_CACHE to move it)."
            ) from None
        return _mark_in_use(root)

    def _commands(self, root: Path) -> Iterator[list[str]]:
        quiet_uv = [uv.find_uv_bin(), "--quiet"]
        yield [*quiet_uv, "venv", "--no-project", "--python", str(BASE_PYTHON), str(root)]
        if self.pins:
            flags = ["--compile-bytecode", "--python", str(root), *([] if self.resolve else ["--no-deps"])]
            yield [*quiet_uv, "pip", "install", *flags, *self.pins]

    def _install(self, root: Path, lock: int) -> None:
        shutil.rmtree(root, ignore_errors=True)  # What a killed build left.
        for command in self._commands(root):
            subprocess.run(
                command,
                cwd=root.parent,  # Away from the user's project, whose settings uv would read.
                pass_fds=[lock],  # If we are killed, the lock holds until uv has stopped writing.
                check=True,
                capture_output=True,
                text=True,
                timeout=BUILD_TIMEOUT,
            )
        for path, text in self.files.items():
            (root / path).write_text(text)
            (root / path).chmod(0o755)
        (root / RECIPE).write_text(self._recipe)  # Last: it marks the build as complete.


def installed_in(root: Path) -> dict[str, str]:
    """Return the version of each package in the virtual environment `root`, by normalised name."""
    found = metadata.distributions(path=[str(folder) for folder in root.glob("lib/*/site-packages")])
    return dict(sorted((re.sub(r"[-_.]+", "-", one.name.lower()), one.version) for one in found))


def installed_here(pins: Sequence[str]) -> bool:
    """Return whether the running Python has exactly these NAME==VERSION pins."""
    try:
        return all(metadata.version(name) == version for name, version in (pin.split("==") for pin in pins))
    except metadata.PackageNotFoundError:
        return False
