"""The pages of a run folder: leaderboard, task by agent, analyses, and attempts."""

import threading
from itertools import groupby
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import diagnoses, methods, rates
from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, grouped
from roboproctor.exam.analysis.reporting import analyse, cautions
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.transcript import IMAGES
from roboproctor.exam.runs import videos
from roboproctor.exam.runs.folder import RunFolder, place_of
from roboproctor.exam.runs.replay import entries_of
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.reports import charts, sections
from roboproctor.reports.names import setting_label
from roboproctor.suites.suite import Suite
from roboproctor.viewer.index import RunIndex
from roboproctor.viewer.site import Visit
from roboproctor.viewer.story import story

MARKS_A_CELL, MAX_OTHERS = 12, 200


def _setting(attempt: AttemptFacts) -> str:
    return setting_label({"setting": attempt.setting, "limits": attempt.limits})


def _check_notes(visit: Visit) -> None:
    """What models have said of the run's attempts must lie inside too."""
    for file in (visit.folder / methods.LABELS, *diagnoses.files_in(visit.folder)):
        visit.site.inside(file)


class ExamPages:
    def __init__(self) -> None:
        self._indices: dict[Path, RunIndex] = {}
        self._workers = WorkerPool(cameras=True)
        self._closed, self._indexing, self._filming = threading.Event(), threading.Lock(), threading.Lock()

    def close(self) -> None:
        self._closed.set()
        self._workers.close()

    def index(self, visit: Visit) -> RunIndex:
        with self._indexing:
            if (folder := visit.folder) not in self._indices:
                self._indices[folder] = RunIndex(visit.site, folder, self._closed)
            return self._indices[folder]

    def run(self, visit: Visit) -> str:
        version, attempts, notes, reading = self.index(visit).snapshot()
        table = sections.leaderboard({"rates": rates.leaderboard(attempts)})
        boards = [(setting, list(rows)) for setting, rows in groupby(table.records, setting_label)]
        return visit.page(
            "run.html",
            version,
            boards=boards,
            note=table.note,
            notes=[*notes, *cautions(attempts)],
            extra=sections.occasional_columns(table.records),
            count=sum(attempt.outcome != MISSING for attempt in attempts),
            reading=reading,
        )

    def grid(self, visit: Visit) -> str:
        version, attempts, _, _ = self.index(visit).snapshot()
        settings = grouped(attempts, _setting)
        setting = visit.query.get("setting") or (
            "standard" if "standard" in settings else next(iter(settings), "")
        )
        shown, only = settings.get(setting, []), visit.query.get("task")
        agents = rates.leaderboard(shown)
        tasks = grouped((a for a in shown if only in (None, a.task)), lambda a: a.task)
        names, paging = visit.paged(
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
        most = 100 * MARKS_A_CELL if only else MARKS_A_CELL
        return visit.page(
            "grid.html",
            version,
            settings=settings,
            setting=setting,
            agents=agents,
            rows=rows,
            most=most,
            **paging,
        )

    def analyses(self, visit: Visit) -> str:
        _, attempts, notes, _ = self.index(visit).snapshot()
        _check_notes(visit)
        found = analyse(attempts, notes)
        return visit.page(
            "analyses.html", found=found, tables=sections.tables(found), charts=list(charts.charts(found))
        )

    def _attempt(self, visit: Visit, name: str = "at") -> tuple[Record, Path]:
        place = Path(visit.query.get(name, ""))
        folder = visit.site.sealed(visit.folder / place)
        if not (record := RunFolder(visit.folder).record(place)):
            raise BadInput("There is no such attempt.")
        return record, folder

    def attempt(self, visit: Visit) -> str:
        _check_notes(visit)
        shown = [
            self._attempt(visit, name) for name in ("at", "beside") if name == "at" or visit.query.get(name)
        ]
        stories = [story(record, folder, str(place_of(record))) for record, folder in shown]
        first = shown[0][0]
        at_task = {
            a.place: a for a in self.index(visit).snapshot().attempts if a.place and a.task == first.task
        }
        for told in stories:
            if named := at_task.get(told["place"]):
                told |= {"agent": named.agent, "setting": _setting(named)}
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
        return visit.page("attempt.html", stories=stories, others=others[:MAX_OTHERS])

    def video(self, visit: Visit) -> Path:
        record, _ = self._attempt(visit)
        run = RunFolder(visit.folder)
        path = visit.site.inside(videos.place_of_video(run, record))
        visit.site.inside(path.with_suffix(videos.DRAFT))
        with self._filming:
            if videos.is_due(path, record):
                if not (Suite(record.source).folder or visit.site.read_sources):
                    raise BadInput(
                        "To render this, the viewer would have to run the task's own file. "
                        "Start it with --read-sources, or run `roboproctor video` first."
                    )
                videos.film(run, record, entries_of([record], run)[record.task], self._workers)
        return path

    def picture(self, visit: Visit) -> Path:
        file = self._attempt(visit)[1] / IMAGES / Path(visit.query.get("file", "")).name
        if file.suffix not in (".png", ".jpg", ".gif", ".webp"):
            raise BadInput("That is not a picture.")
        return visit.site.inside(file)
