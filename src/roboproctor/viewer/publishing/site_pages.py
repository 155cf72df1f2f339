"""Render each kind of a site's pages. Their addresses are still the viewer's, and their text is unstruck."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from roboproctor.exam.analysis.attempts import AttemptFacts
from roboproctor.exam.attempt.attempt import BRIEF, OUTPUT
from roboproctor.exam.attempt.workspace import start_of
from roboproctor.exam.gateway.transcript import FILE as TRANSCRIPT
from roboproctor.exam.gateway.transcript import IMAGES
from roboproctor.exam.runs.folder import DAMAGED, STAGING, TRANSFER
from roboproctor.exam.runs.verifying import UNPROVABLE
from roboproctor.json_types import Json
from roboproctor.viewer import critic_pages, inspection_pages
from roboproctor.viewer.critic_pages import CriticPages
from roboproctor.viewer.exam_pages import main_setting
from roboproctor.viewer.index import RunSnapshot
from roboproctor.viewer.publishing.checked_runs import FAULTY, NOT_REPLAYED, VERIFIED, CheckedRun
from roboproctor.viewer.publishing.file_names import hash_of
from roboproctor.viewer.publishing.page_requests import PublishedExamPages, PublishedRequest
from roboproctor.viewer.publishing.site_content import SiteAttempt, SiteContent
from roboproctor.viewer.site import Site

READ_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
"""What the viewer's pages may raise on a damaged file. `BadInput` is among them."""
_EXAM_TABS = [
    ("Leaderboard", "/run"),
    ("Tasks", "/grid"),
    ("Analyses", "/analyses"),
    ("Verification", "/checks"),
]
_ATTEMPT_DEPTH = 6


