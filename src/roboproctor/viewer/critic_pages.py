"""The pages of a critic's output: its verdicts, one verdict with its frames, and blind labelling."""

import hashlib
import json
import shlex
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from roboproctor.critic.episodes.episode import LABELS, Label, Unreadable, reading
from roboproctor.critic.episodes.sampling import evenly_spaced
from roboproctor.critic.store.folder import LABELS_FILE, SUMMARY, VERDICTS, CriticFolder
from roboproctor.critic.store.labels import JudgedEpisode, judged_episodes
from roboproctor.critic.store.shown import place_of_look
from roboproctor.critic.store.verdicts import AnyVerdict, ProgressCurve, Segmentation, Verdict
from roboproctor.errors import BadInput
from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.exam.runs import videos
from roboproctor.json_types import Json
from roboproctor.reports.card import card_tables
from roboproctor.reports.table import Table
from roboproctor.viewer.episode_media import clip_frames, describe_episode, stored_frames
from roboproctor.viewer.label_queue import LabelQueue
from roboproctor.viewer.site import PageRequest, Site
from roboproctor.viewer.verdict_rows import VerdictRow, misranked_pairs, verdict_row

MAX_PAIRS = 50


@lru_cache(maxsize=4)
def _read_verdicts(folder: Path, changed: int) -> tuple[list[AnyVerdict], dict[str, JudgedEpisode]]:
    """Read a folder's verdicts, and their episodes by id. `changed` only keys the cache."""
    stored = CriticFolder(folder).verdicts()
    return stored, judged_episodes(stored)


def _verdicts(request: PageRequest) -> tuple[list[AnyVerdict], dict[str, JudgedEpisode]]:
    file = request.folder / VERDICTS
    return _read_verdicts(request.folder, file.stat().st_mtime_ns) if file.exists() else ([], {})


def _episodes(request: PageRequest) -> dict[str, JudgedEpisode]:
    return _verdicts(request)[1]


def _named(request: PageRequest, name: str) -> JudgedEpisode:
    return _episodes(request).get(name, JudgedEpisode(name, "", None))


def _frames_of(request: PageRequest, episode: JudgedEpisode) -> dict[int, Path]:
    return stored_frames(request, episode.id, episode.content)[1]


def version(request: PageRequest) -> str:
    """Return a text that changes whenever the folder's verdicts, summary or labels do."""
    files = (request.folder / name for name in (VERDICTS, SUMMARY, LABELS_FILE))
    return "-".join(str(file.stat().st_mtime_ns) if file.exists() else "none" for file in files)


def _rows(request: PageRequest) -> list[VerdictRow]:
    """Return a row for each verdict but a probe's variants."""
    labels, listed = _labels(request), (one for one in _verdicts(request)[0] if not one.variant)
    return [verdict_row(number, verdict, labels) for number, verdict in enumerate(listed)]


def about(site: Site, folder: str) -> str:
    """Say what the critic's output at a relative path asked and of which model, or "" if it is damaged."""
    with suppress(BadInput, OSError):
        terms = CriticFolder(site.require_no_links_out(site.root / folder)).terms()
        return f"{terms.command} by {terms.model.get('model')}"
    return ""


def _report_card(folder: Path) -> list[Table]:
    """Return the tables of the report card, if the folder is that of a finished probe."""
    with suppress(OSError, *MALFORMED):
        return card_tables(json.loads((folder / SUMMARY).read_bytes()).get("card", {}))
    return []


def _queue(request: PageRequest) -> LabelQueue:
    return LabelQueue(request.folder, _episodes(request).values())


def _labels(request: PageRequest) -> dict[str, Label]:
    return CriticFolder(request.folder).labels(_episodes(request))


def _asked_for(request: PageRequest) -> JudgedEpisode:
    """Return the episode that a request names. The labelling page must not reveal names, so it has tokens."""
    if "episode" not in request.query:
        return _queue(request).asked_for(request)
    return _named(request, request.query["episode"])


def _frames_seen(request: PageRequest, verdict: Verdict, episode: Json) -> list[int]:
    """Return the stored frames that a verdict rests on. A folder stores all its questions' together."""
    terms, stored = CriticFolder(request.folder).terms(), list(episode["frames"])
    if isinstance(verdict, Segmentation):
        return [index for index in stored if index in (verdict.positions or stored)]
    if verdict.shown:
        sent = verdict.shown[-1 if episode["id"] == getattr(verdict, "b", None) else 0]
        return [index for index in stored if index in sent]
    # Older verdicts do not say. Their frames were evenly spaced, unless a benchmark thinned them first.
    if terms.command.startswith("bench"):
        return stored
    curve = verdict.positions if isinstance(verdict, ProgressCurve) else None
    ends = curve[1:] if curve else [episode["length"] - 1]
    seen = {index for end in ends for index in evenly_spaced(end + 1, terms.view["frames"])}
    return [index for index in stored if index in seen][: verdict.first_frames]


