"""The pages of a critic's output: its verdicts, one verdict with its frames, and blind labelling."""

import hashlib
import json
import tempfile
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from roboproctor.critic.episodes.episode import LABELS, Episode, Unreadable, reading
from roboproctor.critic.episodes.sampling import evenly_spaced
from roboproctor.critic.episodes.sources import open_source
from roboproctor.critic.store.folder import LABELS_FILE, SUMMARY, VERDICTS, CriticFolder
from roboproctor.critic.store.shown import kept_frames, place_of_frames
from roboproctor.critic.store.verdicts import AnyVerdict, ProgressCurve
from roboproctor.errors import BadInput
from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.exam.runs import videos
from roboproctor.json_types import Json
from roboproctor.reports.card import card_tables
from roboproctor.reports.table import Table
from roboproctor.viewer.site import Visit
from roboproctor.viewer.verdict_rows import VerdictRow, disordered_pairs, row_of

MAX_PAIRS, CLIP_SIDE, MOST_CLIP_FRAMES, LEAST_CLIP_FRAMES = 50, 480, 400, 80


@lru_cache(maxsize=4)
def _verdicts(folder: Path, version: str) -> list[AnyVerdict]:
    stored = CriticFolder(folder).verdicts() if (folder / VERDICTS).exists() else []
    return [verdict for verdict in stored if not verdict.variant]


@lru_cache(maxsize=4)
def _episodes(source: str) -> dict[str, Episode]:
    with suppress(BadInput):  # It has gone. The stored frames still serve.
        return {episode.id: episode for episode in open_source(source, needs_task=False).episodes}
    return {}


def version(visit: Visit) -> str:
    files = (visit.folder / name for name in (VERDICTS, SUMMARY, LABELS_FILE))
    return "-".join(str(file.stat().st_mtime_ns) if file.exists() else "none" for file in files)


def _rows(visit: Visit) -> list[VerdictRow]:
    labels = CriticFolder(visit.folder).labels()
    return [
        row_of(number, verdict, labels)
        for number, verdict in enumerate(_verdicts(visit.folder, version(visit)))
    ]


def _card(folder: Path) -> list[Table]:
    """A probe's, if it has been drawn up."""
    with suppress(OSError, *MALFORMED):
        return card_tables(json.loads((folder / SUMMARY).read_bytes()).get("card", {}))
    return []


def _frames(visit: Visit, episode: str) -> tuple[int, dict[int, Path]]:
    place = visit.site.inside(place_of_frames(visit.folder, CriticFolder(visit.folder).terms().view, episode))
    length, files = kept_frames(place)
    return length, {index: visit.site.inside(file) for index, file in files.items()}


def _whole(visit: Visit, episode: str) -> Episode | None:
    """From its source, if that may be read. A Hub dataset is never fetched."""
    terms = CriticFolder(visit.folder).terms()
    sources = (source for source in (terms.source, terms.options.get("other")) if source)
    readable = (source for source in sources if visit.site.read_sources and Path(source).exists())
    return next(filter(None, (_episodes(source).get(episode) for source in readable)), None)


def _about(visit: Visit, episode: str, first: int | None = None) -> Json:
    length, files = _frames(visit, episode)
    return {
        "id": episode,
        "length": length,
        "frames": list(files)[:first],
        "whole": bool(_whole(visit, episode)),
    }


def _queue(visit: Visit) -> list[tuple[str, str]]:
    """Each episode and its task, in an order that tells nothing of its name or its verdict."""
    tasks = {episode: row.verdict.task for row in _rows(visit) for episode in row.episodes}
    return sorted(tasks.items(), key=lambda item: hashlib.sha256(item[0].encode()).digest())


