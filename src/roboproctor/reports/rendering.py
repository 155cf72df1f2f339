"""Render the Jinja templates of reports and charts. Every value that goes into one is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from roboproctor import __version__
from roboproctor.reports import figures, names, table

TEMPLATES = Path(__file__).with_name("templates")
STYLESHEET = TEMPLATES / "style.css"
"""The one stylesheet of every page. A report embeds it, and the viewer serves it."""


def _replace_control_characters(value: Any) -> Any:
    """XML cannot hold control characters at all, even escaped."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}" for c in value)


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
    jinja.globals["version"] = __version__
    return jinja


def render(template: str, **variables: Any) -> str:
    """Render one of the report's templates, given by its file name."""
    return environment().get_template(template).render(**variables)
