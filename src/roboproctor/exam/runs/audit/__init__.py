"""Checks of a stored run that need no simulator. Each check yields its faults as sentences.

`attempt` checks one attempt, through `fields`, `brief`, `calls` and `model`. `roster` checks a run's attempts
as a whole. docs/verify.md lists what is checked.
"""

import math
from collections.abc import Iterator

from roboproctor.exam.attempt.record import Record


def check_value(field: str, stored: object, found: object, where: str) -> Iterator[str]:
    """Yield a fault if a value in a record is not the one that other evidence gives.

    Floats need agree only to about six digits, since a brief states no more.

    Args:
        field: What to call the value.
        stored: The value in the record.
        found: The value that the evidence gives.
        where: What to call the evidence, such as "calls.jsonl".
    """
    same = stored == found
    if isinstance(stored, int | float) and isinstance(found, float):
        same = math.isclose(stored, found, rel_tol=1e-5)
    if not same:
        yield f"{field} is {_format_value(stored)} in the record, and {_format_value(found)} by {where}"


def check_fields(record: Record, where: str, **found: object) -> Iterator[str]:
    """Yield a fault for each keyword whose value differs from the record's field of that name."""
    for field, value in found.items():
        yield from check_value(field, getattr(record, field), value, where)


def _format_value(value: object) -> str:
    return "null" if value is None else f"{value:g}" if isinstance(value, float) else repr(value)[:200]
