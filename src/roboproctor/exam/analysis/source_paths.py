"""The paths of the run folders, submissions and tables that an analysis is given."""

import os
from collections.abc import Iterable
from pathlib import Path

from roboproctor.host.paths import PathLike, user_path

Sources = PathLike | Iterable[PathLike]


def paths_of(sources: Sources) -> list[Path]:
    """Return the sources as absolute paths, each once, in the order given."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    return list(dict.fromkeys(user_path(source).resolve() for source in given))
