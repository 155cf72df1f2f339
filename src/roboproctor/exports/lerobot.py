"""Attempts as a LeRobot v3.0 dataset, written without LeRobot. Each episode has a file of its own."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from roboproctor.errors import BadInput, HostError, require
from roboproctor.exam.analysis.rows import flatten
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs import videos
from roboproctor.exam.runs.audit.brief import stated_terms
from roboproctor.exam.runs.executor import OnProgress, for_each, job_count
from roboproctor.exam.runs.folder import RunFolder, place_of
from roboproctor.exam.runs.replay import as_stored, entries_of
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.exports.folder import drafted
from roboproctor.host.paths import PathLike
from roboproctor.suites.catalogue import Entry

CHUNK, KEYFRAME_EVERY = 1000, 8
DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_OF_ROW = (
    *("task", "agent", "setting", "seed", "repeat", "outcome", "reason", "attempt_id"),
    *("family", "task_version", "exam_version"),
)
_ONE_ROBOT = "A dataset has one robot and one control rate. Pick tasks that share them with --task GLOB."
Json = dict[str, Any]


@dataclass
class _Written:
    """`layout` is what all episodes must share, and `stats` LeRobot's statistics of each feature."""

    layout: Json
    length: int
    stats: dict[str, Json]


def export_lerobot(
    run: PathLike,
    out: PathLike,
    *,
    task: str = "*",
    outcome: str | None = None,
    cameras: Sequence[str] = (),
    size: int = 256,
    jobs: int | None = None,
    progress: OnProgress | None = None,
) -> Json:
    """Replay each attempt that has a verdict, with a frame for each step. Returns the dataset's info.json.

    Args:
        task: A glob of task ids.
        cameras: By default, the first.
    """
    require("--size", size, 16, 1024)
    folder = RunFolder(run)
    records = [
        record
        for record in folder.records()
        if record.outcome in ({outcome} - {"no_verdict"} if outcome else ("passed", "failed"))
        and fnmatchcase(record.task, task)
    ]
    if not records:
        raise BadInput(
            f"No attempt with a verdict in {folder.path} matches. `roboproctor export` lists them."
        )
    if len(robots := {f"{record.robot} at {record.control_hz:g} Hz" for record in records}) > 1:
        raise BadInput(f"The run has {' and '.join(sorted(robots)[:3])}. {_ONE_ROBOT}")
    entries = entries_of(records, folder)
    told = [stated_terms(entries[r.task].task, r, folder.path / place_of(r))[0] for r in records]
    instructions = list(dict.fromkeys(told))
    lengths = [len(np.load(folder.path / place_of(record) / "actions.npy", "r")) for record in records]
    starts = np.cumsum([0, *lengths]).tolist()
    with drafted(out) as root:

        def write(number: int, workers: WorkerPool) -> _Written:
            record = records[number]
            order = {
                "folder": str(folder.path / place_of(record)),
                "cameras": list(cameras),
                "size": size // 2 * 2,
            }
            indices = number, starts[number], instructions.index(told[number])
            return _write_episode(root, workers, entries[record.task], record, order, *indices)

        suites = (entry.suite for entry in entries.values())
        written = for_each(
            range(len(records)),
            write,
            suites=suites,
            cameras=True,
            jobs=job_count(jobs),
            label="Episodes",
            progress=progress,
        )
        if any(one.layout != written[0].layout for one in written):
            raise BadInput(f"Those tasks differ in their actions, senses or cameras. {_ONE_ROBOT}")
        episodes = [
            _episode_row(number, start, one, record, told[number])
            for number, (start, one, record) in enumerate(zip(starts, written, records, strict=False))
        ]
        return _write_meta(root, records[0].robot, instructions, episodes, written)


