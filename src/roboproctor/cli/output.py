"""Print results on standard output, and all else on standard error. Text from agents stays text."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from roboproctor.figures import dollars as dollars
from roboproctor.figures import percent as percent

if TYPE_CHECKING:
    from roboproctor.viewer.table import Table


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
    """The columns whose index is in `left` are text; the others are aligned as numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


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
