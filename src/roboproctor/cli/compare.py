from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output

Side = Annotated[
    str,
    typer.Argument(
        help="An agent, model, harness, effort or setting, AGENT/SETTING, or a run.", show_default=False
    ),
]


def compare(
    sources: Annotated[
        list[Path], typer.Argument(metavar="[RUN|TABLE]...", default_factory=list, show_default=False)
    ],
    a: Side,
    b: Side,
    setting: Annotated[str | None, typer.Option(metavar="S", help="Only in this setting.")] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="AGENT", help="Only for this agent.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare two agents or settings on the scenes that they share, or two runs: compare BEFORE AFTER."""
    from roboproctor.exam.analysis import comparison
    from roboproctor.reports.comparison import describe_comparisons

    result = comparison.compare(sources or [], a, b, setting=setting, agent=agent)
    if json:
        output.print_json(result)
    else:
        print(output.printable(describe_comparisons(result)))
