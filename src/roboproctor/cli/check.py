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

    with output.progress() as progress:
        checks = checking.check(
            selectors, seeds=seeds, first_seed=first_seed, out=out, save=save, jobs=jobs, progress=progress
        )
    if json:
        output.print_json(
            [asdict(one) | {"sound": one.sound, "passes_blind": one.passes_blind} for one in checks]
        )
    else:
        rows = (
            [
                one.task,
                f"{one.reference_passed}/{one.seeds}",
                f"{one.noop_passed}/{one.seeds}",
                f"{one.blind_scenes}/{one.seeds}",
                "passes" if one.idle_passed else "fails",
                "exact" if one.replay_exact else "differs",
                "sound" if one.sound else "NO VERDICT" if one.no_verdict else "NOT SOUND",
            ]
            for one in checks
        )
        output.print_table(["task", "reference", "noop", "blind", "idling", "replay", "result"], rows)
        for one in checks:
            if one.notes:
                print(output.printable("\n  ".join([f"\n{one.task}", *one.notes])))
        scenes = sum(one.seeds for one in checks)
        print(
            f"\nThe reference passed {sum(one.reference_passed for one in checks)} of {scenes} scenes, "
            f"and noop {sum(one.noop_passed for one in checks)}."
        )
    raise typer.Exit(0 if all(one.sound for one in checks) else 1)