class CriticPages:
    def __init__(self) -> None:
        self._clips = tempfile.TemporaryDirectory(prefix="roboproctor-view-")
        self._filming, self._labelling = threading.Lock(), threading.Lock()

    def close(self) -> None:
        self._clips.cleanup()

    def critic(self, visit: Visit) -> str:
        terms, live, rows = CriticFolder(visit.folder).terms(), version(visit), _rows(visit)
        pairs = disordered_pairs(rows)
        shown, paging = visit.paged(sorted(rows, key=lambda row: (row.flag != "inverted", not row.flag)))
        counts = {"count": len(rows), "answered": sum(row.verdict.outcome == "answered" for row in rows)}
        return visit.page(
            "critic.html",
            live,
            terms=terms,
            card=_card(visit.folder),
            rows=shown,
            pairs=pairs[:MAX_PAIRS],
            pair_count=len(pairs),
            **counts,
            **paging,
        )

    def verdict(self, visit: Visit) -> str:
        rows, number = _rows(visit), visit.number("number")
        if not 0 <= number < len(rows):
            raise BadInput("There is no such verdict.")
        row, curve = rows[number], []
        verdict = row.verdict
        episodes = [_about(visit, episode, verdict.first_frames) for episode in row.episodes]
        if (
            isinstance(verdict, ProgressCurve)
            and verdict.progress
            and verdict.positions
            and verdict.num_frames
        ):
            episodes[0]["length"] = verdict.num_frames
            points = zip(verdict.positions, verdict.progress, ("", *(verdict.reasons or ())), strict=False)
            last = max(1, verdict.num_frames - 1)
            curve = [
                {"frame": frame, "at": frame / last, "value": value, "reason": why}
                for frame, value, why in points
            ]
        criteria = getattr(verdict, "criteria", None) or ()
        return visit.page(
            "verdict.html", row=row, count=len(rows), episodes=episodes, curve=curve, criteria=criteria
        )

    def label(self, visit: Visit) -> str:
        queue, labels = _queue(visit), CriticFolder(visit.folder).labels()
        first_unlabelled = next(
            (turn for turn, (name, _) in enumerate(queue) if name not in labels), len(queue)
        )
        turn = visit.number("turn", first_unlabelled)
        name, task = queue[turn] if 0 <= turn < len(queue) else ("", "")
        counts = {"count": len(queue), "done": sum(name in labels for name, _ in queue)}
        return visit.page(
            "label.html",
            episode=name and _about(visit, name),
            task=task,
            turn=turn,
            chosen=labels.get(name),
            **counts,
        )

    def store_label(self, visit: Visit, label: Any) -> None:
        queue, turn = _queue(visit), visit.number("turn", -1)
        if label not in LABELS or not 0 <= turn < len(queue):
            raise BadInput(f"A label is one of {', '.join(LABELS)}, for an episode of this folder.")
        with self._labelling:
            CriticFolder(visit.folder).store_label(queue[turn][0], label)

    def frame(self, visit: Visit) -> Path:
        """Index -1 is the last."""
        _, files = _frames(visit, visit.query.get("episode", ""))
        index = visit.number("index")
        if not (file := files.get(max(files, default=0) if index < 0 else index)):
            raise BadInput("That frame is not stored.")
        return file

    def clip(self, visit: Visit) -> Path:
        """A page that must not give away the episode's name asks by its turn."""
        episode = (
            _queue(visit)[visit.number("turn")][0]
            if "turn" in visit.query
            else visit.query.get("episode", "")
        )
        key = hashlib.sha256(f"{visit.folder}\0{episode}".encode()).hexdigest()
        path = Path(self._clips.name, f"{key}.mp4")
        with self._filming:
            if not path.exists():
                try:
                    with reading():
                        videos.encode(_pictures(visit, episode), path)
                except Unreadable as error:
                    raise BadInput(f"The episode cannot be played: {error}") from None
        return path


def _pictures(visit: Visit, episode: str) -> Iterator[NDArray[np.uint8]]:
    """Evenly spaced in time: the whole video's, or else each stored frame while it is the nearest."""
    images: Iterator[Image.Image]
    if whole := _whole(visit, episode):
        cameras = CriticFolder(visit.folder).terms().view["cameras"]
        clip = whole.open(cameras[0] if cameras else None)
        indices = sorted(set(evenly_spaced(len(clip), min(len(clip), MOST_CLIP_FRAMES))))
        images = (
            image for image in clip.read(indices) for _ in range(max(1, LEAST_CLIP_FRAMES // len(indices)))
        )
    else:
        length, files = _frames(visit, episode)
        if not files:
            raise BadInput("No frames of this episode are stored.")
        indices, paths = list(files), list(files.values())
        halfway = (np.add(indices[1:], indices[:-1]) / 2).tolist()
        images = (
            Image.open(paths[bisect_right(halfway, at)])
            for at in np.linspace(0, length - 1, LEAST_CLIP_FRAMES)
        )
    size = None
    for image in images:
        size = size or tuple(max(2, 2 * round(side * CLIP_SIDE / max(image.size) / 2)) for side in image.size)
        yield np.asarray(ImageOps.pad(image.convert("RGB"), (size[0], size[1])))
