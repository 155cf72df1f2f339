"""Checks of a stored run that need no simulator. Each yields its faults in words."""

import math
from collections.abc import Iterator

from roboproctor.exam.attempt.record import Record


def differs(field: str, stored: object, found: object, where: str) -> Iterator[str]:
    """A fault if the record's `field` is not what was `found`. A brief gives numbers to six digits."""
    same = stored == found
    if isinstance(stored, int | float) and isinstance(found, float):
        same = math.isclose(stored, found, rel_tol=1e-5)
    if not same:
        yield f"{field} is {_shown(stored)} in the record, and {_shown(found)} by {where}"


def compare(record: Record, where: str, **found: object) -> Iterator[str]:
    """`differs` for each of the record's fields that is named."""
    for field, value in found.items():
        yield from differs(field, getattr(record, field), value, where)


def _shown(value: object) -> str:
    return "null" if value is None else f"{value:g}" if isinstance(value, float) else repr(value)[:200]
