"""`roboproctor tasks`: list tasks."""

from typing import Annotated

import typer

from roboproctor.cli import options, output


def tasks(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SELECTOR...]", help="Task ids, suites, globs, core, or task files. [default: all]"
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """List tasks and their stages.

    For a single task, it also prints the instruction and what each stage and rule checks.
    """
    from roboproctor.exam.proving import listing
    from roboproctor.reports.tasks import describe_task, task_table

    found = listing.tasks(selectors or "*")
    if json:
        return output.print_json(found)
    output.print_section(task_table(found))
    if len(found) == 1:
        output.print_lines(["", *describe_task(found[0])])
    return None
