"""Read LeRobot datasets, v2.0 to v3.0, with video or image features, without importing LeRobot."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from roboproctor.critic.episodes.episode import Clip, Episode, Unreadable, choose_camera, require_content
from roboproctor.critic.episodes.images import ImageClip
from roboproctor.critic.episodes.video import IndexedVideo, open_video
from roboproctor.errors import BadInput
from roboproctor.tables import read_table, read_text

INFO = "meta/info.json"

EpisodeMeta = Mapping[str, Any]
"""An episode's row in the dataset's metadata."""


def episode_id(entry: EpisodeMeta) -> str:
    """Return the id of an episode, such as "episode_000012"."""
    return f"episode_{entry['episode_index']:06d}"


class LeRobotDataset:
    """A LeRobot dataset on disk.

    Attributes:
        root: Its folder.
        info: The content of its meta/info.json.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.info = json.loads(read_text(require_content(root / INFO)))
        version = str(self.info["codebase_version"])
        if not version.startswith(("v2.", "v3.")):
            raise BadInput(f"{root} is a LeRobot {version} dataset. Convert it to v2.1 or v3.0 with LeRobot.")
        self._packed = version.startswith("v3.")
        self._cameras = {
            key: (key, feature["dtype"])
            for key, feature in self.info["features"].items()
            if feature["dtype"] in ("video", "image")
            and not (feature.get("info") or {}).get("video.is_depth_map")
        }
        if not self._cameras:
            raise BadInput(f"{root} has no video or image feature, so there is nothing to judge.")

    @cached_property
    def entries(self) -> list[EpisodeMeta]:
        """The episodes' metadata in order, each with `dataset_from_index`: its first frame in the dataset."""
        if self._packed:
            return sorted(self._packed_entries(), key=lambda entry: entry["episode_index"])
        rows = read_table(require_content(self.root / "meta/episodes.jsonl"), ["episode_index", "length"])
        entries: list[EpisodeMeta] = []
        first = 0
        for cells in sorted((row.cells for row in rows), key=lambda cells: cells["episode_index"]):
            entries.append({**cells, "dataset_from_index": first})
            first += cells["length"]
        return entries

    def _packed_entries(self) -> Iterator[EpisodeMeta]:
        files = sorted(self.root.glob("meta/episodes/**/*.parquet"))
        if not files:
            raise Unreadable(f"{self.root / 'meta/episodes'} is missing")
        for file in files:
            table = pq.ParquetFile(require_content(file))
            wanted = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
            yield from table.read(wanted).to_pylist()

    def episodes(self) -> list[Episode]:
        """List the episodes in order."""
        return [
            Episode(id=episode_id(entry), task=self.task(entry), open=partial(self.open, entry))
            for entry in self.entries
        ]

    def task(self, entry: EpisodeMeta) -> str:
        """Return an episode's instruction, or "" if it has none. Several are joined by semicolons."""
        tasks = entry.get("tasks")
        if isinstance(tasks, str):
            return tasks
        if tasks and all(isinstance(task, str) for task in tasks):
            return "; ".join(tasks)
        try:
            return self._tasks.get(self.first_row(entry, ["task_index"])["task_index"], "")
        except Unreadable:
            return ""

    @cached_property
    def _tasks(self) -> dict[int, str]:
        if not self._packed:
            rows = read_table(require_content(self.root / "meta/tasks.jsonl"), ["task_index", "task"])
            return {row.cells["task_index"]: row.required("task") for row in rows}
        table = pq.ParquetFile(require_content(self.root / "meta/tasks.parquet")).read().to_pydict()
        return dict(zip(table["task_index"], table.get("task") or table["__index_level_0__"], strict=True))

    def first_row(self, entry: EpisodeMeta, columns: list[str]) -> EpisodeMeta:
        """Return the given columns of an episode's first frame."""
        rows: list[EpisodeMeta] = self._rows(entry, columns).slice(0, 1).to_pylist()
        if not rows:
            raise Unreadable(f"{episode_id(entry)} has no rows in its data file")
        return rows[0]

    def open(self, entry: EpisodeMeta, camera: str | None) -> Clip:
        """Open an episode's clip from the named camera, or from the main one for None."""
        key, dtype = choose_camera(self._cameras, camera)
        if dtype == "image":
            cells = self._rows(entry, [key, "frame_index"]).sort_by("frame_index")[key].to_pylist()
            return ImageClip([cell["bytes"] or self.root / (cell["path"] or "") for cell in cells if cell])
        path = self._path("video_path", entry, f"videos/{key}", video_key=key)
        if not self._packed:
            return open_video(path)
        # Stated times drift from the frames' own. Half a frame early, each bound falls between two frames.
        start, end = (entry[f"videos/{key}/{bound}_timestamp"] for bound in ("from", "to"))
        half_frame = 0.5 / self.info["fps"]
        return IndexedVideo(path, start - half_frame, end - half_frame)

    def _rows(self, entry: EpisodeMeta, columns: list[str]) -> Any:
        path = require_content(self._path("data_path", entry, "data"))
        chosen = [("episode_index", "==", entry["episode_index"])]
        return pq.read_table(path, columns=columns, filters=chosen, partitioning=None)

    def _path(self, template: str, entry: EpisodeMeta, prefix: str, **fields: Any) -> Path:
        """Fill in one of the dataset's path templates for an episode.

        In v3.0 the data and each camera move on to a new file independently. `prefix` says whose is meant.
        """
        if self._packed:
            fields |= {name: entry[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        else:
            index = entry["episode_index"]
            fields |= {"episode_index": index, "episode_chunk": index // self.info["chunks_size"]}
        # Not str.format, which would let a dataset's template reach into Python objects.
        fill = re.compile(r"\{(\w+)(?::(0?\d?d))?\}")
        return self.root / fill.sub(lambda m: format(fields[m[1]], m[2] or ""), self.info[template])
