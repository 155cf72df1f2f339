"""Find the reader for a path or Hub id, and list its episodes."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from roboproctor.critic.episodes import files, images, video
from roboproctor.critic.episodes.episode import Episode, Unreadable, reading, require_content
from roboproctor.critic.episodes.plug_in import GuardedReader
from roboproctor.critic.episodes.reader import Reader
from roboproctor.critic.episodes.readers import HDF5_SUFFIXES
from roboproctor.errors import BadInput, HostError
from roboproctor.host.paths import PathLike, user_path
from roboproctor.registry import Registry

MAX_EPISODES = 1_000_000
_HUB_ID = re.compile(r"(hf://(?:datasets/)?)?(\w[\w.-]*)/(\w[\w.-]*)(?:@([\w./-]+))?")

# Plug-ins are asked between these two groups. The first know a folder for certain, by a file at its top.
# The second go by file endings, and would claim any dataset that is made of videos, JSON or HDF5.
_BY_MARKER = {
    "run": "roboproctor.bridge.run_reader:RunReader",
    "manifest-folder": "roboproctor.critic.episodes.readers:ManifestFolderReader",
    "lerobot": "roboproctor.critic.episodes.readers:LeRobotReader",
}
_BY_ENDING = {
    "rbm": "roboproctor.critic.episodes.readers:RbmReader",
    "hdf5": "roboproctor.critic.episodes.readers:Hdf5Reader",
    "robofail": "roboproctor.critic.episodes.readers:RoboFailReader",
    "manifest": "roboproctor.critic.episodes.readers:ManifestReader",
    "files": "roboproctor.critic.episodes.readers:MediaReader",
}
READERS = Registry[type[Reader]]("reader", "roboproctor.readers", _BY_MARKER | _BY_ENDING)


@dataclass(frozen=True)
class Source:
    """The episodes from one place.

    Attributes:
        kind: Its format, such as "lerobot", or "memory" for episodes that were passed in from Python.
        path: Where it is on this machine.
        name: Its absolute path, or its Hub id.
        task: The instruction that replaced those of its episodes, if one did.
        reader: The reader that recognised it.
    """

    kind: str
    episodes: Sequence[Episode]
    path: Path | None = None
    name: str | None = None
    task: str | None = None
    reader: Reader | None = None


SourceLike = PathLike | Source | Episode | Iterable[Episode]


def read_episodes(source: SourceLike, task: str | None = None) -> list[Episode]:
    """List the episodes of a source, without decoding any video.

    Args:
        source: A video, a folder, a manifest, a dataset, a run folder or a Hub id.
        task: An instruction for every episode, in place of any that the source holds.

    Raises:
        BadInput: If no reader recognises the source, or it has no episodes or no instruction.
    """
    return list(open_source(source, task).episodes)


def open_source(given: SourceLike, task: str | None = None, *, needs_task: bool = True) -> Source:
    """Read and check a source, and give its episodes distinct ids.

    Args:
        task: An instruction for every episode, in place of any that the source holds.
        needs_task: Whether to refuse a source in which no episode has an instruction.
    """
    if task is not None and not task.strip():
        raise BadInput("--task is empty. Say what the robot was asked to do.")
    task = task and os.fsencode(task).decode(errors="replace")
    if isinstance(given, str | os.PathLike):
        source = _read(os.fspath(given), task if task or needs_task else "any")
    elif isinstance(given, Source):
        source = given
    else:
        source = Source("memory", [given] if isinstance(given, Episode) else list(given))
    what = source.name or "The source"
    if not all(isinstance(episode, Episode) for episode in source.episodes):
        raise BadInput("A source is a path, a Hub id, or episodes. For arrays, use Episode.from_frames.")
    if not 0 < len(source.episodes) <= MAX_EPISODES:
        raise BadInput(f"{what} has {len(source.episodes)} episodes, and must have 1 to {MAX_EPISODES:,}.")
    episodes = [replace(episode, task=task) for episode in source.episodes] if task else source.episodes
    if needs_task and not any(episode.task for episode in episodes):
        raise BadInput(f"{what} holds no instruction. Give one with --task, or list videos in a manifest.")
    return replace(source, episodes=_with_unique_ids(episodes), task=task or source.task)


def _read(name: str, task: str | None) -> Source:
    """Read a path or Hub id with the first reader that recognises it."""
    path = user_path(name).absolute()
    if path.exists():
        name = str(path)
    else:
        path = _download(name)
    try:
        with reading():
            if not path.is_dir():
                require_content(path)
            for registered, reader in _readers():
                if reader.recognises(path):
                    episodes = list(reader.read(path, task))
                    return Source(reader.kind or registered, episodes, path, name, reader=reader)
    except (Unreadable, AttributeError) as error:  # Metadata of the wrong shape.
        raise BadInput(f"{name} cannot be read: {error}. Fetch or write it again.") from error
    if path.is_dir():
        raise BadInput(f"{path} holds no videos, frames or dataset. If it holds archives, unpack them first.")
    raise BadInput(
        f"{path} is not a video, picture, HDF5 file or manifest (JSON Lines or CSV), by its ending. "
        "Unpack an archive first, and give a dataset's folder."
    )


def _readers() -> Iterator[tuple[str, Reader]]:
    """Yield a new instance of each reader with its name, in the order in which they are asked."""
    for name in _BY_MARKER:
        yield name, READERS.load(name)()
    for name in READERS.names():
        if name not in READERS.shipped:
            yield name, GuardedReader(name, partial(READERS.load, name))
    for name in _BY_ENDING:
        yield name, READERS.load(name)()


def _download(name: str) -> Path:
    """Fetch the Hub dataset `name`, and return its folder in the Hub's cache."""
    hub_id = _HUB_ID.fullmatch(name)
    known = video.SUFFIXES | images.SUFFIXES | {*files.MANIFEST_SUFFIXES, *HDF5_SUFFIXES}
    # A mistyped path must not turn into a download.
    if not hub_id or (not hub_id[1] and (Path(hub_id[2]).exists() or Path(name).suffix.lower() in known)):
        raise BadInput(f"There is no file or folder {name}.")
    from huggingface_hub import errors, snapshot_download

    repository = f"{hub_id[2]}/{hub_id[3]}"
    try:
        return Path(snapshot_download(repository, repo_type="dataset", revision=hub_id[4]))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise BadInput(
            f"{name} is neither a path here nor a dataset on the Hub. For a private one, run `hf auth login`."
        ) from None
    except Exception as error:  # The client passes on whatever its transport raises.
        raise HostError(
            f"{name} is not a path here, and could not be fetched from the Hub: {error}"
        ) from None


def _with_unique_ids(episodes: Sequence[Episode]) -> list[Episode]:
    """Rename repeats to NAME#2 and so on. One video may be listed twice, as for two sub-tasks."""
    seen: Counter[str] = Counter()
    named = []
    for episode in episodes:
        name = episode.id
        while seen[name]:
            seen[episode.id] += 1
            name = f"{episode.id}#{seen[episode.id]}"
        seen[name] += 1
        named.append(episode if name == episode.id else replace(episode, id=name))
    return named
