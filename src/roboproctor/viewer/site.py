"""What the viewer's pages share: the folder that they may read, and how a request names a part of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from roboproctor.critic.store.folder import TERMS
from roboproctor.errors import BadInput
from roboproctor.exam.runs.folder import MANIFEST
from roboproctor.viewer.rendering import render

T = TypeVar("T")
MAX_DEPTH, MAX_FOLDERS, PAGE_ROWS = 3, 5000, 100
_TABS = {
    "run": [("Leaderboard", "/run"), ("Tasks", "/grid"), ("Analyses", "/analyses")],
    "critic": [("Verdicts", "/critic"), ("Label", "/label")],
}


@dataclass(frozen=True)
class Site:
    """`root` is resolved.

    With `read_sources`, the videos and task files that its folders name may be read too.
    """

    root: Path
    read_sources: bool = False

    def holds(self, path: str | Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def inside(self, path: Path) -> Path:
        if "\0" in str(path) or not self.holds(path):
            raise BadInput("That lies outside the folder that the viewer was started on.")
        return path

    def sealed(self, folder: Path) -> Path:
        """A folder from which no entry leads outside."""
        for entry in self.inside(folder).iterdir():
            if entry.is_symlink():
                self.inside(entry)
        return folder

    def folders(self) -> dict[str, str]:
        """By path from the root, whether each is a "run" or a "critic"'s output."""
        found = {}
        for _, (parent, children, files) in zip(range(MAX_FOLDERS), os.walk(self.root), strict=False):
            place = Path(parent).relative_to(self.root)
            if kind := "run" if MANIFEST in files else "critic" if TERMS in files else None:
                found[str(place)] = kind
            children[:] = (
                [] if kind or len(place.parts) >= MAX_DEPTH else sorted(c for c in children if c[0] != ".")
            )
        return found


@dataclass(frozen=True)
class Visit:
    """One request, for a part of a folder of the kind `kind`."""

    site: Site
    kind: str
    path: str
    query: Mapping[str, str]

    @property
    def of(self) -> str:
        return self.query.get("of", ".")

    @property
    def folder(self) -> Path:
        return self.site.sealed(self.site.root / self.of).resolve()

    def number(self, name: str, default: int = 0) -> int:
        try:
            return int(self.query.get(name, default))
        except ValueError:
            raise BadInput(f"The address has no whole number for {name}.") from None

    def paged(self, rows: Sequence[T]) -> tuple[Sequence[T], dict[str, int]]:
        pages = -(-len(rows) // PAGE_ROWS)
        page = max(0, min(self.number("page"), pages - 1))
        return rows[page * PAGE_ROWS :][:PAGE_ROWS], {"page": page, "pages": pages}

    def link(self, path: str, **query: Any) -> str:
        return f"{path}?{urlencode({'of': self.of} | query, errors='replace')}"

    def page(self, template: str, live: str | None = None, /, **facts: Any) -> str:
        """A page with a `live` version reloads its content when the folder's version changes."""
        name = self.site.root.name if self.of == "." else self.of
        common = {"name": name, "of": self.of, "tabs": _TABS.get(self.kind, ()), "here": self.path}
        return render(template, link=self.link, live=live, **common, **facts)
