"""A fitted model's folder: what it knows, in JSON, and its head's weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from roboproctor import __version__
from roboproctor.errors import BadInput
from roboproctor.host.storage import read_json

FORMAT = 1
ABOUT = "model.json"
ENCODER, LAYERS = "facebook/dinov2-small", 4


class About(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    version: str = __version__
    encoder: str
    revision: str | None
    layers: int
    weights: str
    """The file's name, which holds a hash of its content."""
    view: dict[str, Any]
    tasks: dict[str, list[str]]
    """Each instruction that it was fitted for, with its stages."""
    taught: list[str]
    """Which of "success", "quality", "preference", "progress" and "stage" it had targets for."""
    episodes: int
    held_out: dict[str, Any]


def read_about(folder: Path) -> About:
    if not (folder / ABOUT).is_file():
        raise BadInput(f"{folder} is not a fitted model: it has no {ABOUT}. `critic fit -o` makes one.")
    return read_json(folder / ABOUT, About, FORMAT, "Restore it, or fit the model again.")


@contextmanager
def needing_torch() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise BadInput(
            f"A fitted model needs the `hf` extra. In a clone: pip install '.[hf]' ({str(error).strip()})"
        ) from None