class CriticPages:
    """The pages and files of critics' outputs. The server routes /verdict to `verdict`, and so on."""

    def __init__(self) -> None:
        self._clips = tempfile.TemporaryDirectory(prefix="roboproctor-view-")
        self._rendering: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._labelling = threading.Lock()

    def close(self) -> None:
        """Delete the clips that were rendered."""
        self._clips.cleanup()

    def critic(self, request: PageRequest) -> str:
        """Render the list of verdicts, with any report card and the misranked pairs first."""
        terms, live, rows = CriticFolder(request.folder).terms(), version(request), _rows(request)
        pairs = misranked_pairs(rows)
        shown, paging = request.paged(sorted(rows, key=lambda row: (row.flag != "inverted", not row.flag)))
        counts = {"count": len(rows), "answered": sum(row.verdict.outcome == "answered" for row in rows)}
        return request.page(
            "critic.html",
            live,
            terms=terms,
            card=_report_card(request.folder),
            rows=shown,
            pairs=pairs[:MAX_PAIRS],
            pair_count=len(pairs),
            variants=len(_verdicts(request)[0]) - len(rows),
            has_frames=lambda name: bool(_frames_of(request, _named(request, name))),
            mixed=len({row.question for row in rows}) > 1,
            **counts,
            **paging,
        )

    def verdict(self, request: PageRequest) -> str:
        """Render the verdict `number`, with the frames that the model saw."""
        rows, number = _rows(request), request.number("number")
        if not 0 <= number < len(rows):
            raise BadInput("There is no such verdict.")
        row, curve = rows[number], []
        verdict = row.verdict
        episodes = [describe_episode(request, _named(request, name)) for name in row.episodes]
        for episode in episodes:
            episode["frames"] = _frames_seen(request, verdict, episode)
        segmented = False
        if isinstance(verdict, Segmentation) and verdict.num_frames:
            segmented, episodes[0]["length"] = True, verdict.num_frames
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
                {"frame": frame, "at": frame / last, "value": value, "reason": reason}
                for frame, value, reason in points
            ]
        criteria = getattr(verdict, "criteria", None) or ()
        return request.page(
            "verdict.html",
            row=row,
            count=len(rows),
            episodes=episodes,
            curve=curve,
            criteria=criteria,
            segmented=segmented,
        )

    def label(self, request: PageRequest) -> str:
        """Render the labelling page for the episode at `turn`, or else for the first without a label."""
        queue, labels = _queue(request), _labels(request)
        count = len(queue.episodes)
        unlabelled = [turn for turn, episode in enumerate(queue.episodes) if episode.id not in labels]
        turn = request.number("turn", unlabelled[0] if unlabelled else count)
        episode = queue.episodes[turn] if 0 <= turn < count else None
        return request.page(
            "label.html",
            episode=episode and describe_episode(request, episode),
            task=episode and episode.task,
            token=episode and queue.token(episode),
            turn=turn,
            chosen=episode and labels.get(episode.id),
            folder=shlex.quote(str(request.folder)),
            count=count,
            done=count - len(unlabelled),
        )

    def store_label(self, request: PageRequest, label: Any) -> None:
        """Save a label for the episode that the request names."""
        if label not in LABELS:
            raise BadInput(f"A label is one of {', '.join(LABELS)}.")
        with self._labelling:
            CriticFolder(request.folder).store_label(_queue(request).asked_for(request), label)

    def frame(self, request: PageRequest) -> Path:
        """Return the path of the stored frame `index` of an `episode`. A negative index means the last."""
        files = _frames_of(request, _asked_for(request))
        index = request.number("index")
        if not (file := files.get(max(files, default=0) if index < 0 else index)):
            raise BadInput("That frame is not stored.")
        return file

    def look(self, request: PageRequest) -> Path:
        """Return the path of the picture of the closer look `name`."""
        if not (file := place_of_look(request.folder, request.query.get("name", ""))).is_file():
            raise BadInput("That look is not stored.")
        return request.site.require_inside(file)

    def clip(self, request: PageRequest) -> Path:
        """Return the path of an episode's clip, and render it on first use."""
        episode = _asked_for(request)
        stored = [(file.name, file.stat().st_mtime_ns) for file in _frames_of(request, episode).values()]
        key = hashlib.sha256(repr([request.folder, episode, stored]).encode()).hexdigest()
        path = Path(self._clips.name, f"{key}.mp4")
        with self._rendering.setdefault(key, threading.Lock()):
            if not path.exists():
                try:
                    with reading():
                        videos.encode(clip_frames(request, episode.id, episode.content), path)
                except (Unreadable, BadInput) as error:
                    # The cause may name a file, and a file's name may tell the label.
                    cause = f": {error}" if "episode" in request.query else "."
                    raise BadInput(f"The episode cannot be played{cause}") from None
        return path
