"""Read a run folder's attempts as episodes. Only the wanted frames are rendered, and nothing is stored."""

import logging
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from roboproctor.critic.episodes.episode import Clip, Episode, Unreadable, require_content
from roboproctor.errors import HostError
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs import videos
from roboproctor.exam.runs.audit.brief import stated_terms
from roboproctor.exam.runs.folder import ATTEMPTS, RunFolder, place_of
from roboproctor.exam.runs.replay import as_stored, entries_of
from roboproctor.exam.worker.jobs import TRACK
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.suites.catalogue import Entry

log = logging.getLogger(__name__)

SIZE = 512


def read_run(path: Path) -> list[Episode]:
    """Return an episode for each attempt with a verdict, labelled by whether it passed."""
    folder = RunFolder(path)
    records = folder.records()
    judged = [record for record in records if record.outcome != "no_verdict"]
    if len(judged) < len(records):
        log.info("Leaving out %d attempts that have no verdict.", len(records) - len(judged))
    entries, warm = entries_of(judged, folder), _WarmWorkers()

    def episode(record: Record) -> Episode:
        entry, where = as_stored(entries[record.task], record), place_of(record)
        instruction, stages = stated_terms(entry.task, record, folder.path / where)
        return Episode(
            id=where.relative_to(ATTEMPTS).as_posix(),
            task=instruction,
            open=partial(_AttemptClip, warm, entry, record.seed, folder.path / where),
            label="successful" if record.outcome == "passed" else "failure",
            source=entry.task.suite,
            stages=stages,
            failed_stage=record.failed_stage.name if record.failed_stage else None,
        )

    return list(map(episode, judged))


class _WarmWorkers:
    """Keeps the simulators warm for as long as any episode of the run is held."""

    def __init__(self) -> None:
        self.workers = WorkerPool(cameras=True)
        weakref.finalize(self, self.workers.close)


class _AttemptClip(Clip):
    """The frames of one attempt, rendered from its stored poses when they are read."""

    def __init__(self, warm: _WarmWorkers, entry: Entry, seed: int, folder: Path, camera: str | None) -> None:
        self._warm = warm  # Held, so that its workers outlive the episode that opened this clip.
        self._render = partial(videos.frames, warm.workers, entry, folder, seed, camera, SIZE)
        with np.load(require_content(folder / TRACK)) as track:
            self._length = len(track["poses"])
        warm.workers.prepare(entry.suite)  # Here, so that a host that cannot render stops the command.

    def __len__(self) -> int:
        return self._length

    def read(self, indices: Sequence[int]) -> Iterator[Image.Image]:
        try:
            yield from map(Image.fromarray, self._render(indices))
        except HostError as error:
            raise Unreadable(str(error)) from error
