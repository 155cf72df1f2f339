"""Real video files whose frames spell their own number, and datasets made of them."""

import io
import json
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from roboproctor.critic import Episode, View

BITS = 16


def frame(number, width=128, height=64):
    """The number in binary stripes along the top half. Below, red on the left and blue on the right."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[: height // 2] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], width // BITS)[
        :, None
    ]
    pixels[height // 2 :, : width // 2, 0] = pixels[height // 2 :, width // 2 :, 2] = 255
    return pixels


def number_of(image):
    """Reads `frame` back, and checks that it is upright, unmirrored and in RGB order."""
    pixels = np.asarray(image.convert("RGB").resize((2 * BITS * 2, 8), Image.Resampling.BOX)).astype(int)
    assert (pixels[6, 8].argmax(), pixels[6, -8].argmax()) == (0, 2)
    return sum(int(pixels[1, 4 * bit + 2, 1] > 127) << bit for bit in range(BITS))


def shown(episode, **view):
    return [number_of(picture.decode()) for picture in View(**view).sample(episode)]


def episode(first, length=16, task="Stack the cubes", **known):
    frames = [frame(number) for number in range(first, first + length)]
    return Episode.from_frames(frames, task, id=f"from-{first}", **known)


def write_video(path, numbers, codec="libx264", fps=30, draw=frame, times=None, prepare=None, **options):
    """`times` are in frames, and may be negative, as in a file trimmed without encoding it again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as file:
        stream = file.add_stream(codec, fps, {name: str(value) for name, value in options.items()})
        stream.height, stream.width, _ = draw(0).shape
        stream.pix_fmt = "rgb8" if codec == "gif" else "yuv420p"
        if prepare:
            prepare(stream)
        for index, number in enumerate(numbers):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(number)), "rgb24")
            picture.pts, picture.time_base = times[index] if times else index, 1 / Fraction(fps)
            file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return path


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rollouts(folder, labels=("successful", "suboptimal", "failure"), tasks=("Stack", "Pour"), first=0):
    """A manifest of 16-frame videos, whose names give their labels away. The nth starts at frame 100 n."""
    rows = []
    for task in tasks:
        for label in labels:
            start = first + 100 * len(rows)
            rows.append({"video": f"{task}_{label}_{start}.mp4", "task": task, "label": label})
            write_video(folder / rows[-1]["video"], range(start, start + 16))
    return write_rows(folder / "manifest.jsonl", rows)


def png(number):
    file = io.BytesIO()
    Image.fromarray(frame(number)).save(file, "PNG")
    return file.getvalue()


def write_lerobot(root, lengths, cameras, drift=0.0, extra=None, **encoding):
    """A v3.0 dataset at 30 fps. `cameras` gives for each how many episodes go in a file, or "image".

    Frames show their index in the dataset, plus 10,000 for each camera before theirs.
    """
    starts = np.cumsum([0, *lengths]).tolist()
    episodes, rows = [], []
    for index, length in enumerate(lengths):
        episodes.append(
            {"episode_index": index, "tasks": [f"Task {index % 2}"], "length": length, "stats/x/min": [0.0]}
            | {"data/chunk_index": 0, "data/file_index": 0}
            | {"dataset_from_index": starts[index], "dataset_to_index": starts[index + 1]}
        )
        for at in range(length):
            keys = {
                "index": starts[index] + at,
                "episode_index": index,
                "frame_index": at,
                "task_index": index % 2,
            }
            rows.append(keys | (extra[index] if extra else {}))
    for offset, (key, per_file) in zip(range(0, 60_000, 10_000), cameras.items(), strict=False):
        if per_file == "image":
            for row in rows:
                row[key] = {"bytes": png(offset + row["index"]), "path": None}
            continue
        for file, first in enumerate(range(0, len(lengths), per_file)):
            last = min(first + per_file, len(lengths))
            path = root / f"videos/{key}/chunk-000/file-{file:03d}.mp4"
            write_video(path, range(offset + starts[first], offset + starts[last]), **encoding)
            for index in range(first, last):
                start, end = (
                    (starts[i] - starts[first]) / 30 + drift * (i > first) for i in (index, index + 1)
                )
                place = {"chunk_index": 0, "file_index": file, "from_timestamp": start, "to_timestamp": end}
                episodes[index] |= {f"videos/{key}/{name}": value for name, value in place.items()}
    half = len(episodes) // 2
    for file, part in enumerate(filter(None, [episodes[:half], episodes[half:]])):
        write_rows(root / f"meta/episodes/chunk-000/file-{file:03d}.parquet", part)
    write_rows(
        root / "meta/tasks.parquet", [{"task_index": i, "__index_level_0__": f"Task {i}"} for i in (0, 1)]
    )
    write_rows(root / "data/chunk-000/file-000.parquet", rows)
    features = {key: {"dtype": "image" if kind == "image" else "video"} for key, kind in cameras.items()}
    info = {
        "codebase_version": "v3.0",
        "fps": 30,
        "chunks_size": 1000,
        "total_episodes": len(lengths),
        "total_frames": starts[-1],
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
        "features": features | {name: {"dtype": "string"} for name in (extra[0] if extra else ())},
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root