def _place(number: int) -> dict[str, int]:
    return {"chunk_index": number // CHUNK, "file_index": number % CHUNK}


def _write_episode(
    root: Path,
    workers: WorkerPool,
    entry: Entry,
    record: Record,
    order: Json,
    number: int,
    start: int,
    task: int,
) -> _Written:
    with workers.start(as_stored(entry, record), "demonstrate", seed=record.seed, **order) as worker:
        said = worker.receive()
        if said["digest"] != record.digest:
            raise HostError(f"{place_of(record)} does not replay exactly here. See `roboproctor verify`.")
        if unknown := set(order["cameras"]) - set(said["known"]):
            raise BadInput(
                f"{record.task} has no camera {min(unknown)!r}. It has: {', '.join(said['known'])}."
            )
        count, stats = len(said["actions"]), {}
        for camera in said["cameras"]:
            sample: list[NDArray[np.uint8]] = []

            def pictures(sample: list[NDArray[np.uint8]] = sample) -> Iterator[NDArray[np.uint8]]:
                for step in range(count):
                    yield (frame := worker.receive()["frame"])
                    sample += [frame[::4, ::4].copy()] * (step % max(1, count // 50) == 0)

            key = f"observation.images.{camera}"
            videos.encode(
                pictures(), root / VIDEO.format(video_key=key, **_place(number)), said["fps"], KEYFRAME_EVERY
            )
            colours = _stats(np.reshape(sample, (-1, 3)) / 255)
            stats[key] = {
                name: np.reshape(v, (3, 1, 1)).tolist() for name, v in colours.items() if name != "count"
            } | {"count": [count]}
    steps, passed = np.arange(count), record.outcome == "passed"
    columns = {
        "action": said["actions"].astype(np.float32),
        "observation.state": said["states"].astype(np.float32),
        "next.reward": ((steps == count - 1) & passed).astype(np.float32),
        "next.done": steps == count - 1,
        "next.success": (steps == count - 1) & passed,
        "timestamp": (steps / said["fps"]).astype(np.float32),
        "frame_index": steps,
        "episode_index": np.full(count, number),
        "index": start + steps,
        "task_index": np.full(count, task),
    }
    (file := root / DATA.format(**_place(number))).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({name: _column(values) for name, values in columns.items()}), file)
    features = {
        name: {"dtype": v.dtype.name, "shape": [v.size // count], "names": said["names"].get(name)}
        for name, v in columns.items()
    }
    video = {"video.codec": "h264", "video.pix_fmt": "yuv420p", "video.fps": said["fps"], "video.channels": 3}
    video |= {
        "video.height": order["size"],
        "video.width": order["size"],
        "video.is_depth_map": False,
        "has_audio": False,
    }
    shape = {"shape": [order["size"], order["size"], 3], "names": ["height", "width", "channels"]}
    features |= {key: {"dtype": "video", **shape, "info": video} for key in stats}
    stats |= {name: _stats(values.reshape(count, -1)) for name, values in columns.items()}
    return _Written({"fps": said["fps"], "features": features}, count, stats)


def _column(values: NDArray[Any]) -> Any:
    """LeRobot stores a feature of shape [1] as plain numbers."""
    if values.size == len(values):
        return pa.array(values.ravel())
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _stats(values: NDArray[Any]) -> Json:
    """Of (n, k) values, for each of the k."""
    found = {
        name: getattr(values.astype(float), name)(axis=0).tolist() for name in ("min", "max", "mean", "std")
    }
    return found | {"count": [len(values)]}


def _pooled(parts: Sequence[Json]) -> Json:
    low, high, mean, std = (
        np.array([part[name] for part in parts]) for name in ("min", "max", "mean", "std")
    )
    counts = [part["count"][0] for part in parts]
    middle = np.average(mean, 0, counts)
    spread = np.sqrt(np.average(std**2 + (mean - middle) ** 2, 0, counts))
    found = {
        "min": low.min(0),
        "max": high.max(0),
        "mean": middle,
        "std": spread,
        "count": np.array([sum(counts)]),
    }
    return {name: value.tolist() for name, value in found.items()}


def _episode_row(number: int, start: int, written: _Written, record: Record, instruction: str) -> Json:
    row: Json = {"episode_index": number, "tasks": [instruction], "length": written.length}
    row |= {"dataset_from_index": start, "dataset_to_index": start + written.length}
    row |= {f"data/{name}": index for name, index in _place(number).items()}
    row |= {f"meta/episodes/{name}": index for name, index in _place(0).items()}
    span = {**_place(number), "from_timestamp": 0.0, "to_timestamp": written.length / written.layout["fps"]}
    for key, feature in written.layout["features"].items():
        row |= {f"videos/{key}/{name}": value for name, value in span.items() if feature["dtype"] == "video"}
        row |= {f"stats/{key}/{name}": value for name, value in written.stats[key].items()}
    flat = flatten(record)
    # With no nulls, each column has the same type in every dataset.
    own = {name: flat[name] for name in _OF_ROW} | {
        "failed_stage": flat["failed_stage"] or "",
        "level": flat["level"] or 0,
    }
    return row | {f"roboproctor/{name}": value for name, value in own.items()}


def _write_meta(
    root: Path, robot: str, instructions: list[str], episodes: list[Json], written: list[_Written]
) -> Json:
    (listing := root / "meta" / "episodes" / "chunk-000").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(episodes), listing / "file-000.parquet")
    # LeRobot reads this through pandas, and expects the text to be the index.
    kinds = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
    described = [
        {"name": n, "field_name": n, "pandas_type": p, "numpy_type": t, "metadata": None}
        for n, (p, t) in kinds.items()
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": described}
    tasks = pa.table(
        {"task_index": range(len(instructions)), "task": instructions},
        metadata={"pandas": json.dumps(pandas)},
    )
    pq.write_table(tasks, root / "meta" / "tasks.parquet")
    info = {
        "codebase_version": "v3.0",
        "robot_type": robot,
        "total_episodes": len(episodes),
        "total_frames": episodes[-1]["dataset_to_index"],
        "total_tasks": len(instructions),
        "chunks_size": CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": DATA,
        "video_path": VIDEO,
        **written[0].layout,
    }
    stats = {key: _pooled([one.stats[key] for one in written]) for key in written[0].stats}
    for name, content in (("info", info), ("stats", stats)):
        (root / "meta" / f"{name}.json").write_text(json.dumps(content, indent=2))
    return info
