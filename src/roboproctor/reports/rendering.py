"""Render the Jinja templates of reports and charts. Every value that goes into one is escaped."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from roboproctor import __version__
from roboproctor.reports import figures, names, table

TEMPLATES = Path(__file__).with_name("templates")
STYLESHEET = TEMPLATES / "style.css"
"""The one stylesheet of every page. A report embeds it, and the viewer serves it."""


def _replace_control_characters(value: Any) -> Any:
    """XML cannot hold control characters at all, even escaped."""
    if type(value) is not str or value.replace("\n", "").isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}" for c in value)


def _code_spans(text: str, span: str = "[^`]+") -> Markup:
    """Escape a text, and set as code each part of it that is in backticks and matches `span`."""
    parts = re.split(f"`({span})`", _replace_control_characters(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else escape(part) for at, part in enumerate(parts)
    )


def _command_spans(text: str) -> Markup:
    """Set only our commands and single words as code, in a text that may quote an agent's shell command."""
    return _code_spans(text, "(?:roboproctor|critic|robot|pip|git|rosbag|sysctl) [^`]+|[a-z_]+")


@cache
def environment(*folders: Path) -> jinja2.Environment:
    """Return a Jinja environment with the report's templates and filters.

    Args:
        folders: Folders of further templates, which can then import the report's macros.
    """
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        finalize=_replace_control_characters,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"percent": figures.percent, "dollars": figures.dollars, "cell": table.format_cell}
    jinja.filters |= {"setting": names.setting_label, "agent": names.agent_label}
    jinja.filters |= {"code": _code_spans, "commands": _command_spans, "shortened": names.shortened_agents}
    jinja.globals["version"] = __version__
    return jinja


def render(template: str, **variables: Any) -> str:
    """Render one of the report's templates, given by its file name."""
    return environment().get_template(template).render(**variables)
