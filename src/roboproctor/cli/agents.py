from typing import Annotated

import typer

from roboproctor.cli import options, output

app = typer.Typer(help="List the coding-agent harnesses, and what each lacks.")


@app.callback(invoke_without_command=True)
def agents(context: typer.Context, json: options.Json = False) -> None:
    if not context.invoked_subcommand:
        _show(None, json)


@app.command()
def install(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Harnesses.")],
    json: options.Json = False,
) -> None:
    """Install the makers' packages, at tested versions, into our cache."""
    from roboproctor.exam.agents.harnesses import find_harness

    for harness in [find_harness(name) for name in names]:
        harness.package.install()
    _show(names, json)


def _show(names: list[str] | None, json: bool) -> None:
    from roboproctor.exam.agents.harnesses import survey

    found = survey(names)
    if json:
        return output.print_json(found)
    rows = (
        [
            one["name"],
            one["version"] or "-",
            one["origin"] or "-",
            "any" if len(one["wires"]) == 4 else ", ".join(one["wires"]),
            "\n".join(one["lacks"]) or "nothing",
        ]
        for one in found
    )
    return output.print_table(["harness", "version", "from", "models", "lacks"], rows, left=range(5))