class SitePages:
    """The pages of one site.

    Args:
        content: What the site shows.
        scratch: An empty folder, for copies of runs.
        title: The site's name.
        transcripts: Whether attempts are shown with their conversations.

    Attributes:
        exam, critic: The viewer's own pages and files, which answer the requests that this class makes.
    """

    def __init__(self, content: SiteContent, scratch: Path, title: str, transcripts: bool) -> None:
        self._content, self._scratch, self._title, self._transcripts = content, scratch, title, transcripts
        self._tabs = _EXAM_TABS * bool(content.runs) + [("Critics", "/critics")] * bool(content.outputs)
        self.exam, self.critic = PublishedExamPages(), CriticPages()

    def close(self) -> None:
        """Delete the clips that were rendered on the way to the site."""
        self.exam.close()
        self.critic.close()

    def leaderboard(self) -> str:
        """Render the leaderboard of all the runs."""
        return self.exam.run(self._exam_request("/run", {}))

    def grid(self, query: Mapping[str, str]) -> str:
        """Render the grid of tasks by agents: by default, of the condition with the most verified results."""
        verified = (one.listed for one in self._content.attempts.values() if one.standing == VERIFIED)
        if "setting" not in query:
            query = {**query, "setting": main_setting(verified)}
        return self.exam.grid(self._exam_request("/grid", query))

    def analyses(self) -> str:
        """Render the report of all the runs."""
        # The analysis of handed-in programs reads their run whole, so it is shown only if all of that holds.
        sound = all(
            run.standing(place) == VERIFIED
            for run in self._content.runs
            for place in run.replays
            if place.startswith(f"{TRANSFER}/")
        )
        attempts = _snapshot(self._content.facts, self._content.notes)
        return self.exam.analyses(self._exam_request("/analyses", {}, attempts=attempts), transfer=sound)

    def task(self, query: Mapping[str, str]) -> str:
        """Render one task's leaderboard, and a page of its attempts."""
        listed = self._content.by_task.get(query["task"], [])
        stored = [self._content.attempts[attempt.place] for attempt in listed if attempt.place]
        rows, paging = self._request("", query).paged(stored)
        variables = {"task": query["task"], "listed": rows, "here": "/grid", **_terms(stored), **paging}
        request = self._request(
            "/task", query, frame="published_task.html", attempts=_snapshot(listed), variables=variables
        )
        return self.exam.run(request)

    def attempt(self, stem: str, query: Mapping[str, str]) -> str:
        """Render an attempt, or only its faults if it has any."""
        attempt = self._content.attempts[stem]
        variables = {"attempt": attempt, "transcripts": self._transcripts}
        if attempt.standing == FAULTY:
            faults = attempt.run.problems(attempt.place, self._content.redactor)
            return self._request("/attempt", {}, variables=variables).page(
                "published_fault.html", faults=faults
            )
        attempts = _snapshot([replace(attempt.listed, place=attempt.place)])
        return self.exam.attempt(
            self.attempt_request(stem, "/attempt", query, attempts=attempts, variables=variables)
        )

    def checks(self) -> str:
        """Render, for each run, all that is not verified."""
        redactor = self._content.redactor
        stems = {(one.run.name, one.place): stem for stem, one in self._content.attempts.items()}

        def rows(run: CheckedRun) -> list[Json]:
            return [
                {
                    "place": run.shown_place(place, redactor),
                    "standing": standing,
                    "stem": stems.get((run.name, place)),
                    "faults": run.problems(place, redactor),
                }
                for standing in (FAULTY, NOT_REPLAYED)
                for place in run.places(standing)
            ]

        checked = [
            (run, len(run.places(VERIFIED)), rows(run), run.shown_warnings()) for run in self._content.runs
        ]
        return self._request("/checks", {}).page("published_checks.html", checked=checked, limits=UNPROVABLE)

    def critics(self) -> str:
        """Render the list of the critics' outputs."""
        tiles = [
            (stem, one, critic_pages.about(Site(one.folder), ".") if one.kind == "critic" else "")
            for stem, one in self._content.outputs.items()
        ]
        return self._request("/critics", {}).page("published_critics.html", tiles=tiles)

    def output(self, stem: str, path: str, query: Mapping[str, str]) -> str:
        """Render the page /critic, /verdict or /inspection of a critic's output."""
        render = {"/critic": self.critic.critic, "/verdict": self.critic.verdict}.get(path)
        return (render or inspection_pages.inspection)(self.output_request(stem, path, query))

    def problem(self, error: Exception) -> str:
        """Render what stands in for a page that could not be made."""
        return self._request("", {}).page("problem.html", problem=f"It is damaged: {error}")

    def output_request(self, stem: str, path: str, query: Mapping[str, str]) -> PublishedRequest:
        """Return a request for a page or file of a critic's output."""
        output = self._content.outputs[stem]
        variables = {"here": "/critics", "output": output}
        return self._request(path, {**query, "of": stem}, output.folder, variables=variables)

    def attempt_request(
        self, stem: str, path: str, query: Mapping[str, str], **more: Any
    ) -> PublishedRequest:
        """Return a request for a page or file of an attempt. `more` are its other fields."""
        attempt = self._content.attempts[stem]
        root = attempt.run.folder.path if self._transcripts else self._without_transcripts(attempt.run)
        return self._request(path, {**query, "of": stem, "at": attempt.place}, root, **more)

    def _exam_request(self, path: str, query: Mapping[str, str], **more: Any) -> PublishedRequest:
        more.setdefault("attempts", _snapshot(self._content.listed, self._content.notes))
        return self._request(path, query, variables={"totals": self._content.totals}, **more)

    def _request(
        self, path: str, query: Mapping[str, str], root: Path | None = None, **more: Any
    ) -> PublishedRequest:
        """Return a request with the site's header. `more` are its other fields."""
        variables = {"name": self._title, "tabs": self._tabs, "totals": None, "attempt": None, "output": None}
        more["variables"] = variables | more.get("variables", {})
        return PublishedRequest(Site(root or self._scratch), "", path, query, **more)

    def _without_transcripts(self, run: CheckedRun) -> Path:
        """Return a copy of a run that lacks its conversations, so that no page can show any part of them."""
        root, copy = run.folder.path, self._scratch / hash_of(run.name)

        def left_out(folder: str, names: list[str]) -> list[str]:
            if (depth := len(Path(folder).relative_to(root).parts)) == 0:
                return ["videos", TRANSFER, DAMAGED, STAGING]
            # A harness prints its conversation, so the agent's output goes too.
            return [TRANSCRIPT, IMAGES, OUTPUT] if depth == _ATTEMPT_DEPTH else []

        if not copy.exists():
            shutil.copytree(root, copy, symlinks=True, ignore=left_out, copy_function=_link_or_copy)
        return copy.resolve()


def _snapshot(attempts: list[AttemptFacts], notes: list[str] | None = None) -> RunSnapshot:
    return RunSnapshot("", attempts, notes or [], False)


def _terms(attempts: list[SiteAttempt]) -> Json:
    """Return a task's instruction and the names of its stages.

    They are those of the installed task, if that is the version of any attempt. No check covers the words of
    a stored brief, and one lab must not choose what the page of all labs says.
    """
    for attempt in attempts:
        entry = attempt.run.entries.get(attempt.record.task)
        if entry and entry.task.version == attempt.record.task_version:
            return {"instruction": entry.task.instruction, "stages": [one.name for one in entry.task.stages]}
    judged = (one for one in attempts if one.listed.stages)
    if not (best := min(judged, key=lambda one: one.standing != VERIFIED, default=None)):
        return {"instruction": "", "stages": []}
    instruction = "".join(start_of(best.folder / BRIEF).split("\n\n")[1:2])
    return {"instruction": instruction, "stages": [one.name for one in best.listed.stages or ()]}


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
