"""Find the cache folder, and expand users' paths. It needs only the standard library, for workers' sake."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def user_path(given: PathLike) -> Path:
    """Return the path with a leading ~ expanded.

    Unlike `Path.expanduser`, this leaves an unknown user's name as it is, and does not raise.
    """
    return Path(os.path.expanduser(given))  # noqa: PTH111


def cache_folder() -> Path:
    """Return the folder for built environments and meshes, which need not exist yet.

    It is $ROBOPROCTOR_CACHE, or else $XDG_CACHE_HOME/roboproctor, or else ~/.cache/roboproctor.
    """
    if chosen := os.environ.get("ROBOPROCTOR_CACHE"):
        return Path(chosen).resolve()
    caches = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not caches.is_absolute():  # The XDG specification says to ignore a relative one.
        caches = user_path("~/.cache")
    return (caches / "roboproctor").resolve()


def mesh_cache() -> Path:
    """Return the folder of decimated meshes, which lies beside the environments."""
    return cache_folder() / "meshes"


def submission_cache() -> Path:
    """Return the folder of unpacked submissions, which lies beside the environments."""
    return cache_folder() / "submissions"


def replay_cache() -> Path:
    """Return the folder that lists the replays which `publish` found exact."""
    return cache_folder() / "replays"


def feature_cache() -> Path:
    """Return the folder of the frames that `critic fit` has encoded, which lies beside the environments."""
    return cache_folder() / "features"
