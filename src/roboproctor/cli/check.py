"""`roboproctor check`: test that tasks are sound."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def check(
    selectors: options.Selectors,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="How many scenes of each task to try. By default, as many as its proof takes: 10, or 5 if "
            "its reference is slow.",
        ),
    ] = None,
    first_seed: options.FirstSeed = 0,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="RUN", help="Keep the attempts in this run folder.")
    ] = None,
    save: Annotated[
        bool,
        typer.Option("--save", help="Store the results beside the tasks, which marks sound ones as proven."),
    ] = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Test that tasks are sound, and find blind passes.

    A task is sound if its reference solution passes four scenes in five, doing nothing passes none, replays
    are exact, the seed changes the scene, and every rule can be broken. The exit status is 1 if any task is
    not. The command also tries blind programs, which never look at the scene.
    """
    from roboproctor.exam.proving import checking
    from roboproctor.reports.tasks import check_notes, check_table

    with output.progress() as progress:
        checks = checking.check(
            selectors, seeds=seeds, first_seed=first_seed, out=out, save=save, jobs=jobs, progress=progress
        )
    if json:
        output.print_json(
            [
                asdict(result) | {"sound": result.sound, "passes_blind": result.passes_blind}
                for result in checks
            ]
        )
    else:
        output.print_section(check_table(checks))
        output.print_lines(f"\n{paragraph}" for paragraph in check_notes(checks))
    raise typer.Exit(0 if all(result.sound for result in checks) else 1)
