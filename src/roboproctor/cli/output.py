"""Print results on standard output, and all else on standard error. Text from agents stays text."""

import json
import logging
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from roboproctor.reports.figures import dollars as dollars
from roboproctor.reports.figures import percent as percent

if TYPE_CHECKING:
    from roboproctor.reports.table import Table

_GAP = "   "


def printable(text: str) -> str:
    """Without control characters, with which an agent could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = (0,)) -> None:
    """The columns whose index is in `left` are text; the others are aligned as numbers.

    Not rich's table, which takes a third of the time of `tasks`.
    """
    from rich.cells import cell_len

    table = [[printable(str(cell)).split("\n") for cell in row] for row in (headers, *rows)]
    columns = [[line for cell in column for line in cell] for column in zip(*table, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    widths = [min(room, max(map(cell_len, lines))) for lines in columns]
    words = [max(map(len, " ".join(lines).split()), default=1) for lines in columns]
    while sum(widths) + len(_GAP) * (len(widths) - 1) > room and max(widths) > 1:
        # The widest, but a word is broken only when nothing else is left.
        widths[max(range(len(widths)), key=lambda index: (widths[index] > words[index], widths[index]))] -= 1

    def aligned(text: str, index: int) -> str:
        padding = " " * (widths[index] - cell_len(text))
        return text + padding if index in left else padding + text

    for row in table:
        folded = (
            [part for line in cell for part in ([line] if len(line) <= width else textwrap.wrap(line, width))]
            for cell, width in zip(row, widths, strict=True)
        )
        for parts in zip_longest(*folded, fillvalue=""):
            print(_GAP.join(aligned(part, index) for index, part in enumerate(parts)).rstrip())
        if row is table[0]:
            rule = "─" if sys.stdout.encoding.lower() == "utf-8" else "-"
            print(rule * len(_GAP.join(" " * width for width in widths)))


def print_section(table: "Table", most: int | None = None) -> None:
    left = [index for index, column in enumerate(table.columns) if column.kind == "text"]
    print_table(table.headers, map(table.cells, table.records[:most]), left)
    if most and len(table.records) > most:
        print(f"... and {len(table.records) - most} more rows, which -o FOLDER or --json gives.")
    print(f"\n{table.note}")


def interval(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"{100 * low:.1f}–{high:.1%}"


@contextmanager
def progress(resumes: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; elsewhere, such as in a job's log, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn

    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=2)
    bars: dict[str, TaskID] = {}
    last_line = time.monotonic()

    def update(label: str, done: int, total: int) -> None:
        nonlocal last_line
        if sys.stderr.isatty():
            bar.start()
            if label not in bars:
                bars[label] = bar.add_task(label)
            bar.update(bars[label], completed=done, total=total)
        elif done == total or time.monotonic() - last_line > 30:
            last_line = time.monotonic()
            note(f"{label}: {done}/{total}")

    try:
        yield update
    except KeyboardInterrupt:
        note("Stopped." + " What was stored is kept, and the same command goes on from there." * resumes)
        raise
    finally:
        if bars:
            bar.stop()
