from typing import Annotated, Any

import typer

from roboproctor.cli import options, output


def report(
    run: options.Run,
    by_task: Annotated[
        bool, typer.Option("--by-task", help="Also list each task, and where it failed.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Print success rates, with intervals."""
    from roboproctor.analysis import rates

    summary = rates.report(run)
    output.print_json(summary) if json else show(summary, by_task)


def show(summary: dict[str, Any], by_task: bool = False) -> None:
    if by_task:
        rows = (
            [
                row["task"],
                row["setting"],
                _agent(row),
                f"{row['passed']}/{row['passed'] + row['failed']}",
                ", ".join(f"{stage} ({count})" for stage, count in row["failed_stages"].items()),
            ]
            for row in summary["by_task"]
        )
        output.print_table(["task", "setting", "agent", "passed", "failed at"], rows, left=(0, 1, 2, 4))
        print()
    priced = any(row["mean_cost_usd"] is not None for row in summary["rates"])
    rows = (
        [
            row["setting"],
            _agent(row),
            row["tasks"],
            f"{row['passed']}/{row['passed'] + row['failed']}",
            output.percent(row["rate"]),
            output.interval(row["low"], row["high"]),
            row["no_verdict"],
            *[output.dollars(row["mean_cost_usd"])] * priced,
        ]
        for row in summary["rates"]
    )
    output.print_table(
        [
            "setting",
            "agent",
            "tasks",
            "passed",
            "rate",
            "95% interval",
            "no verdict",
            *["cost each"] * priced,
        ],
        rows,
        left=(0, 1),
    )
    print("\nIntervals are Wilson's, over attempts. Those with no verdict are in no rate.")
    if any(row["ceiling"] for row in summary["rates"]):
        print("* A ceiling, not a contestant: it gets every switch in every setting.")
    for crash in summary["crashes"][:5]:
        said = f"{crash['agent'][:60]} exited with an error in {crash['attempts']} failed attempts"
        print(output.printable(f"{said}. See {crash['output']}"))
    for lost in summary["no_verdict"][:5]:
        print(output.printable(f"No verdict ({lost['attempts']}): {lost['reason']}"))
    if summary["no_verdict"]:
        print("Repeat the run's command to try those again.")


def _agent(row: dict[str, Any]) -> str:
    name = " ".join(row["agent"].split())
    short = name if len(name) <= 60 else f"{name[:37]}...{name[-20:]}"
    return f"{short} *" if row["ceiling"] else short
