from dataclasses import asdict

import typer

from roboproctor.cli import options, output


def verify(run: options.Run, jobs: options.Jobs = None, json: options.Json = False) -> None:
    """Replay every attempt, and check the records against the logs and the run's plan."""
    from roboproctor.exam.runs import verifying

    with output.progress() as progress:
        found = verifying.examine(run, jobs=jobs, progress=progress)
    replays = found.replays
    if json:
        output.print_json([asdict(one) for one in replays])
    else:
        for one in replays:
            for line in one.faults or filter(None, [one.problem]):
                print(output.printable(f"{one.attempt}: {line}"))
        exact, faulty = sum(one.exact for one in replays), sum(bool(one.faults) for one in replays)
        print(f"{exact} of {found.judged} attempts with a verdict replay exactly.")
        if skipped := len(replays) - exact - faulty:
            print(f"Not replayed, with records that agree with their logs: {skipped}.")
        if faulty:
            print(f"Attempts or files with faults: {faulty}.")
    for line in [*(f"Warning: {warning}" for warning in found.warnings), verifying.UNPROVABLE]:
        typer.echo(output.printable(line), err=json)
    raise typer.Exit(1 if any(one.faults for one in replays) else 0)
