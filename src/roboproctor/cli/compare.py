"""`roboproctor compare`: test whether one agent, setting or run does better than another."""

from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def compare(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="[RUN|TABLE]...",
            help="Run folders or exported tables in which to look up A and B.",
            default_factory=list,
            show_default=False,
        ),
    ],
    a: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="The first side: an agent, model, harness, effort, setting, AGENT/SETTING or run.",
        ),
    ],
    b: Annotated[str, typer.Argument(metavar="B", help="The second side, of the same kind as the first.")],
    setting: Annotated[
        str | None, typer.Option(metavar="S", help="Compare only attempts in this setting.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="AGENT", help="Compare only this agent's attempts.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Test which of two agents, settings or runs does better.

    Give runs or tables and then two names, as in `roboproctor compare RUN A B`. Or give just two runs, the
    earlier first, as in `roboproctor compare BEFORE AFTER`. Only scenes on which both sides have a verdict
    count.
    """
    from roboproctor.exam.analysis import comparison
    from roboproctor.reports.comparison import describe_comparisons

    result = comparison.compare(sources or [], a, b, setting=setting, agent=agent)
    if json:
        output.print_json(result)
    else:
        print(output.printable(describe_comparisons(result)))
