"""The command `agents`: list the harnesses and plug-in agents, and install harnesses."""

from typing import Annotated, Any

import typer

from roboproctor.cli import options, output

app = typer.Typer()


@app.callback(invoke_without_command=True)
def agents(context: typer.Context, json: options.Json = False) -> None:
    """List the coding-agent harnesses and the plug-in agents, and what each lacks."""
    if context.invoked_subcommand:
        return
    from roboproctor.exam.agents.harnesses import survey
    from roboproctor.exam.agents.registry import survey_plug_ins

    _show(survey(), survey_plug_ins(), json)


@app.command()
def install(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The harnesses to install.")],
    json: options.Json = False,
) -> None:
    """Install harnesses from their makers' packages, at the tested versions, into our cache."""
    from roboproctor.exam.agents.harnesses import find_harness, survey
    from roboproctor.exam.agents.plug_ins import loading

    for harness in [find_harness(name) for name in names]:
        with loading(harness.name):
            harness.package.install()
    _show(survey(names), [], json)


def _show(harnesses: list[dict[str, Any]], plug_ins: list[dict[str, Any]], json: bool) -> None:
    from roboproctor.exam.agents.harnesses.harness import EVERY_WIRE

    found = [row | {"kind": "harness"} for row in harnesses] + [row | {"kind": "agent"} for row in plug_ins]
    if json:
        return output.print_json(found)
    rows = (
        [
            row["name"],
            row["kind"],
            row["version"] or "-",
            row["origin"] or "-",
            "any" if set(row["wires"]) >= set(EVERY_WIRE) else ", ".join(row["wires"]) or "-",
            "\n".join(row["lacks"]) or "nothing",
        ]
        for row in found
    )
    return output.print_table(["name", "kind", "version", "from", "models", "lacks"], rows, left=range(6))
