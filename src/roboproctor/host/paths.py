"""Paths as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def user_path(given: PathLike) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, this leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(given))  # noqa: PTH111
