"""Lay out text and tables for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

_GAP = "   "


def printable(text: str) -> str:
    """Escape every control character but the newline, so that an agent's text cannot rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def table_lines(
    headers: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int], width: int, rule: str
) -> Iterator[str]:
    """Yield the lines of a table, with its cells wrapped to fit.

    This is not rich's table, which would take a third of the time of the `tasks` command.

    Args:
        headers: The title of each column.
        rows: The cells of each row, which are converted with `str`.
        left: The indices of the columns to align left. The others are aligned right, as numbers are.
        width: How many columns the terminal has.
        rule: The character of the line under the headers.
    """
    from rich.cells import cell_len

    table = [[printable(str(cell)).split("\n") for cell in row] for row in (headers, *rows)]
    columns = [[line for cell in column for line in cell] for column in zip(*table, strict=True)]
    widths = [min(width, max(map(cell_len, lines))) for lines in columns]
    longest_word = [max(map(len, " ".join(lines).split()), default=1) for lines in columns]
    while sum(widths) + len(_GAP) * (len(widths) - 1) > width and max(widths) > 1:
        # Narrow the widest column, but break a word only when no other column can give way.
        widths[max(range(len(widths)), key=lambda i: (widths[i] > longest_word[i], widths[i]))] -= 1

    def align(text: str, index: int) -> str:
        padding = " " * (widths[index] - cell_len(text))
        return text + padding if index in left else padding + text

    for row in table:
        wrapped = (
            [part for line in cell for part in ([line] if len(line) <= size else textwrap.wrap(line, size))]
            for cell, size in zip(row, widths, strict=True)
        )
        for parts in zip_longest(*wrapped, fillvalue=""):
            yield _GAP.join(align(part, index) for index, part in enumerate(parts)).rstrip()
        if row is table[0]:
            yield rule * len(_GAP.join(" " * size for size in widths))
