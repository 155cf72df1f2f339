"""Decide which of the host's paths a sandboxed agent may read, and which inside those it may not."""

import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import roboproctor
from roboproctor.exam.attempt.agent import AttemptContext
from roboproctor.host import environments
from roboproctor.host.paths import cache_folder

# Not all of /usr: container images keep projects in /usr/src and /usr/local.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")),
    *("/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"),
)
_PACKAGE_FOLDERS = ("python*/*-packages", "pypy*/*-packages")


def readable_paths(programs: Iterable[Path] = ()) -> list[Path]:
    """List the system's programs, the Python behind the agent's own, and `programs`, none inside another."""
    base = Path(sys.base_prefix).resolve()
    paths = [*map(Path, _SYSTEM), base / "lib", base / sys.platlibdir, environments.BASE_PYTHON, *programs]
    found = [path for path in dict.fromkeys(paths) if path.exists()]
    return [path for path in found if set(found).isdisjoint(path.parents)]


def hidden_folders(context: AttemptContext, visible: Sequence[Path]) -> list[Path]:
    """List the folders inside `visible` that could hold a suite, this package, a task or other attempts."""
    folders = [path for path in visible if path.is_dir() and not path.is_symlink()]
    candidates = [found for path in folders for pattern in _PACKAGE_FOLDERS for found in path.glob(pattern)]
    candidates += [Path(roboproctor.__file__).parent, Path(sys.prefix), cache_folder()]
    candidates += [Path(tempfile.gettempdir()), Path.home(), context.run]
    if not context.entry.suite.shipped:
        candidates.append(context.entry.suite.folder or Path(context.entry.suite.source).parent)
    found = {candidate.resolve() for candidate in candidates if candidate.is_dir()}
    found = {folder for folder in found if any(path in folder.parents for path in folders)}
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))
