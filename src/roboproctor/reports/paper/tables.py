"""Lay out a report's table as LaTeX floats that fit a column, without shrinking their text.

A table that is too wide is narrowed in steps. The columns that name a row become headings, and cells wrap.
Columns with one value throughout move to the caption. The rest are divided between panels, one above another.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roboproctor.reports.latex import escape, settable
from roboproctor.reports.names import shorten
from roboproctor.reports.table import CellKind, Table

MAX_ROWS, MAX_CELL = 200, 300
_LINES_A_FLOAT = 48
_GAP, _WRAPPED_TEXT = 6.0, 66.0
"""In points: the space between two columns, and the least that a column of long text is given."""
_FONT = 8.0
"""The size of \\footnotesize in a 10-point document."""
_EMS = {**dict.fromkeys(" .,:;'ijl[]", 0.36), **dict.fromkeys("()-frst", 0.43), **dict.fromkeys("MW—", 1.1)}
_EMS |= dict.fromkeys("mw%&#@+=<>", 0.9)
"""Widths in Computer Modern, rounded up. It is wider than Times, which most venues use."""


class _PaperColumn(NamedTuple):
    header: str
    kind: CellKind
    cells: list[str]

    def width(self, wrapped: bool) -> float:
        """Return the points that it needs, with its cells on one line or wrapped. A header always wraps."""
        cells = self.cells
        if wrapped and self.kind in ("estimate", "mean"):
            cells = [part for cell in cells for part in cell.split()]
        widest = max(map(_width, cells))
        if wrapped and self.kind == "text":
            widest = min(widest, _WRAPPED_TEXT)
        return max(widest, *map(_width, self.header.split()))


def _width(text: str) -> float:
    return _FONT * sum(_EMS.get(c, 0.84 if c.isupper() else 0.54 if c.isdigit() else 0.58) for c in text)


def _span(columns: Sequence[_PaperColumn], wrapped: bool) -> float:
    return sum(column.width(wrapped) + _GAP for column in columns) - _GAP


def breakable(text: str, width: float) -> str:
    """Escape a text, and let any word of it that is wider than `width` points break across lines."""

    def word(letters: str) -> str:
        if _width(letters) <= width:
            return escape(letters)
        return r"\allowbreak{}".join(
            escape(part) if _width(part) <= width else r"\penalty500{}".join(map(escape, part))
            for part in filter(None, re.split(r"(?<=[-/_.:+\]])(?<!U\+)(?![-\]])", letters))
        )

    return " ".join(map(word, settable(text).split()))


def prose(text: str, width: float) -> str:
    """Escape the text of a caption or a paragraph, for a column of `width` points."""
    return breakable(text, width / 3)


def _count_keys(columns: Sequence[_PaperColumn]) -> int:
    """Return how many columns, from the left, it takes to say what each row is about."""
    count = next((at for at, column in enumerate(columns) if column.kind != "text"), len(columns) - 1)
    rows = range(len(columns[0].cells))
    while count < len(columns) - 1 and columns[count].kind in ("text", "count"):
        names = {tuple(column.cells[row] for column in columns[:count]) for row in rows}
        if len(names) == len(rows):
            break
        count += 1
    return count


def _panels(
    keys: Sequence[_PaperColumn], values: Sequence[_PaperColumn], width: float
) -> list[list[_PaperColumn]]:
    """Divide the columns of values between panels that fit. Each panel repeats the keys."""
    panels = [[*keys, values[0]]]
    for column in values[1:]:
        if _span([*panels[-1], column], wrapped=True) <= width:
            panels[-1].append(column)
        else:
            panels.append([*keys, column])
    return panels


def _widths(panel: Sequence[_PaperColumn], width: float) -> list[float]:
    """Share out the width. Text is unwrapped first, then estimates, and what is left is spread over all."""
    room, widths = width - _GAP * (len(panel) - 1), [column.width(wrapped=True) for column in panel]
    for is_text in (True, False):
        wanted = [
            column.width(wrapped=False) - have if (column.kind == "text") == is_text else 0
            for column, have in zip(panel, widths, strict=True)
        ]
        if sum(wanted) and (share := min(1, (room - sum(widths)) / sum(wanted))) >= (0 if is_text else 1):
            widths = [have + share * more for have, more in zip(widths, wanted, strict=True)]
    return [have * room / sum(widths) for have in widths]


def _tabular(
    panel: Sequence[_PaperColumn], rows: Sequence[int], headings: Sequence[str], width: float
) -> Iterator[str]:
    widths = _widths(panel, width)

    def paragraph(points: float, side: str) -> str:
        share = math.floor(1000 * points / width) / 1000
        return rf">{{\ragged{side}\arraybackslash}}p{{{share}\linewidth}}"

    def line(cells: Sequence[str]) -> str:
        return " & ".join(breakable(c, w + 0.01) for c, w in zip(cells, widths, strict=True)) + r" \\"

    yield r"\begin{tabular}{@{}"
    for column, points in zip(panel, widths, strict=True):
        yield "  " + paragraph(points, "right" if column.kind == "text" else "left")
    yield from ("@{}}", r"\toprule", line([column.header for column in panel]), r"\midrule")
    above = ""
    for row in rows:
        if headings[row] != above:
            yield from [r"\addlinespace"] * bool(above)
            spanning = rf"\multicolumn{{{len(panel)}}}{{@{{}}{paragraph(0.98 * width, 'right')}@{{}}}}"
            yield rf"{spanning}{{\bfseries {prose(headings[row], width)}}} \\"
            above = headings[row]
        yield line([column.cells[row] for column in panel])
    yield from (r"\bottomrule", r"\end{tabular}\par\medskip")


def _pages(
    panels: Sequence[Sequence[_PaperColumn]], headings: Sequence[str], width: float
) -> list[list[int]]:
    """Group the rows by heading, and divide them between floats that each fit a page."""
    sized = [list(zip(panel, _widths(panel, width), strict=True)) for panel in panels]
    pages, used, above = [list[int]()], 0, ""
    for row in sorted(range(len(headings)), key=lambda row: headings.index(headings[row])):
        lines = sum(
            max(math.ceil(_width(column.cells[row]) / (points + 0.01)) for column, points in panel)
            for panel in sized
        )
        heading = len(panels) * math.ceil(1.4 * _width(headings[row]) / width)
        used += lines + heading * (headings[row] != above)
        if pages[-1] and used > _LINES_A_FLOAT - 3 * len(panels):
            pages.append([])
            used = lines + heading
        pages[-1].append(row)
        above = headings[row]
    return pages


def table_floats(table: Table, width: float) -> str:
    """Return a table, with its caption, as one or more `table` floats. They need booktabs and array.

    Args:
        table: It has at least one row. Those after `MAX_ROWS` are left out, and the caption says so.
        width: The column's width, in points.
    """
    rows = [table.cells(record) for record in table.records[:MAX_ROWS]]
    columns = [
        _PaperColumn(column.header, column.kind, [settable(shorten(row[at], MAX_CELL)) for row in rows])
        for at, column in enumerate(table.columns)
    ]
    count = _count_keys(columns)
    keys, values, above = columns[:count], columns[count:], []
    if _span(columns, wrapped=False) > width and (named := [key for key in keys if key.kind == "text"]):
        varied = max(reversed(named), key=lambda key: len(set(key.cells)))
        above = [key for key in named if key is not varied or len(named) < len(keys)]
        keys = [key for key in keys if key not in above]
    headings = ["; ".join(f"{key.header}: {key.cells[row]}" for key in above) for row in range(len(rows))]
    constant = list[_PaperColumn]()
    for column in values[:0:-1]:
        minor = column.kind not in ("estimate", "mean") or column.cells[0] == "-"
        if minor and len(set(column.cells)) == 1 and _span([*keys, *values], wrapped=True) > width:
            values.remove(column)
            constant.insert(0, column)
    panels = _panels(keys, values, width)

    title = table.title if table.title.endswith("?") else f"{table.title}."
    note = table.note.partition(" `roboproctor ")[0]  # Advice on commands is not for a paper's readers.
    caption = f"{title} {note}"
    if "*" not in note and any(record.get("ceiling") for record in table.records[:MAX_ROWS]):
        caption += " * A ceiling, which had every privilege."  # A table may be used without the others.
    if stated := [f"{c.header}: {c.cells[0]}" for c in constant if c.cells[0] not in ("", "-")]:
        caption += f" In every row, {'; '.join(stated)}."
    if len(table.records) > MAX_ROWS:
        caption += f" These are the first {MAX_ROWS} rows of {len(table.records)}."
    lines = []
    for number, page in enumerate(_pages(panels, headings, width)):
        text = prose(f"{table.title} (continued)." if number else caption, width)
        lines += [r"\begin{table}[tbp]", *[r"\addtocounter{table}{-1}"] * (number > 0)]
        lines += [rf"\caption[{escape(table.title)}]{{{text}}}"]
        lines += [rf"\label{{tab:{table.name}}}"] * (number == 0)
        gap = math.floor(5000 * _GAP / width) / 10000
        lines.append(rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{gap}\linewidth}}")
        lines += [line for panel in panels for line in _tabular(panel, page, headings, width)]
        lines += [r"\end{table}", ""]
    return "\n".join(lines)
