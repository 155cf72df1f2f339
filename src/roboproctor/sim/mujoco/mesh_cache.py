"""Where decimated meshes are kept. It imports no simulator, so that the cache can be cleared without one."""

import os
from pathlib import Path

from roboproctor.host.paths import user_path


def mesh_cache() -> Path:
    """A folder beside the environments. A worker has no `platformdirs` to ask where those are."""
    usual = user_path(Path(os.environ.get("XDG_CACHE_HOME", "").strip() or "~/.cache", "roboproctor"))
    return Path(os.environ.get("ROBOPROCTOR_CACHE") or usual).resolve() / "meshes"
