"""An export's folder, which appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path


@contextmanager
def drafted(out: PathLike) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block ends without an error.

    Raises:
        BadInput: `out` exists, and is not an empty folder.
    """
    final = user_path(out).resolve()
    if final.exists() and (not final.is_dir() or any(final.iterdir())):
        raise BadInput(f"{final} exists already. Give -o a new or empty folder.")
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{final.name}-", dir=final.parent) as parent:
        (draft := Path(parent, "export")).mkdir()
        yield draft
        draft.rename(final)
