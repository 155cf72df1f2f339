from dataclasses import asdict

import typer

from roboproctor.cli import options, output


def verify(run: options.Run, jobs: options.Jobs = None, json: options.Json = False) -> None:
    """Replay every action log in a fresh process."""
    from roboproctor.runs import replay

    with output.progress() as progress:
        replays = replay.verify(run, jobs=jobs, progress=progress)
    inexact = [one for one in replays if not one.exact]
    if json:
        output.print_json([asdict(one) for one in replays])
    else:
        for one in inexact:
            print(output.printable(f"{one.attempt}: {one.problem}"))
        print(f"{len(replays) - len(inexact)} of {len(replays)} attempts with a verdict replay exactly.")
    raise typer.Exit(1 if inexact else 0)
