"""Write out the pictures that a model would be shown."""

import re
from pathlib import Path
from typing import Any

from roboproctor.critic.sitting import OnProgress
from roboproctor.critic.view import Picture, View
from roboproctor.episodes.episode import Unreadable
from roboproctor.episodes.sources import SourceLike, open_source
from roboproctor.errors import BadInput
from roboproctor.storage import PathLike

_OURS = re.compile(r"\d{3,}-[\w.-]*(/\d{2,3}\.jpg)?")


def write_frames(
    source: SourceLike, out: PathLike, view: View | None = None, on_progress: OnProgress | None = None
) -> list[dict[str, Any]]:
    """Write OUT/<episode>/<nn>.jpg, both in name order. Returns each episode's `frames`, or its `problem`."""
    view, root = view or View(), Path(out).expanduser()
    opened = open_source(source, needs_task=False)
    if opened.path and opened.path.resolve().is_relative_to(root.resolve()):
        raise BadInput(f"{root} holds the source. Give -o a new or empty folder.")
    _clear(root)
    episodes, written = opened.episodes, []
    digits = max(3, len(str(len(episodes) - 1)))
    for index, episode in enumerate(episodes):
        name = re.sub(r"[^\w.-]+", "-", episode.id, flags=re.ASCII)[-120:].strip("-.")
        folder, paths, problem = root / f"{index:0{digits}d}-{name}", [], None
        try:
            pictures = [part for part in view.show({"": view.sample(episode)}) if isinstance(part, Picture)]
        except Unreadable as error:
            pictures, problem = [], str(error)
        for number, picture in enumerate(pictures):
            folder.mkdir(parents=True, exist_ok=True)
            paths.append(folder / f"{number:0{3 if len(pictures) > 100 else 2}d}.jpg")
            paths[-1].write_bytes(picture.jpeg)
        written.append({"episode": episode.id, "frames": [str(path) for path in paths], "problem": problem})
        if on_progress:
            on_progress("Episodes", index + 1, len(episodes))
    return written


def _clear(root: Path) -> None:
    """Remove an earlier command's frames, which would mix with the new ones. Anything else is refused."""
    earlier = []
    for path in root.rglob("*"):
        if path.is_symlink() or not _OURS.fullmatch(path.relative_to(root).as_posix()):
            raise BadInput(f"{root} holds other files, such as {path.name}. Give -o a new or empty folder.")
        earlier.append(path)
    for path in sorted(earlier, reverse=True):
        path.rmdir() if path.is_dir() else path.unlink()
