from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def check(
    selectors: options.Selectors,
    seeds: options.Seeds = 10,
    first_seed: options.FirstSeed = 0,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="RUN", help="Keep the attempts here.")
    ] = None,
    save: Annotated[
        bool, typer.Option("--save", help="Store the result, which marks tasks as proven.")
    ] = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Prove tasks, and find those that blind programs pass."""
    from roboproctor.exam.proving import checking
    from roboproctor.reports.tasks import check_notes, check_table

    with output.progress() as progress:
        checks = checking.check(
            selectors, seeds=seeds, first_seed=first_seed, out=out, save=save, jobs=jobs, progress=progress
        )
    if json:
        output.print_json(
            [asdict(one) | {"sound": one.sound, "passes_blind": one.passes_blind} for one in checks]
        )
    else:
        output.print_section(check_table(checks))
        output.print_lines(f"\n{paragraph}" for paragraph in check_notes(checks))
    raise typer.Exit(0 if all(one.sound for one in checks) else 1)
