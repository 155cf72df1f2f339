from typing import Annotated

import typer

from roboproctor.cli import options, output


def run(
    selectors: options.Selectors,
    agents: Annotated[
        list[str],
        typer.Option(
            "-a",
            "--agent",
            metavar="AGENT",
            help="HARNESS:MODEL, FILE.py, cmd:COMMAND, example, reference or noop. Repeatable.",
        ),
    ],
    out: options.Out,
    setting: Annotated[
        list[str] | None,
        typer.Option(
            metavar="S,...", help="standard (the default), realtime, privileged. Any may end in +noise."
        ),
    ] = None,
    allow: options.Allow = None,
    seeds: options.Seeds = 1,
    first_seed: options.FirstSeed = 0,
    repeats: Annotated[int, typer.Option(metavar="N", help="Attempts per scene.")] = 1,
    time_limit: options.TimeLimit = 1800,
    slowdown: options.Slowdown = 1,
    isolation: Annotated[
        str | None,
        typer.Option(metavar="bwrap|landlock|none", help="The sandbox. [default: the strongest that works]"),
    ] = None,
    memory_limit: Annotated[int, typer.Option(metavar="MB", help="Memory for each agent.")] = 4096,
    process_limit: Annotated[
        int, typer.Option(metavar="N", help="Processes and threads for each agent.")
    ] = 512,
    packages: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="PACKAGE", help="Add it to the agents' Python. Repeatable."),
    ] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Let the agents use this machine's GPUs.")] = False,
    model: Annotated[
        str | None,
        typer.Option("-m", "--model", metavar="MODEL", help="For agents that do not name their own."),
    ] = None,
    base_url: options.BaseUrl = None,
    effort: options.Effort = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="[MODEL=]IN,OUT[,CACHED]", help="Dollars per million tokens. [default: listed]"),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that the run may cost in all.")
    ] = None,
    attempt_budget: Annotated[
        float | None, typer.Option(metavar="USD", help="For each attempt, which is then judged as it stands.")
    ] = None,
    jobs: options.Jobs = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Ray cluster. -j is then for each node.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Sit agents on tasks. Repeat the command to resume."""
    from roboproctor.exam.analysis.rates import summarise
    from roboproctor.exam.runs import running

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
            packages=packages or (),
            gpu=gpu,
            model=model,
            base_url=base_url,
            effort=effort,
            price=price or (),
            budget=budget,
            attempt_budget=attempt_budget,
            jobs=jobs,
            ray=ray,
            progress=progress,
        )
    summary = summarise(records)
    output.print_json(summary) if json else output.print_rates(summary)
    raise typer.Exit(1 if summary["no_verdict"] else 0)
