"""The pages of a run folder: leaderboard, task by agent, analyses, and attempts."""

import shlex
import threading
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import diagnoses, levels, methods, rates
from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, grouped
from roboproctor.exam.analysis.providers import describe_other_models, other_models
from roboproctor.exam.analysis.reporting import analyse, rate_warnings
from roboproctor.exam.analysis.safety import safety
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.transcript import IMAGES
from roboproctor.exam.runs import videos
from roboproctor.exam.runs.folder import RunFolder, place_of
from roboproctor.exam.runs.replay import entries_of
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.reports import charts, level_sections, sections
from roboproctor.reports.names import setting_label
from roboproctor.suites.suite import Suite
from roboproctor.viewer.attempt_page import describe_attempt
from roboproctor.viewer.index import RunIndex
from roboproctor.viewer.site import PageRequest

MARKS_PER_CELL, MAX_OTHERS = 12, 200


def _setting(attempt: AttemptFacts) -> str:
    return setting_label({"setting": attempt.setting, "limits": attempt.limits})


def main_setting(attempts: Iterable[AttemptFacts]) -> str:
    """Return the label of the condition with the most attempts. Those in `standard` come first."""
    counts = Counter(attempt.condition for attempt in attempts)
    setting, limits = max(counts, key=lambda one: (one[0] == "standard", counts[one]), default=("", ""))
    return setting_label({"setting": setting, "limits": limits})


def _require_annotations_inside(request: PageRequest) -> None:
    """Refuse a run whose method labels or diagnoses are links that lead outside the site."""
    for file in (request.folder / methods.LABELS, *diagnoses.files_in(request.folder)):
        request.site.require_inside(file)


class ExamPages:
    """The pages and files of run folders. The server routes /run to `run`, and so on."""

    def __init__(self) -> None:
        self._indices: dict[Path, RunIndex] = {}
        self._workers = WorkerPool(cameras=True)
        self._closed, self._indexing = threading.Event(), threading.Lock()
        self._renderer = ThreadPoolExecutor(1, "video")

    def close(self) -> None:
        """Stop the indexing threads, and the workers that render videos."""
        self._closed.set()
        self._renderer.shutdown(wait=False, cancel_futures=True)
        self._workers.close()

    def index(self, request: PageRequest) -> RunIndex:
        """Return the index of the request's run, brought up to date. It is started on first use."""
        RunFolder(folder := request.folder).require_manifest()
        with self._indexing:
            if folder not in self._indices:
                self._indices[folder] = RunIndex(request.site, folder, self._closed)
        self._indices[folder].refresh()
        return self._indices[folder]

    def run(self, request: PageRequest) -> str:
        """Render the leaderboard."""
        version, attempts, notes, reading = self.index(request).snapshot()
        table = sections.leaderboard({"rates": rates.leaderboard(attempts)})
        boards = [(setting, list(rows)) for setting, rows in groupby(table.records, setting_label)]
        return request.page(
            "run.html",
            version,
            boards=boards,
            note=table.note,
            level_tables=level_sections.tables(levels.levels(attempts) | {"safety": safety(attempts)}),
            notes=[*notes, *rate_warnings(attempts), *map(describe_other_models, other_models(attempts))],
            extra=sections.optional_columns(table.records),
            count=sum(attempt.outcome != MISSING for attempt in attempts),
            reading=reading,
        )

    def grid(self, request: PageRequest) -> str:
        """Render the grid of tasks by agents for one setting, with the hardest tasks first."""
        version, attempts, _, _ = self.index(request).snapshot()
        settings = grouped(attempts, _setting)
        setting = request.query.get("setting") or main_setting(attempts)
        shown, only = settings.get(setting, []), request.query.get("task")
        agents = rates.leaderboard(shown)
        tasks = grouped((a for a in shown if only in (None, a.task)), lambda a: a.task)
        names, paging = request.paged(
            sorted(tasks, key=lambda task: sum(a.passed for a in tasks[task]) / len(tasks[task]))
        )
        rows = []
        for task in names:
            cells = grouped(sorted(tasks[task], key=lambda a: (a.seed, a.repeat)), lambda a: a.agent)
            rows.append(
                (
                    task,
                    any(a.passes_blind for a in tasks[task]),
                    [cells.get(row["agent"], []) for row in agents],
                )
            )
        most = 100 * MARKS_PER_CELL if only else MARKS_PER_CELL
        return request.page(
            "grid.html",
            version,
            settings=settings,
            setting=setting,
            agents=agents,
            rows=rows,
            most=most,
            **paging,
        )

    def analyses(self, request: PageRequest, transfer: bool = True) -> str:
        """Render the report of the attempts that have been read so far. `transfer` is as for `analyse`."""
        _, attempts, notes, _ = self.index(request).snapshot()
        _require_annotations_inside(request)
        report = analyse(attempts, notes, transfer)
        return request.page(
            "analyses.html", found=report, tables=sections.tables(report), charts=list(charts.charts(report))
        )

    def _attempt(self, request: PageRequest, name: str = "at") -> tuple[Record, Path]:
        place = Path(request.query.get(name, ""))
        folder = request.site.require_no_links_out(request.folder / place)
        if not (record := RunFolder(request.folder).record(place)):
            raise BadInput("There is no such attempt.")
        return record, folder

    def attempt(self, request: PageRequest) -> str:
        """Render the attempt `at`, and next to it the attempt `beside` if that is given."""
        _require_annotations_inside(request)
        shown = [
            self._attempt(request, name)
            for name in ("at", "beside")
            if name == "at" or request.query.get(name)
        ]
        stories = [describe_attempt(record, folder, str(place_of(record))) for record, folder in shown]
        first = shown[0][0]
        at_task = {
            a.place: a for a in self.index(request).snapshot().attempts if a.place and a.task == first.task
        }
        for one_story in stories:
            if named := at_task.get(one_story["place"]):
                one_story |= {"agent": named.agent, "setting": _setting(named)}
        others = [a for place, a in at_task.items() if place != stories[0]["place"]]
        others.sort(
            key=lambda a: (
                a.seed != first.seed,
                a.setting != first.setting,
                a.seed,
                a.agent,
                a.setting,
                a.repeat,
            )
        )
        return request.page("attempt.html", stories=stories, others=others[:MAX_OTHERS])

    def video(self, request: PageRequest) -> Path | Future[Path]:
        """Return the path of an attempt's video, or a future of it if it is missing or out of date.

        Videos are rendered one at a time on a thread of their own, so that nothing else waits for them.
        """
        record, _ = self._attempt(request)
        run = RunFolder(request.folder)
        path = request.site.require_inside(videos.place_of_video(run, record))
        request.site.require_inside(path.with_suffix(videos.DRAFT))
        if not videos.is_due(path, record):
            return path
        if not (run.submitted or Suite(record.source).folder or request.site.read_sources):
            raise BadInput(
                "To render this, the viewer would have to run the task's own file. Start it with "
                f"--read-sources, or run `roboproctor video {shlex.quote(str(run.path))}` first."
            )

        def render() -> Path:
            if videos.is_due(path, record):  # An earlier request may have made it meanwhile.
                videos.film(run, record, entries_of([record], run)[record.task], self._workers)
            return path

        return self._renderer.submit(render)

    def picture(self, request: PageRequest) -> Path:
        """Return the path of an image in an attempt's transcript."""
        file = self._attempt(request)[1] / IMAGES / Path(request.query.get("file", "")).name
        if file.suffix not in (".png", ".jpg", ".gif", ".webp"):
            raise BadInput("That is not a picture.")
        return request.site.require_inside(file)
