"""The callback through which long commands report how far they are."""

from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]
"""Called with the name of the present phase, how many of its items are done, and how many there are."""
