"""What can be checked of the manual without running it: its groups, links, commands and quoted messages.

The commands that the source's own messages advise are checked here too.
"""

import ast
import re
import shlex
from functools import cache

import pytest
import typer
import yaml

from manual import DOCS, PAGES, blocks, name_of, prose
from roboproctor.cli import app
from support import ROOT

SOURCE = ROOT / "src" / "roboproctor"
GROUPS = ["Getting started", "Guides", "Reference", "Methods"]
FIELD = "FIELD"  # Stands for whatever a message fills in.
COMMAND_LINE = typer.main.get_command(app)

# Messages that name a command, and do not advise typing it.
ONLY_NAMED = {("client/robot.py", "run")}


def parse(arguments):
    """Raise if the command line would not take `roboproctor ARGUMENTS`."""
    command, words = COMMAND_LINE, shlex.split(arguments, comments=True)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    if words not in (["--help"], ["--version"]):
        context = command.make_context("roboproctor", list(words))
        assert not context.args, f"no such command or argument: {words}"
        if hasattr(command, "commands") and words:
            assert words[0].startswith("-"), f"no such command: {words[0]}"


def links(text):
    """The file and the anchor of each link that stays in the repository."""
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)


def spelled(parts, separator):
    return separator.join(part.value if isinstance(part, ast.Constant) else FIELD for part in parts)


def strings(node):
    """Each string under a syntax node but the docstrings, with FIELD for what is filled in.

    A command that is put together from words counts as a string that advises it.
    """
    children = ast.iter_child_nodes(node)
    match node:
        case ast.Expr(ast.Constant()):
            return
        case ast.Constant(str(text)):
            yield re.sub(r"%[sdr]|\{\w*\}", FIELD, text)
        case ast.JoinedStr(parts):
            yield spelled(parts, "")
            children = (part for part in parts if not isinstance(part, ast.Constant))
        case ast.Call(
            ast.Attribute(attr="join"), [ast.List([ast.Constant("roboproctor"), ast.Constant(), *_] as words)]
        ):
            yield f"`{spelled(words, ' ')}`"
        case ast.Call(ast.Attribute(ast.Name("folder"), "command"), [ast.Constant(name)]):
            yield f"`roboproctor {name} {FIELD}`"
    for child in children:
        yield from strings(child)


@cache
def messages():
    """The file and the text of every string and template in the source."""
    found = [(file, text) for file in SOURCE.rglob("*.py") for text in strings(ast.parse(file.read_text()))]
    for file in [*SOURCE.rglob("*.html"), *SOURCE.rglob("*.jinja")]:
        found.append((file, re.sub(r"\{\{.*?\}\}", FIELD, file.read_text())))
    return [(str(file.relative_to(SOURCE)), text) for file, text in found]


def advised(text):
    """The arguments of each command that a message sets off as code, or gives after a colon."""
    ways = r"`roboproctor ([^`]+)`|<code>roboproctor ([^<]+)</code>|(?:: |^ +)roboproctor ([a-z][^\n]*)"
    return ["".join(groups).rstrip(".") for groups in re.findall(ways, text, re.MULTILINE)]


def pages_under(entry):
    if isinstance(entry, str):
        return [entry]
    return [
        page
        for child in (entry.values() if isinstance(entry, dict) else entry)
        for page in pages_under(child)
    ]


def test_every_page_is_in_one_group_of_the_navigation_and_of_the_index():
    overview, *entries = yaml.load((ROOT / "mkdocs.yml").read_text(), yaml.BaseLoader)["nav"]
    navigation = {group: pages_under(pages) for entry in entries for group, pages in entry.items()}
    assert list(navigation) == GROUPS
    assert sorted(pages_under([overview, navigation])) == sorted(map(name_of, DOCS.rglob("*.md")))

    sections = (section.partition("\n") for section in prose(DOCS / "index.md").split("\n## ")[1:])
    index = {group: sorted(file for file, _ in links(text)) for group, _, text in sections}
    assert index == {group: sorted(pages) for group, pages in navigation.items()}


def test_the_readme_leads_to_every_group():
    anchors = [
        anchor for file, anchor in links(prose(ROOT / "README.md")) if file == "docs/index.md" and anchor
    ]
    assert anchors == [group.lower().replace(" ", "-") for group in GROUPS]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere_on_a_repository_host(page):
    for file, anchor in links(prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_command_line_takes_the_manuals_commands(page):
    for block in blocks(page, "sh"):
        for line in block.commands:
            for arguments in re.findall(r"(?:^|&& |exec )roboproctor ([^&|]*)", line):
                parse(arguments)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_what_the_manual_imports_exists(page):
    """This covers the blocks that are saved as files, which nothing else may run."""
    for block in blocks(page, "python"):
        for node in ast.walk(ast.parse(block.code)):
            if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "roboproctor":
                exec(ast.unparse(node), {})


def advice():
    found = {(file, arguments) for file, text in messages() for arguments in advised(text)}
    for file, arguments in sorted(found - ONLY_NAMED):
        yield pytest.param(arguments, id=f"{file}: {arguments}")


@pytest.mark.parametrize("arguments", list(advice()))
def test_the_command_line_takes_a_command_that_a_message_advises(arguments):
    parse(arguments.replace(FIELD, "1"))  # As good for a number as for a name or a path.


@pytest.mark.parametrize("arguments", ["agents install", "check --save", "critic scroe x", "tasks --jsno"])
def test_a_command_that_would_exit_with_2_is_caught(arguments):
    (found,) = advised(f"It went wrong. Run `roboproctor {arguments}` again.")
    with pytest.raises(Exception, match=r"(?i)missing|no such"):
        parse(found)


def test_troubleshooting_quotes_messages_that_the_source_has():
    quoted = re.findall(r'^\| "(.*?)" \|', prose(DOCS / "troubleshooting.md"), re.MULTILINE)
    assert quoted
    patterns = {quote: re.compile(".*".join(map(re.escape, quote.split("...")))) for quote in quoted}
    source = "\n".join(text for _, text in messages())
    assert [quote for quote, pattern in patterns.items() if not pattern.search(source)] == []
