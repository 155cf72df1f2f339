"""`roboproctor doctor`: check that this machine can run the exam."""

from dataclasses import asdict

import typer

from roboproctor.cli import options, output


def doctor(json: options.Json = False) -> None:
    """Check this machine, and say how to fix what is missing."""
    from roboproctor.exam.doctor import check_host

    findings = list(check_host())
    if json:
        output.print_json([asdict(finding) for finding in findings])
    else:
        rows = ([finding.check, "ok" if finding.ok else "PROBLEM", finding.detail] for finding in findings)
        output.print_table(["check", "result", "detail"], rows, left=range(3))
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
