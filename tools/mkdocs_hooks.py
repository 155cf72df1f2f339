"""MkDocs hooks that let one set of pages serve both a repository host and the static site.

A page links to a source file by its relative path, which a repository host follows. The site has no such
file, so each linked file or folder becomes a page under `source/`. The hooks also fill in the command-line
reference from the CLI.
"""

import html
import inspect
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import typer
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

from roboproctor.cli import app

ROOT = Path(__file__).resolve().parents[1]
COMMANDS_MARKER = "<!-- The site lists every command here. -->"
UPWARD_LINK = re.compile(r"\]\((\.\./[^)#]*)[^)]*\)")
TEXT_SUFFIXES = {".jinja", ".md", ".py", ".sh", ".toml", ".txt", ".xml", ".yml", ""}


def on_files(files, config):
    """Add a page for each file or folder outside docs/ that a page links to."""
    linked = set()
    for file in files.documentation_pages():
        for link in UPWARD_LINK.findall(file.content_string):
            if path := _outside_docs(file, link):
                linked |= {path, *_text_files(path)}
    for path in sorted(linked):
        files.append(File.generated(config, _page_of(path), content=_source_page(path)))
    return files


def on_page_markdown(markdown, page, **_):
    """Point links at the pages that `on_files` added, and fill in the command-line reference."""
    if page.file.generated_by:
        return markdown

    def relink(match):
        path = _outside_docs(page.file, match[1])
        return f"]({_link(page.file.src_uri, path)})" if path else match[0]

    markdown = UPWARD_LINK.sub(relink, markdown)
    # In a table, repository hosts need a bar escaped even in code. Python-Markdown shows the backslash.
    markdown = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"`[^`]*`", _unescape_bars, row[0]), markdown)
    if COMMANDS_MARKER in markdown:
        sections = _command_sections(typer.main.get_command(app), ["roboproctor"])
        markdown = markdown.replace(COMMANDS_MARKER, "\n\n".join(sections))
    return markdown


def _unescape_bars(code: re.Match) -> str:
    return code[0].replace(r"\|", "|")


def _outside_docs(file: File, link: str) -> Path | None:
    """Return the path that a page's link leads to, or None if that is within docs/."""
    path = (ROOT / "docs" / file.src_uri).parent.joinpath(link).resolve()
    if path.is_relative_to(ROOT / "docs"):
        return None
    if not (path.is_relative_to(ROOT) and path.exists()):
        raise PluginError(f"{file.src_uri} links to {link}, which is not in the repository.")
    return path


def _text_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix in TEXT_SUFFIXES)


def _page_of(path: Path) -> str:
    # Many web servers refuse a path that has a part beginning with a dot, such as .ci.
    return f"source/{path.relative_to(ROOT).as_posix()}.md".replace("/.", "/dot-")


def _link(page: str, path: Path) -> str:
    return posixpath.relpath(_page_of(path), posixpath.dirname(page) or ".")


def _source_page(path: Path) -> str:
    """Return a page that shows a file, or lists the files of a folder."""
    if path.is_dir():
        links = (
            f"- [`{file.relative_to(path)}`]({_link(_page_of(path), file)})" for file in _text_files(path)
        )
        body = "\n".join(links)
    else:
        body = f'``````{path.suffix[1:] or "text"} linenums="1"\n{path.read_text()}\n``````'
    return f"---\nsearch:\n  exclude: true\n---\n\n# `{path.relative_to(ROOT)}`\n\n{body}\n"


def _command_sections(command, words: list[str]) -> Iterator[str]:
    """Yield the heading, usage and options of a command, and then those of its subcommands."""
    context = command.context_class(command, info_name=words[-1])
    if len(words) > 1:
        yield f"{'#' * min(len(words), 4)} {' '.join(words[1:])}"
        yield html.escape(inspect.cleandoc(command.help or ""), quote=False)
    yield f"```text\n{' '.join([*words, *command.collect_usage_pieces(context)])}\n```"
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [f"| `{name.partition(' <')[0]}` | {_table_cell(text)} |" for name, text in records]:
        yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command_sections(subcommand, [*words, name])


def _table_cell(text: str) -> str:
    """Escape help text for a cell of a table, leaving its code spans as they are."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    parts[::2] = [re.sub(r"[][*_|]", r"\\\g<0>", html.escape(part, quote=False)) for part in parts[::2]]
    return "".join(parts)
