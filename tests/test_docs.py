"""The manual's commands are ones that the command line takes, and its links lead somewhere."""

import re
import shlex

import pytest
import typer

from roboproctor.cli import app
from support import ROOT

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links(page):
    text = page.read_text()
    for block in re.findall(r"```sh\n(.*?)```", text.replace("\\\n", ""), re.DOTALL):
        for line in re.findall(r"(?:^|&& |exec )roboproctor ([^&\n]*)", block, re.MULTILINE):
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)
            while words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
            assert command.make_context("roboproctor", words).args == []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}, anchor
