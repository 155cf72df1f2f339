"""Follow the links from a site's first page, and say which file each of the viewer's addresses becomes."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from roboproctor.exam.runs.executor import OnProgress
from roboproctor.reports.rendering import STYLESHEET
from roboproctor.viewer.publishing.file_names import file_stem, hash_of
from roboproctor.viewer.publishing.media_sources import ADDRESSES, MediaSources
from roboproctor.viewer.publishing.site_content import SiteContent
from roboproctor.viewer.publishing.site_pages import READ_ERRORS, SitePages
from roboproctor.viewer.publishing.static_html import make_static
from roboproctor.viewer.rendering import STATIC

INDEX = "index.html"
_Page = tuple[str, Callable[[], str]]
"""A page's file, and a function that renders it."""


class SiteMap:
    """Renders every page that can be reached from the site's first, and lists the media that they show.

    Args:
        content: What the site shows.
        pages: Its pages.
        staging: An empty folder, in which the pages and pictures are put under their names in the site.

    Attributes:
        files: The names of the pages and static files.
        broken: For each page that could not be made, why. A notice stands in for it.
        sources: The videos and pictures.
    """

    def __init__(self, content: SiteContent, pages: SitePages, staging: Path) -> None:
        self._content, self._pages, self._staging = content, pages, staging
        self._queue: deque[_Page] = deque()
        self.files: set[str] = set()
        self.broken: dict[str, str] = {}
        self.sources = MediaSources(content, pages, staging)

    def render_pages(self, progress: OnProgress | None) -> None:
        """Write each page to the staging folder. The total that `progress` is told grows on the way."""
        self._resolve("/", {})
        done = 0
        while self._queue:
            name, render = self._queue.popleft()
            try:
                page = render()
            except READ_ERRORS as error:
                self.broken[name] = str(error)
                page = self._pages.problem(error)
            page = make_static(page, name, self._resolve, self._content.redactor)
            self._stage(name, page.encode(errors="replace"))
            done += 1
            if progress:
                progress("Pages", done, done + len(self._queue))

    def _stage(self, name: str, content: bytes) -> None:
        (file := self._staging / name).parent.mkdir(exist_ok=True)
        file.write_bytes(content)

    def _resolve(self, path: str, query: dict[str, str]) -> str | None:
        """Return the site's file for an address, and see to it that the file is made."""
        query = {name: value for name, value in query.items() if (name, value) != ("page", "0")}
        if path.startswith("/static/"):
            name = path[1:]
            if name not in self.files:
                source = STYLESHEET if path == "/static/style.css" else STATIC / Path(path).name
                self._stage(name, source.read_bytes())
                self.files.add(name)
            return name
        if path in ADDRESSES:
            return self.sources.add(path, query)
        if not (found := self._page(path, query)):
            return None
        if found[0] not in self.files:
            self.files.add(found[0])
            self._queue.append(found)
        return found[0]

    def _page(self, path: str, query: dict[str, str]) -> _Page | None:
        """Return the page at an address, or None if the site has no such page."""
        content, pages, of = self._content, self._pages, query.pop("of", ".")

        def name(stem: str, *known: str) -> str:
            rest = sorted(item for item in query.items() if item[0] not in known)
            return f"{stem}-{hash_of(rest)[:8]}.html" if rest else f"{stem}.html"

        match path:
            case "/" | "/run" if content.runs:
                return INDEX, pages.leaderboard
            case "/" | "/critics":
                return "critics.html" if content.runs else INDEX, pages.critics
            case "/grid" | "/task" if "task" in query:
                query.pop("setting", None)
                stem = file_stem(content.redactor(query["task"]), query["task"])
                return name(f"tasks/{stem}", "task"), partial(pages.task, query)
            case "/grid":
                return name("tasks"), partial(pages.grid, query)
            case "/analyses":
                return "analyses.html", pages.analyses
            case "/checks":
                return "verification.html", pages.checks
            case "/attempt" if stem := next((s for s in (query.get("at"), of) if s in content.attempts), ""):
                return name(f"attempts/{stem}", "at"), partial(pages.attempt, stem, query)
            case "/critic" | "/verdict" | "/inspection" if of in content.outputs:
                stem = f"critics/{of}" + (f"-{int(query['number'])}" if "number" in query else "")
                return name(stem, "number"), partial(pages.output, of, path, query)
        return None
