"""Print results on standard output, and notes and progress on standard error."""

import json
import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from roboproctor.json_types import Json
from roboproctor.reports.figures import dollars as dollars
from roboproctor.reports.figures import interval as interval
from roboproctor.reports.figures import percent as percent
from roboproctor.reports.terminal import printable as printable
from roboproctor.reports.terminal import table_lines

if TYPE_CHECKING:
    from roboproctor.reports.table import Table

_PIPE_WIDTH = 200
"""The width of a table when standard output is not a terminal."""


def note(text: str) -> None:
    """Print a message on standard error, with control characters escaped."""
    print(printable(text), file=sys.stderr, flush=True)


class NoteHandler(logging.Handler):
    """A logging handler that prints each message as a `note`."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def print_json(result: Any) -> None:
    """Print a result as indented JSON."""
    print(json.dumps(result, indent=2))


def print_lines(lines: Iterable[str]) -> None:
    """Print each line on standard output, with control characters escaped."""
    for line in lines:
        print(printable(line))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = (0,)) -> None:
    """Print rows under their headers, wrapped to the terminal's width.

    The columns whose indices are in `left` are aligned left, and the others right.
    """
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    rule = "─" if sys.stdout.encoding.lower() == "utf-8" else "-"
    for line in table_lines(headers, rows, left, width, rule):
        print(line)


def print_section(table: "Table", most: int | None = None) -> None:
    """Print a table, or only its first `most` rows, and then its note."""
    left = [index for index, column in enumerate(table.columns) if column.kind == "text"]
    print_table(table.headers, map(table.cells, table.records[:most]), left)
    if most and len(table.records) > most:
        print(f"... and {len(table.records) - most} more rows, which -o FOLDER or --json gives.")
    if table.note:
        print(f"\n{table.note}")


def print_rates(summary: Json, by_task: bool = False, standalone: bool = True) -> None:
    """Print the leaderboard and its warnings.

    Args:
        summary: What `summarise` or `report` returned.
        by_task: Print the table by task first.
        standalone: Whether this is all that is printed, so that no later note gives the warnings.
    """
    from roboproctor.reports import notes, sections

    if by_task:
        print_section(sections.by_task(summary))
        print()
    print_section(sections.leaderboard(summary))
    print_lines(notes.summary_warnings(summary, standalone))


@contextmanager
def progress(resumes: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """Show progress on standard error: as a bar on a terminal, and elsewhere as a line every 30 s.

    Args:
        resumes: Whether to say, on Ctrl-C, that the same command resumes the work.

    Yields:
        A function to call with a label, the number done and the total.
    """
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
