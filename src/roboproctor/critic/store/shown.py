"""Keep the frames that a model was shown, so that its verdicts can be looked into without their source."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from roboproctor.critic.episodes.view import Picture

FRAMES = "frames"


def place_of_frames(folder: Path, view: Mapping[str, Any], episode: str) -> Path:
    """Return the folder, inside an output `folder`, for an episode's frames under one view."""
    return folder / FRAMES / hashlib.sha256(msgspec.json.encode([view, episode])).hexdigest()[:20]


def keep_frames(place: Path, length: int, pictures: Mapping[int, Picture]) -> None:
    """Write frames by index, of an episode of `length` frames, into `place`.

    Errors are ignored: frames can be made again, so a full disk must not cut off paid calls in flight.
    """
    with suppress(OSError):
        place.mkdir(parents=True, exist_ok=True)
        for index, picture in pictures.items():
            (place / f"{index}-of-{length}.jpg").write_bytes(picture.jpeg)


def kept_frames(place: Path) -> tuple[int, dict[int, Path]]:
    """Return an episode's length, and its stored frames by index. Of a replaced video, only the newest."""
    named = [(file, re.fullmatch(r"(\d+)-of-(\d+)\.jpg", file.name)) for file in place.glob("*.jpg")]
    found = [(file.lstat().st_mtime, int(name[2]), int(name[1]), file) for file, name in named if name]
    length = max(found)[1] if found else 0
    return length, dict(sorted((index, file) for _, of, index, file in found if of == length))
