"""The type of the plain data that analyses return and that `--json` prints."""

from typing import Any

Json = dict[str, Any]
"""A JSON object."""
