"""The manual's pages, and their blocks of code."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

DOCS = ROOT / "docs"
PAGES = sorted([ROOT / "README.md", *DOCS.rglob("*.md")])
_FENCED = re.compile(r"^( *)(```+)(\w*).*?\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int
    """Of the page, on which the code starts."""

    @property
    def file(self):
        """The name to save a Python block under, if its first line is `# FILE.py`."""
        named = re.match(r"# ([\w./-]+\.py)\n", self.code)
        return named[1] if named and self.language == "python" else None

    @property
    def commands(self):
        """A shell block's lines, with continued ones joined."""
        return [line for line in self.code.replace("\\\n", "").splitlines() if line.strip()]


def blocks(page: Path, *languages):
    text = page.read_text()
    return [
        Block(match[3], textwrap.dedent(match[4]), text.count("\n", 0, match.start(4)) + 1)
        for match in _FENCED.finditer(text)
        if match[3] in languages
    ]


def prose(page: Path):
    """A page's text without its blocks."""
    return _FENCED.sub("", page.read_text())


def name_of(page: Path):
    return str(page.relative_to(DOCS if page.is_relative_to(DOCS) else ROOT))
