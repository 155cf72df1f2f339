"""The numbers of a family's levels."""

from collections.abc import Sequence

_CLOSING = 0.75
"""The share of the distance to its limit that a number keeps from one unlisted level to the next."""


def at_level(level: int, listed: Sequence[float], limit: float, digits: int = 3) -> float:
    """Return a number's value at a level.

    Args:
        listed: Its values from level 1 on.
        limit: What it approaches above those levels.
        digits: The decimal places to which it is rounded.
    """
    if level <= len(listed):
        return listed[level - 1]
    return round(limit + (listed[-1] - limit) * _CLOSING ** (level - len(listed)), digits)
