"""`roboproctor verify`: check that a run's records follow from its files."""

from dataclasses import asdict

import typer

from roboproctor.cli import options, output


def verify(run: options.Run, jobs: options.Jobs = None, json: options.Json = False) -> None:
    """Check a run's records by replaying its attempts.

    Each record is also checked against the attempt's logs and the run's plan. The exit status is 1 if
    anything has a fault.
    """
    from roboproctor.exam.runs import verifying
    from roboproctor.reports.notes import describe_verification

    with output.progress() as progress:
        verification = verifying.verify_run(run, jobs=jobs, progress=progress)
    if json:
        output.print_json([asdict(replay) for replay in verification.replays])
    else:
        output.print_lines(describe_verification(verification))
    for line in [*(f"Warning: {warning}" for warning in verification.warnings), verifying.UNPROVABLE]:
        typer.echo(output.printable(line), err=json)
    raise typer.Exit(0 if verification.sound else 1)
