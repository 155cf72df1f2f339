"""The templates. Everything that goes into one is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from roboproctor import __version__
from roboproctor.reports import figures, sections, table

STATIC = Path(__file__).with_name("static")


def _printable(value: Any) -> Any:
    """XML cannot hold control characters at all, even escaped."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}" for c in value)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), STATIC]),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": figures.percent, "dollars": figures.dollars, "shown": table.shown}
    templates.filters |= {"setting": sections.setting_of, "agent": sections.agent_of}
    templates.globals["version"] = __version__
    return templates


def render(template: str, **facts: Any) -> str:
    return _templates().get_template(template).render(**facts)
