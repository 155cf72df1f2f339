"""`roboproctor doctor`: check that this machine can run the exam, or that a model works."""

from dataclasses import asdict
from typing import Annotated

import typer

from roboproctor.cli import options, output


def doctor(
    model: Annotated[
        str | None,
        typer.Option("-m", "--model", metavar="MODEL", help="Check this model, and not the machine."),
    ] = None,
    harness: Annotated[
        str | None,
        typer.Option(
            "-a", "--agent", metavar="HARNESS[:MODEL]", help="Check the model in this harness's format."
        ),
    ] = None,
    base_url: options.BaseUrl = None,
    effort: options.Effort = None,
    json: options.Json = False,
) -> None:
    """Check this machine or a model, and say how to fix what is missing.

    A model gets one cheap call of each kind that a run needs, which your account pays for.
    """
    if model or harness or base_url or effort:
        from roboproctor.exam.model_checks import check_model

        findings = check_model(model, harness, base_url, effort)
    else:
        from roboproctor.exam.doctor import check_host

        findings = list(check_host())
    if json:
        output.print_json([asdict(finding) for finding in findings])
    else:
        rows = ([finding.check, "ok" if finding.ok else "PROBLEM", finding.detail] for finding in findings)
        output.print_table(["check", "result", "detail"], rows, left=range(3))
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
