"""Keep the frames that a model was shown, so that its verdicts can be looked into without their source."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from roboproctor.critic.episodes.content import same_video
from roboproctor.critic.episodes.view import Decoded, Picture
from roboproctor.critic.store.verdicts import Preference, Verdict

FRAMES, LOOKS = "frames", "frames/looks"


def place_of_frames(folder: Path, view: Mapping[str, Any], episode: str) -> Path:
    """Return the folder, inside an output `folder`, for an episode's frames under one view."""
    return folder / FRAMES / hashlib.sha256(msgspec.json.encode([view, episode])).hexdigest()[:20]


def _marker(place: Path, content: str) -> Path:
    """Return the empty file whose name says of which video the frames in `place` are."""
    return place / f"content-{content.rpartition(':')[2]}"


def _holds_another_video(place: Path, content: str) -> bool:
    markers = [marker.name for marker in place.glob("content-*")]
    return bool(markers) and not any(same_video(name, _marker(place, content).name) for name in markers)


def keep_frames(place: Path, decoded: Decoded) -> None:
    """Write an episode's frames into `place`, and remove those of another video that had its name.

    Errors are ignored: frames can be made again, so a full disk must not cut off paid calls in flight.
    """
    with suppress(OSError):
        place.mkdir(parents=True, exist_ok=True)
        if not (marker := _marker(place, decoded.content)).exists():
            outdated = list(place.glob("content-*"))
            if _holds_another_video(place, decoded.content):
                outdated = [*place.glob("*.jpg"), *outdated]
            for file in outdated:
                file.unlink(missing_ok=True)
            marker.touch()
        for index, picture in decoded.pictures.items():
            (place / f"{index}-of-{decoded.length}.jpg").write_bytes(picture.jpeg)


def keep_look(folder: Path, picture: Picture) -> str:
    """Write the picture of a closer look into an output `folder`, ignoring errors, and return its name."""
    name = hashlib.sha256(picture.jpeg).hexdigest()[:20]
    with suppress(OSError):
        (folder / LOOKS).mkdir(parents=True, exist_ok=True)
        place_of_look(folder, name).write_bytes(picture.jpeg)
    return name


def place_of_look(folder: Path, name: str) -> Path:
    """Return the file of a look's picture. A name that is no hash names no file, whatever a verdict holds."""
    return folder / LOOKS / f"{name if name.isalnum() else 'none'}.jpg"


def copy_frames(
    verdict: Verdict,
    source: Path,
    source_view: Mapping[str, Any],
    target: Path,
    target_view: Mapping[str, Any],
) -> None:
    """Copy the frames and looks behind a verdict from one output folder to another, ignoring errors."""
    with suppress(OSError):
        for episode in (verdict.a, verdict.b) if isinstance(verdict, Preference) else (verdict.episode,):
            places = (
                place_of_frames(source, source_view, episode),
                place_of_frames(target, target_view, episode),
            )
            shutil.copytree(*places, dirs_exist_ok=True)
        for name in filter(None, (look.picture for look in verdict.looks)):
            (target / LOOKS).mkdir(exist_ok=True)
            shutil.copy(place_of_look(source, name), place_of_look(target, name))


def kept_frames(place: Path, content: str | None = None) -> tuple[int, dict[int, Path]]:
    """Return an episode's length, and its stored frames by index. Of a replaced video, only the newest.

    There are none if they are known not to be of `content`. A command replaces frames as it goes, and
    verdicts only at its end.
    """
    if content and _holds_another_video(place, content):
        return 0, {}
    named = [(file, re.fullmatch(r"(\d+)-of-(\d+)\.jpg", file.name)) for file in place.glob("*.jpg")]
    found = [(file.lstat().st_mtime, int(name[2]), int(name[1]), file) for file, name in named if name]
    length = max(found)[1] if found else 0
    return length, dict(sorted((index, file) for _, of, index, file in found if of == length))
