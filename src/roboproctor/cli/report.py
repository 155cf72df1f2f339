from pathlib import Path
from typing import Annotated, Any

import typer

from roboproctor.cli import options, output

MAX_ROWS = 20


def report(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="RUN|TABLE...", help="Run folders, or files of rows as `export` writes them."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE.html|FOLDER",
            help="Write the page; in a folder, also each table and chart.",
        ),
    ] = None,
    by_task: Annotated[
        bool, typer.Option("--by-task", help="Also list each task, and where it failed.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Analyse attempts: rates, repeats, settings, failures, methods and cost."""
    from roboproctor.exam.analysis import reporting
    from roboproctor.reports import publishing, sections

    found = reporting.report(sources)
    if out:
        written = publishing.write_report(
            found, out, f"Exam report: {', '.join(s.resolve().name for s in sources[:3])}"
        )
        output.note(
            f"Wrote {written[0]}"
            + f", with {len(written) - 1} more files beside it" * (len(written) > 1)
            + "."
        )
    if json:
        return output.print_json(found)
    show(found, by_task, brief=False)
    for table in [] if out else sections.tables(found):
        if table.name not in ("leaderboard", "by-task"):
            print(f"\n\n{table.title.upper()}\n")
            output.print_section(table, MAX_ROWS)
    left_out = (
        f"Left out: {one['analysis'].replace('_', ' ')}. {one['reason']}" for one in found["left_out"]
    )
    print(output.printable("\n".join(["", *found["notes"], *left_out])))
    return None


def show(summary: dict[str, Any], by_task: bool = False, brief: bool = True) -> None:
    """Print the rates. If `brief`, no tables or notes follow, so their warnings are given here."""
    from roboproctor.reports import names, sections

    if by_task:
        output.print_section(sections.by_task(summary))
        print()
    output.print_section(sections.leaderboard(summary))
    for crash in summary["crashes"][:5]:
        said = f"{crash['agent'][:60]} exited with an error in {crash['attempts']} failed attempts"
        print(output.printable(f"{said}. See {crash['output']}"))
    for blown in summary["blow_ups"][:5] if brief else ():
        said = f"The physics blew up in {blown['blew_up']} of {blown['of']} attempts at {blown['task']}"
        print(output.printable(f"{said}, by {names.agent_label(blown)}."))
    if brief and (blind := summary["passes_blind"]):
        print(f"A blind program can pass {len(blind)} of these tasks, which `report --by-task` marks.")
    for lost in summary["no_verdict"][:5]:
        print(output.printable(f"No verdict ({lost['attempts']}): {lost['reason']}"))
    if summary["no_verdict"]:
        print("Repeat the run's command to try those again.")
