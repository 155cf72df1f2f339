"""`roboproctor cache`: list and delete the cached environments and features."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from roboproctor.cli import options, output

if TYPE_CHECKING:
    from roboproctor.host.cache import Cached

app = typer.Typer(help="List or clear environments, features of fits, unpacked submissions and replays.")


@app.callback(invoke_without_command=True)
def cache(context: typer.Context, json: options.Json = False) -> None:
    """List the cached environments and features with their sizes, unless a subcommand was given."""
    if context.invoked_subcommand:
        return None
    from roboproctor.host.cache import cached
    from roboproctor.host.paths import cache_folder

    found = cached()
    if json:
        return output.print_json([_row(environment) for environment in found])
    if found:
        rows = (
            [
                environment.name,
                environment.path.name + " (unfinished)" * (not environment.whole),
                environment.size_mb,
            ]
            for environment in found
        )
        output.print_table(["name", "folder", "MB"], rows, left=range(2))
    return print(f"{sum(environment.size_mb for environment in found)} MB in {cache_folder()}")


@app.command()
def clear(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", help="Names or folders, as listed. [default: all]"),
    ] = None,
    json: options.Json = False,
) -> None:
    """Delete cached environments and features.

    With no NAME, delete all of them, and the simplified meshes too. They are made again when they are next
    needed. An environment that a run is using is kept, and the exit status is then 1.
    """
    from roboproctor.host.cache import cached, remove, remove_meshes

    if not names:
        remove_meshes()
    removals = {environment: remove(environment) for environment in cached(names or ())}
    if json:
        output.print_json(
            [_row(environment) | {"removed": removed} for environment, removed in removals.items()]
        )
    else:
        for environment, removed in removals.items():
            print(
                f"Removed {environment.path.name}."
                if removed
                else f"Kept {environment.path.name}: a run is using it."
            )
        print(f"{sum(environment.size_mb for environment in removals if removals[environment])} MB removed.")
    raise typer.Exit(0 if all(removals.values()) else 1)


def _row(environment: "Cached") -> dict[str, Any]:
    return vars(environment) | {"path": str(environment.path)}
