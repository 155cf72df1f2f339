"""Find out what a path or Hub id holds, and read it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from roboproctor.critic.episodes import files, images, robofail, video
from roboproctor.critic.episodes.episode import Episode, Source, Unreadable, present, reading
from roboproctor.errors import BadInput, HostError
from roboproctor.host.paths import PathLike, user_path
from roboproctor.tables import read_table

MAX_EPISODES = 1_000_000
_HDF5 = (".hdf5", ".h5")
_HUB_ID = re.compile(r"(hf://(?:datasets/)?)?(\w[\w.-]*)/(\w[\w.-]*)(?:@([\w./-]+))?")

SourceLike = PathLike | Source | Episode | Iterable[Episode]


def read_episodes(source: SourceLike, task: str | None = None) -> list[Episode]:
    """The episodes at a path or Hub id. `task` replaces their instructions, or gives them one."""
    return list(open_source(source, task).episodes)


def open_source(given: SourceLike, task: str | None = None, *, needs_task: bool = True) -> Source:
    if task is not None and not task.strip():
        raise BadInput("--task is empty. Say what the robot was asked to do.")
    task = task and os.fsencode(task).decode(errors="replace")
    if isinstance(given, str | os.PathLike):
        source = _open(os.fspath(given), task if task or needs_task else "any")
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
    return replace(source, episodes=_named_apart(episodes), task=task or source.task)


def _open(name: str, task: str | None) -> Source:
    path = user_path(name).absolute()
    if path.exists():
        name = str(path)
    else:
        path = _download(name)
    try:
        with reading():
            kind, episodes = _folder(path, task) if path.is_dir() else _file(present(path), task)
    except (Unreadable, AttributeError) as error:  # Metadata of the wrong shape.
        raise BadInput(f"{name} cannot be read: {error}. Fetch or write it again.") from error
    return Source(kind, episodes, path, name)


def _file(path: Path, task: str | None) -> tuple[str, list[Episode]]:
    suffix = path.suffix.lower()
    if suffix in video.SUFFIXES | images.SUFFIXES:
        return "files", [files.read_file(path)]
    if suffix in _HDF5:
        from roboproctor.critic.episodes.hdf5 import read_hdf5

        return "hdf5", read_hdf5(path)
    if suffix == ".json" and "conversations" in (rows := read_table(path, []))[0].cells:
        return "robofail", robofail.read_robofail(path.parent, rows)
    if suffix in files.MANIFEST_SUFFIXES:
        return "manifest", files.read_manifest(path, task)
    raise BadInput(
        f"{path} is not a video, picture, HDF5 file or manifest (JSON Lines or CSV), by its ending. "
        "Unpack an archive first, and give a dataset's folder."
    )


def _folder(root: Path, task: str | None) -> tuple[str, list[Episode]]:
    if (root / "run.json").is_file():
        from roboproctor.bridge.run_episodes import read_run

        return "run", read_run(root)
    for name in ("manifest.jsonl", "manifest.csv", robofail.FILE):
        if (root / name).is_file():
            return _file(present(root / name), task)
    if (root / "meta" / "info.json").is_file():
        from roboproctor.critic.episodes import lerobot, rbm

        dataset = lerobot.LeRobotDataset(root)
        found = rbm.read_tables(root, list(root.glob("*/metadata.parquet"))) or rbm.read_export(dataset)
        return ("rbm", found) if found else ("lerobot", dataset.episodes())

    everything = [file for _, listed in files.walk(root) for file in listed]
    if tables := [file for file in everything if file.suffix in (".parquet", ".arrow")]:
        from roboproctor.critic.episodes import rbm

        if found := rbm.read_tables(root, [table for table in tables if not table.name.startswith("cache-")]):
            return "rbm", found
    if demos := [file for file in everything if file.suffix.lower() in _HDF5]:
        from roboproctor.critic.episodes.hdf5 import read_hdf5_folder

        return "hdf5", read_hdf5_folder(root, demos)
    if inner := next((file for file in everything if file.match("meta/info.json")), None):
        raise BadInput(f"{root} holds a LeRobot dataset further down. Give {inner.parents[1]} itself.")
    if found := files.read_folder(root):
        return "files", found
    raise BadInput(f"{root} holds no videos, frames or dataset. If it holds archives, unpack them first.")


def _download(name: str) -> Path:
    hub_id = _HUB_ID.fullmatch(name)
    known = video.SUFFIXES | images.SUFFIXES | {*files.MANIFEST_SUFFIXES, *_HDF5}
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


def _named_apart(episodes: Sequence[Episode]) -> list[Episode]:
    """One video may be listed twice, as for two sub-tasks. The second is then NAME#2."""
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
