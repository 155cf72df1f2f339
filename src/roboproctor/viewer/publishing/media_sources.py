"""Name each video and picture that a site's pages show, and note how it is made."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from roboproctor.exam.runs import videos
from roboproctor.exam.runs.replay import as_stored
from roboproctor.exam.worker.jobs import TRACK
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host.storage import write_atomically
from roboproctor.viewer import inspection_pages
from roboproctor.viewer.episode_media import stored_frames
from roboproctor.viewer.publishing.checked_runs import VERIFIED
from roboproctor.viewer.publishing.file_names import hash_of
from roboproctor.viewer.publishing.media import PICTURE_RANK, SiteMedium
from roboproctor.viewer.publishing.page_requests import PublishedRequest
from roboproctor.viewer.publishing.site_content import SiteAttempt, SiteContent
from roboproctor.viewer.publishing.site_pages import READ_ERRORS, SitePages

ADDRESSES = ("/video", "/clip", "/picture", "/frame", "/look", "/still")
"""The viewer's addresses of videos and pictures."""


class MediaSources:
    """Gathers the media of a site. A picture is copied at once, and a video is rendered only if it is new.

    Args:
        content: What the site shows.
        pages: Its pages.
        staging: The folder to which pictures are copied, under their names in the site.

    Attributes:
        media: The videos and pictures, by name.
        uses: How many times the pages refer to any of them.
    """

    def __init__(self, content: SiteContent, pages: SitePages, staging: Path) -> None:
        self._content, self._pages, self._staging = content, pages, staging
        self.media: dict[str, SiteMedium] = {}
        self.uses = 0

    def add(self, path: str, query: Mapping[str, str]) -> str | None:
        """Return the site's file for one of `ADDRESSES`, or None if what it names cannot be read."""
        self.uses += 1
        pages, of = self._pages, query.get("of", "")
        with suppress(*READ_ERRORS):
            if path == "/video":
                return self._video(self._content.attempts[of])
            if path == "/picture":
                return self._picture(pages.exam.picture(pages.attempt_request(of, path, query)))
            request = pages.output_request(of, path, query)
            if path == "/clip":
                return self._clip(request)
            respond = {"/frame": pages.critic.frame, "/look": pages.critic.look}.get(path)
            return self._picture((respond or inspection_pages.still)(request))
        return None

    def _picture(self, found: Path | bytes) -> str:
        content, suffix = (found, ".jpg") if isinstance(found, bytes) else (found.read_bytes(), found.suffix)
        name = f"pictures/{hashlib.sha256(content).hexdigest()[:20]}{suffix}"
        if name not in self.media:
            (file := self._staging / name).parent.mkdir(exist_ok=True)
            file.write_bytes(content)
            self.media[name] = SiteMedium(PICTURE_RANK, file)
        return name

    def _clip(self, request: PublishedRequest) -> str:
        length, frames = stored_frames(request, request.query["episode"])
        made_of = [(index, hashlib.sha256(file.read_bytes()).hexdigest()) for index, file in frames.items()]

        def render(path: Path, workers: WorkerPool) -> None:
            path.parent.mkdir(exist_ok=True)
            clip = self._pages.critic.clip(request).read_bytes()
            write_atomically(path, [clip], path.with_suffix(videos.DRAFT).name)

        self.media[name := f"videos/{hash_of(length, made_of)}.mp4"] = SiteMedium(1, render=render)
        return name

    def _video(self, attempt: SiteAttempt) -> str:
        """Name an attempt's video. One that the run holds is never used, since nothing vouches for it."""
        record, folder = attempt.record, attempt.folder
        entry = attempt.run.entries.get(record.task)
        unchecked = attempt.run.folder.submitted and attempt.standing != VERIFIED
        if not entry or unchecked or not (folder / TRACK).is_file():
            self.media[name := "videos/none.mp4"] = SiteMedium(0)
            return name

        def render(path: Path, workers: WorkerPool) -> None:
            frames = videos.frames(workers, as_stored(entry, record), folder, record.seed, None, videos.SIZE)
            videos.encode(frames, path)

        scene = record.task, record.task_version, record.exam_version, record.seed, record.scene
        name = f"videos/{hash_of(scene, hashlib.sha256((folder / TRACK).read_bytes()).hexdigest())}.mp4"
        if name not in self.media or attempt.rank < self.media[name].rank:
            self.media[name] = SiteMedium(attempt.rank, render=render)
        return name
