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
    return folder / FRAMES / hashlib.sha256(msgspec.json.encode([view, episode])).hexdigest()[:20]


def keep_frames(place: Path, length: int, pictures: Mapping[int, Picture]) -> None:
    """They can be made again, so a full disk here must not cut off the paid calls that are in flight."""
    with suppress(OSError):
        place.mkdir(parents=True, exist_ok=True)
        for index, picture in pictures.items():
            (place / f"{index}-of-{length}.jpg").write_bytes(picture.jpeg)


def kept_frames(place: Path) -> tuple[int, dict[int, Path]]:
    """The episode's length, and its files by frame index. If its video was replaced, those of the newest."""
    named = [(file, re.fullmatch(r"(\d+)-of-(\d+)\.jpg", file.name)) for file in place.glob("*.jpg")]
    found = [(file.lstat().st_mtime, int(name[2]), int(name[1]), file) for file, name in named if name]
    length = max(found)[1] if found else 0
    return length, dict(sorted((index, file) for _, of, index, file in found if of == length))
