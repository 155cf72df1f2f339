"""Put a site's videos and pictures in its folder, rendering only what is new and keeping to a size."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from roboproctor.errors import BadInput, HostError
from roboproctor.exam.runs.executor import OnProgress, in_threads
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.viewer.publishing.site_folder import SiteFolder

log = logging.getLogger(__name__)

NO_ROOM_FOR_VIDEO = "The video is left out, to keep the site small."
NO_ROOM_FOR_PICTURE = "(picture left out)"
NOT_RENDERED = "There is no video, since it could not be rendered where the site was made."
PICTURE_RANK = 0.5
"""Pictures come after the first video of each agent at each task, and before the others."""


class SiteMedium(NamedTuple):
    """A video or a picture. Its file's name holds a hash of all that it is made from.

    Attributes:
        rank: Under a cap on size, lower ranks get room first.
        picture: The file that holds it, if it is a picture.
        render: Writes it to a path, whole or not at all, if it is a video. None if it cannot be made here.
    """

    rank: float
    picture: Path | None = None
    render: Callable[[Path, WorkerPool], None] | None = None


@dataclass
class PlacedMedia:
    """What `place_media` did.

    Attributes:
        rendered: How many of the site's videos are new.
        absent: For each file that the site lacks, a sentence that says why.
        too_large: The size of each video that was rendered and did not fit.
    """

    rendered: int = 0
    absent: dict[str, str] = field(default_factory=dict)
    too_large: dict[str, int] = field(default_factory=dict)


def place_media(
    media: Mapping[str, SiteMedium], site: SiteFolder, room: float, jobs: int, progress: OnProgress | None
) -> PlacedMedia:
    """Put the media in the site by rank, within `room` bytes. No video follows one that does not fit."""
    order, placed = sorted(media, key=lambda name: (media[name].rank, name)), PlacedMedia()
    due = [name for name in order if media[name].render and not site.file(name).exists()]
    pending, new, failures = dict.fromkeys(due), set[str](), dict[str, str]()
    with WorkerPool(cameras=True) as workers:

        def render(name: str) -> None:
            try:
                media[name].render(site.file(name), workers)  # type: ignore[misc]
                new.add(name)
            except (BadInput, HostError) as error:
                failures[name] = str(error)

        def report(before: int) -> OnProgress | None:
            return (lambda label, done, _: progress(label, before + done, len(due))) if progress else None

        for name in order:
            if picture := media[name].picture:
                if (size := picture.stat().st_size) <= room:
                    room -= size
                    site.write(name, picture.read_bytes())
                else:
                    placed.absent[name] = NO_ROOM_FOR_PICTURE
                continue
            known = site.earlier.too_large.get(name, 0) if name in pending else 0
            if name in pending and not placed.too_large and known <= room:
                # Under a cap, only a few are rendered ahead, since they may not fit.
                batch = list(islice(pending, None if room == math.inf else jobs))
                in_threads(batch, render, jobs, "Videos", report(len(due) - len(pending)), workers.close)
                for one in batch:
                    del pending[one]
            size = site.file(name).stat().st_size if site.file(name).exists() else known
            if not media[name].render or name in failures:
                placed.absent[name] = NOT_RENDERED
            elif placed.too_large or size > room:
                placed.absent[name], placed.too_large = NO_ROOM_FOR_VIDEO, placed.too_large or {name: size}
            else:
                room -= size
                placed.rendered += name in new
    if failures:
        log.warning("%d videos could not be rendered. %s", len(failures), next(iter(failures.values())))
    return placed
