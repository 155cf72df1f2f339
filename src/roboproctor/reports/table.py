"""A table that can be written for a terminal, a page, a spreadsheet or a paper.

Its text stays text in each.
"""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from roboproctor.json_types import Json
from roboproctor.reports.figures import dollars, percent
from roboproctor.tables import escape_formula

Kind = Literal["text", "count", "share", "estimate", "dollars", "number"]
_MARKDOWN = re.compile(r"[][\\`*_<>|&$~]")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


class TableColumn(NamedTuple):
    """`read` is a key of a row, or a function of it. An estimate has `rate`, `low` and `high`."""

    header: str
    read: str | Callable[[Any], Any]
    kind: Kind = "text"


def format_cell(value: Any, kind: Kind) -> str:
    if kind == "dollars":
        return dollars(value)
    if value is None or (kind == "estimate" and value["rate"] is None):
        return "-"
    if kind == "estimate":
        return f"{percent(value['rate'])} ({100 * value['low']:.1f}–{100 * value['high']:.1f})"
    if kind == "number":
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return percent(value) if kind == "share" else " ".join(str(value).split())


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    columns: Sequence[TableColumn]
    records: Sequence[Json]

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def values(self, record: Json) -> list[Any]:
        return [record[read] if isinstance(read, str) else read(record) for _, read, _ in self.columns]

    def cells(self, record: Json) -> list[str]:
        return [
            format_cell(value, column.kind)
            for value, column in zip(self.values(record), self.columns, strict=True)
        ]

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return "| " + " | ".join(_MARKDOWN.sub(r"\\\g<0>", cell) for cell in cells) + " |"

        rule = "".join("|---" if column.kind == "text" else "|--:" for column in self.columns) + "|"
        rows = [line(self.headers), rule, *(line(self.cells(record)) for record in self.records)]
        return "\n".join([f"**{self.title}.** {self.note}", "", *rows, ""])

    def latex(self) -> str:
        """A `tabular` that needs the booktabs package."""

        def line(cells: Sequence[str]) -> str:
            escaped = ("".join(_LATEX.get(c, c) for c in cell if c.isprintable()) for cell in cells)
            return " & ".join(escaped) + r" \\"

        alignment = "".join("l" if column.kind == "text" else "r" for column in self.columns)
        head = [
            f"% {self.title}. {self.note}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(self.headers),
            r"\midrule",
        ]
        return "\n".join(
            [*head, *(line(self.cells(r)) for r in self.records), r"\bottomrule", r"\end{tabular}", ""]
        )

    def csv(self) -> str:
        """With numbers unrounded, shares as fractions, and an estimate in three columns."""
        text = io.StringIO()
        writer, wide = csv.writer(text), [column.kind == "estimate" for column in self.columns]
        ends = (
            (header, f"{header} low", f"{header} high")[: 3 if three else 1]
            for header, three in zip(self.headers, wide, strict=True)
        )
        writer.writerow(escape_formula(header) for headers in ends for header in headers)
        for record in self.records:
            spread = (
                [(v or {}).get(end) for end in ("rate", "low", "high")] if three else [v]
                for v, three in zip(self.values(record), wide, strict=True)
            )
            writer.writerow(escape_formula(value) for values in spread for value in values)
        return text.getvalue()
