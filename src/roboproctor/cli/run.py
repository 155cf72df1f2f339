from typing import Annotated

import typer

from roboproctor.cli import options, output
from roboproctor.cli.report import show


def run(
    selectors: options.Selectors,
    agents: Annotated[
        list[str],
        typer.Option(
            "-a",
            "--agent",
            metavar="AGENT",
            help="reference, noop, example, FILE.py or cmd:COMMAND. Repeatable.",
        ),
    ],
    out: options.Out,
    setting: Annotated[
        list[str] | None, typer.Option(metavar="S,...", help="standard (the default), realtime, privileged.")
    ] = None,
    allow: options.Allow = None,
    seeds: options.Seeds = 1,
    first_seed: options.FirstSeed = 0,
    repeats: Annotated[int, typer.Option(metavar="N", help="Attempts per scene.")] = 1,
    time_limit: options.TimeLimit = 1800,
    slowdown: options.Slowdown = 1,
    isolation: Annotated[
        str | None, typer.Option(metavar="bwrap|none", help="The sandbox. [default: bwrap]")
    ] = None,
    memory_limit: Annotated[int, typer.Option(metavar="MB", help="Memory for each agent.")] = 4096,
    process_limit: Annotated[
        int, typer.Option(metavar="N", help="Processes and threads for each agent.")
    ] = 512,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Sit agents on tasks. Repeat the command to resume."""
    from roboproctor.analysis.rates import summarise
    from roboproctor.runs import running

    with output.progress() as progress:
        records = running.run(
            selectors,
            agents,
            out,
            settings=setting or "standard",
            allow=allow or (),
            seeds=seeds,
            first_seed=first_seed,
            repeats=repeats,
            time_limit=time_limit,
            slowdown=slowdown,
            isolation=isolation,
            memory_limit=memory_limit,
            process_limit=process_limit,
            jobs=jobs,
            progress=progress,
        )
    summary = summarise(records)
    output.print_json(summary) if json else show(summary)
    raise typer.Exit(1 if summary["no_verdict"] else 0)
