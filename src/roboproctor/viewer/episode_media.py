"""Find the frames of an episode that a critic judged, and make a clip of them for the browser."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from roboproctor.critic.episodes.content import same_video
from roboproctor.critic.episodes.episode import Episode
from roboproctor.critic.episodes.sampling import evenly_spaced
from roboproctor.critic.episodes.sources import open_source
from roboproctor.critic.episodes.view import View
from roboproctor.critic.store.folder import TERMS, CriticFolder
from roboproctor.critic.store.labels import JudgedEpisode
from roboproctor.critic.store.shown import kept_frames, place_of_frames
from roboproctor.errors import BadInput
from roboproctor.json_types import Json
from roboproctor.viewer.site import PageRequest

CLIP_SIDE, MAX_CLIP_FRAMES, MIN_CLIP_FRAMES = 480, 400, 80


@lru_cache(maxsize=4)
def _episodes(source: str, version: int) -> dict[str, Episode]:
    """List a source's episodes by id. `version` only keys the cache."""
    with suppress(BadInput):  # The source has gone, but the stored frames can still be shown.
        return {episode.id: episode for episode in open_source(source, needs_task=False).episodes}
    return {}


def stored_frames(
    request: PageRequest, episode: str, content: str | None = None
) -> tuple[int, dict[int, Path]]:
    """Return an episode's length, and the files of the frames that the critic kept of `content`, by index."""
    place = request.site.require_inside(
        place_of_frames(request.folder, CriticFolder(request.folder).terms().view, episode)
    )
    length, files = kept_frames(place, content)
    return length, {index: request.site.require_inside(file) for index, file in files.items()}


def _source_episode(request: PageRequest, episode: str) -> Episode | None:
    """Return the episode from its source, if that may be read. A Hub dataset is never fetched."""
    if not request.site.read_sources:
        return None
    terms = CriticFolder(request.folder).terms()
    version = (request.folder / TERMS).stat().st_mtime_ns
    ours, theirs = (
        _episodes(source, version) if source and Path(source).exists() else {}
        for source in (terms.source, terms.options.get("other"))
    )
    # Two sources that share an id have all theirs prefixed.
    if ours.keys() & theirs.keys():
        return {"a/": ours, "b/": theirs}.get(episode[:2], {}).get(episode[2:])
    return ours.get(episode) or theirs.get(episode)


def describe_episode(request: PageRequest, episode: JudgedEpisode) -> Json:
    """Return what a page needs to show an episode, with all its stored frames."""
    length, files = stored_frames(request, episode.id, episode.content)
    source = CriticFolder(request.folder).terms().source
    return {
        "id": episode.id,
        "length": length,
        "frames": list(files),
        "whole": bool(_source_episode(request, episode.id)),
        "source_unread": not request.site.read_sources and Path(source or "").is_absolute(),
    }


def clip_frames(
    request: PageRequest, episode: str, content: str | None = None
) -> Iterator[NDArray[np.uint8]]:
    """Yield the frames of an episode's clip, evenly spaced in time, as RGB of shape (height, width, 3).

    They come from the source video if that may be read, and still has the `content` that was judged.
    Otherwise each stored frame is shown for as long as it is the nearest.
    """
    images: Iterator[Image.Image]
    stored = CriticFolder(request.folder).terms().view
    view = View(cameras=stored["cameras"], flip=stored.get("flip"), rotate=stored.get("rotate", 0))
    whole = _source_episode(request, episode)
    if whole and (not content or same_video(content, view.decode(whole, lambda length: []).content)):
        clip = view.clips(whole)[0]
        indices = sorted(set(evenly_spaced(len(clip), min(len(clip), MAX_CLIP_FRAMES))))
        repeats = max(1, MIN_CLIP_FRAMES // len(indices))
        images = (image for image in map(view.turned, clip.read(indices)) for _ in range(repeats))
    else:
        length, files = stored_frames(request, episode, content)
        if not files:
            raise BadInput("No frames of this episode are stored.")
        indices, paths = list(files), list(files.values())
        halfway = (np.add(indices[1:], indices[:-1]) / 2).tolist()
        images = (
            Image.open(paths[bisect_right(halfway, at)]) for at in np.linspace(0, length - 1, MIN_CLIP_FRAMES)
        )
    size = None
    for image in images:
        size = size or tuple(max(2, 2 * round(side * CLIP_SIDE / max(image.size) / 2)) for side in image.size)
        yield np.asarray(ImageOps.pad(image.convert("RGB"), (size[0], size[1])))
