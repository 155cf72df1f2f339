"""See and clear the environments that have been built, and the features that `critic fit` has kept."""

import fcntl
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.host.environments import RECIPE
from roboproctor.host.paths import cache_folder, feature_cache, mesh_cache, replay_cache, submission_cache


@dataclass(frozen=True)
class Cached:
    """One environment in the cache, one encoder's features, one unpacked submission, or the exact replays.

    Attributes:
        name: A suite's or a harness's name, or "examinee", "practice", "task-file", "features",
            "submission" or "replays".
        path: Its folder. Each set of pins, and each encoder, has its own.
        size_mb: Its size on disk.
        whole: False for a build that failed or is under way.
    """

    name: str
    path: Path
    size_mb: int
    whole: bool


def cached(names: Sequence[str] = ()) -> list[Cached]:
    """List all that is cached, or only that whose own or folder's name is in `names`."""
    folders = cache_folder() / "envs", feature_cache(), submission_cache(), replay_cache()
    roots = sorted(lock.with_suffix("") for folder in folders for lock in folder.glob("*.lock"))
    known = {root: root.name.rpartition("-")[0] for root in roots if root.is_dir()}
    wanted = {name.lower() for name in names}
    if unknown := wanted - {*known.values(), *(root.name for root in known)}:
        raise BadInput(f"The cache holds no {min(unknown)!r}. `roboproctor cache` lists what it holds.")
    return [
        Cached(name, root, _size_mb(root), root.parent in folders[1:] or (root / RECIPE).exists())
        for root, name in known.items()
        if not wanted or wanted & {name, root.name}
    ]


def remove(environment: Cached) -> bool:
    """Delete an entry, unless a run is building or using it. Return whether it has gone."""
    root = environment.path
    with ExitStack() as held:
        try:
            for file in filter(Path.exists, [root.with_name(f"{root.name}.lock"), root / RECIPE]):
                fcntl.flock(held.enter_context(file.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (root / RECIPE).unlink(missing_ok=True)  # First, so that half an environment is never used.
        shutil.rmtree(root)
    return True


def remove_meshes() -> None:
    """Delete the decimated meshes. A run that is drawing has its own copy."""
    for file in mesh_cache().glob("*.npz"):
        file.unlink(missing_ok=True)


def _size_mb(root: Path) -> int:
    return round(sum(file.lstat().st_size for file in root.rglob("*")) / 2**20)
