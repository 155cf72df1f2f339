"""Render the viewer's pages, whose templates build on the report's macros and filters."""

from pathlib import Path
from typing import Any

from roboproctor.reports.rendering import environment

TEMPLATES = Path(__file__).with_name("templates")
STATIC = Path(__file__).with_name("static")


def render(template: str, **variables: Any) -> str:
    """Render one of the viewer's templates, given by its file name."""
    return environment(TEMPLATES).get_template(template).render(**variables)
