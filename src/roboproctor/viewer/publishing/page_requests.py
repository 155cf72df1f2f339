"""Have the viewer render a page for the site: of given attempts, with the site's tabs and its notices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from roboproctor.viewer.exam_pages import ExamPages
from roboproctor.viewer.index import RunIndex, RunSnapshot
from roboproctor.viewer.publishing.checked_runs import NOT_REPLAYED
from roboproctor.viewer.rendering import render
from roboproctor.viewer.site import PageRequest

TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class PublishedRequest(PageRequest):
    """A request for a page of the site. Its `of` is the site's name for the folder, which is `site.root`.

    Attributes:
        frame: The template that extends the viewer's, to add what only the site has.
        variables: What the site gives every template, in place of the viewer's variables of those names.
        attempts: What an exam's page shows.
    """

    frame: str = "published.html"
    variables: Mapping[str, Any] = field(default_factory=dict)
    attempts: RunSnapshot = field(default_factory=lambda: RunSnapshot("", [], [], False))

    @property
    def folder(self) -> Path:
        return self.site.require_no_links_out(self.site.root)

    def snapshot(self) -> RunSnapshot:
        """Return the attempts, as a run's index does."""
        return self.attempts

    def render(self, template: str, variables: Mapping[str, Any]) -> str:
        given = {**variables, **self.variables, "live": None, "inner": template}
        if "boards" in given:  # What is only claimed must not head the leaderboard.
            given["boards"] = sorted(given["boards"], key=lambda board: NOT_REPLAYED in board[0])
        return render(self.frame, TEMPLATES, **given)


class PublishedExamPages(ExamPages):
    """The pages of the attempts that each request brings, in place of those of a run that is followed."""

    def index(self, request: PageRequest) -> RunIndex:
        return cast(RunIndex, request)
