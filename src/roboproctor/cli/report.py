"""`roboproctor report`: analyse runs, and print or write the tables."""

from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output
from roboproctor.errors import BadInput

MAX_ROWS = 20


def report(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN|TABLE...", help="Run folders, submissions, or tables such as export writes."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE.html|FOLDER",
            help="Write an HTML page, or a folder with the page and each table and chart as files.",
        ),
    ] = None,
    paper: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Write figures, LaTeX tables and a paragraph of methods, for a paper."
        ),
    ] = None,
    width: Annotated[
        float | None,
        typer.Option(metavar="INCHES", help="The width of a column, for --paper. [default: 3.25]"),
    ] = None,
    by_task: Annotated[
        bool,
        typer.Option(
            "--by-task", help="Also print each task's passes, and the stages at which it was failed."
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Analyse runs: success rates, failures, methods and cost.

    It prints every table. With -o or --paper it writes them, and prints only the leaderboard and the notes.
    """
    from roboproctor.exam.analysis.report import report as make_report
    from roboproctor.reports import notes, publishing, sections

    if width is not None and not paper:
        raise BadInput("--width is the width of a paper's column. Give --paper FOLDER too.")
    if paper:
        from roboproctor.reports.paper import writing

        if out and out.resolve() == paper.resolve():
            raise BadInput("-o and --paper both write tables/*.tex. Give each a folder of its own.")
        preview, *others = writing.write_paper(sources, paper, writing.WIDTH if width is None else width)
        output.note(f"Wrote {preview}, with {len(others)} more files beside it.")
    result = make_report(sources)
    if out:
        title = f"Exam report: {', '.join(source.resolve().name for source in sources[:3])}"
        page, *others = publishing.write_report(result, out, title)
        output.note(f"Wrote {page}, with {len(others)} more files beside it." if others else f"Wrote {page}.")
    if json:
        return output.print_json(result)
    output.print_rates(result, by_task, standalone=False)
    for table in [] if out or paper else sections.tables(result):
        if table.name not in ("leaderboard", "by-task"):
            print(f"\n\n{table.title.upper()}\n")
            output.print_section(table, MAX_ROWS)
    return output.print_lines(["", *notes.report_notes(result)])
