"""Render stored tracks as video. It happens after the verdict, so it costs an attempt nothing."""

import os
from pathlib import Path

import av

from roboproctor.errors import BadInput
from roboproctor.exam.record import Record
from roboproctor.exam.workers import Worker, Workers
from roboproctor.runs.executor import Progress, for_each, job_count
from roboproctor.runs.folder import RunFolder, place_of
from roboproctor.runs.plan import require
from roboproctor.runs.replay import entries_of

FPS = 20


def video(
    run: str | os.PathLike[str],
    *,
    task: str | None = None,
    agent: str | None = None,
    setting: str | None = None,
    seed: int | None = None,
    outcome: str | None = None,
    camera: str | None = None,
    size: int = 480,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write an MP4 under RUN/videos for each matching attempt that has none, and return all paths."""
    require("--size", size, 16, 2048)
    if size % 2:
        raise BadInput(f"--size is {size}, but H.264 needs an even number.")
    if camera is not None and not camera.replace("-", "_").isidentifier():
        raise BadInput(f"{camera!r} is not a camera's name. An attempt's TASK.md lists them.")
    folder = RunFolder(run)
    wanted = {"task": task, "agent": agent, "setting": setting, "seed": seed, "outcome": outcome}
    records = [
        record
        for record in folder.records()
        if record.outcome != "no_verdict"
        and all(value in (None, getattr(record, name)) for name, value in wanted.items())
    ]
    if not records:
        raise BadInput(
            f"No attempt with a verdict in {folder.path} matches. `roboproctor export` lists them."
        )

    def path_of(record: Record) -> Path:
        _, suite, name, *rest = place_of(record).parts
        parts = [*rest, *([camera] if camera else []), *([str(size)] if size != 480 else [])]
        return folder.path / "videos" / suite / name / f"{'-'.join(parts)}.mp4"

    due = [record for record in records if not path_of(record).exists()]
    entries = entries_of(due)

    def film(record: Record, workers: Workers) -> None:
        order = {"seed": record.seed, "camera": camera, "size": size, "fps": FPS}
        with workers.start(
            entries[record.task], "film", folder=str(folder.path / place_of(record)), **order
        ) as worker:
            _encode(worker, path_of(record), size)

    suites = (entry.suite for entry in entries.values())
    for_each(due, film, suites=suites, cameras=True, jobs=job_count(jobs), label="Videos", progress=progress)
    return [path_of(record) for record in records]


def _encode(worker: Worker, path: Path, size: int) -> None:
    message = worker.receive()
    if "cameras" in message:
        raise BadInput(f"The task has no such camera. It has: {', '.join(message['cameras']) or 'none'}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    with av.open(draft, "w", "mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = size, size, "yuv420p"
        while "frame" in message:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(message["frame"], "rgb24")))
            message = worker.receive()
        container.mux(stream.encode())
    draft.replace(path)
