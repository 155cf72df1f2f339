"""Episodes from plain files: a video, a montage, a folder of them, or a manifest that lists them."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path

from roboproctor.critic.episodes import images, video
from roboproctor.critic.episodes.episode import (
    DEFAULT_SOURCE,
    SPELLINGS,
    Clip,
    Episode,
    Unreadable,
    choose_camera,
    one_camera,
)
from roboproctor.host.paths import user_path
from roboproctor.tables import Row, read_table

log = logging.getLogger(__name__)

MANIFEST_SUFFIXES = (".jsonl", ".csv", ".tsv", ".json", ".ndjson", ".txt")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def natural(name: str | Path) -> list[str | int]:
    """A sort key under which frame 2 comes before frame 10."""
    parts = re.split(r"([0-9]+)", str(name).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder from `root` down with its files, in natural order, without hidden ones."""
    for folder, folders, names in os.walk(root):
        folders[:] = sorted((name for name in folders if not name.startswith((".", "__"))), key=natural)
        visible = sorted((name for name in names if not name.startswith(".")), key=natural)
        yield Path(folder), [Path(folder, name) for name in visible]


def open_file(path: Path) -> Clip:
    """A video, a picture, or a folder of frames."""
    if path.is_dir():
        _, files = next(walk(path), (path, []))
        if frames := [file for file in files if file.suffix.lower() in images.SUFFIXES]:
            return images.ImageClip(_one_series(frames))
        raise Unreadable(f"{path} holds no frames")
    return images.open_montage(path) if path.suffix.lower() in images.SUFFIXES else video.open_video(path)


def _one_series(pictures: list[Path]) -> list[Path]:
    """Frames differ only in their numbers, which may be times such as 0.25. A lone other picture is none."""
    series = defaultdict(list)
    for picture in pictures:
        series[_NUMBER.sub("", picture.stem)].append(picture)
    runs = [run for run in series.values() if len(run) > 1]
    if len(runs) > 1:
        raise Unreadable(
            f"it holds several series of pictures, such as {runs[0][0].name} and {runs[1][0].name}; "
            "give each its own folder, or list montages in a manifest"
        )
    return sorted(runs[0], key=lambda p: [*map(Decimal, _NUMBER.findall(p.stem))]) if runs else pictures


def read_file(path: Path, name: str | None = None) -> Episode:
    printable = os.fsencode(name or path.name).decode(errors="replace")
    return Episode(
        id=printable, task="", open=one_camera(open_file, path), recording=images.recording_of(path)
    )


def read_folder(root: Path) -> list[Episode]:
    """Every video. Where there is none, every folder of frames: beside videos, pictures are thumbnails."""
    videos, stills = [], []
    for folder, files in walk(root):
        videos += [file for file in files if file.suffix.lower() in video.SUFFIXES]
        if any(file.suffix.lower() in images.SUFFIXES for file in files):
            stills.append(folder)
    if videos and (
        left := [folder for folder in stills if not any(folder == path.parent for path in videos)]
    ):
        log.warning(
            "Reading the videos only, and not %d folders of pictures, such as %s.", len(left), left[0]
        )
    return [
        read_file(path, None if path == root else path.relative_to(root).as_posix())
        for path in videos or stills
    ]


def read_manifest(path: Path, task: str | None) -> list[Episode]:
    """Paths are relative to the manifest. With a `task` for all, rows need none of their own."""
    episodes = []
    for row in read_table(path, ["video"] if task else ["video", "task"]):
        if row.flag("is_robot") is False:  # RBM's tables also list human demonstrations.
            continue
        name = _file_name(row.needed("video"))
        episodes.append(
            Episode(
                id=row.text("id") or name,
                task=task or row.needed("task"),
                open=_views(path.parent, name, row),
                label=row.choice("label", SPELLINGS),
                source=row.text("source") or DEFAULT_SOURCE,
                score=row.number("score"),
                progress=row.numbers("progress"),
                answer=row.text("answer"),
                recording=row.text("recording") or images.recording_of(Path(name)),
                stages=_stages(row),
                failed_stage=row.word("failed_stage"),
            )
        )
    return episodes


def _file_name(cell: str) -> str:
    return cell.strip().replace("\\", "/")


def _views(folder: Path, main: str, row: Row) -> Callable[[str | None], Clip]:
    """A column `video.NAME` holds the same episode from the camera NAME."""
    cells = {
        column.removeprefix("video."): row.text(column) for column in row.cells if column.startswith("video.")
    }
    if not (others := {camera: _file_name(cell) for camera, cell in cells.items() if cell}):
        return one_camera(open_file, folder / user_path(main))
    return lambda camera: open_file(
        folder / user_path(choose_camera(others, camera.lower()) if camera else main)
    )


def _stages(row: Row) -> dict[str, str]:
    """A JSON object of names and conditions, or names alone: as a list, or as "grasp > lift > place"."""
    match row.cells.get("stages"):
        case dict(described):
            return {
                row.but(stages=name).needed("stages"): row.but(stages=described[name]).text("stages") or ""
                for name in described
            }
        case list(names):
            return {row.but(stages=name).needed("stages"): "" for name in names}
    return {name.strip(): "" for name in (row.word("stages") or "").split(">") if name.strip()}
