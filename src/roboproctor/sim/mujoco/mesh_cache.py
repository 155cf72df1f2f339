"""Where decimated meshes are kept. It imports no simulator, so that the cache can be cleared without one."""

from pathlib import Path

from roboproctor.host.paths import cache_folder


def mesh_cache() -> Path:
    """Return the folder of decimated meshes, which lies beside the environments."""
    return cache_folder() / "meshes"
