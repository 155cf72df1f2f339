from typing import TYPE_CHECKING, Annotated, Any

import typer

from roboproctor.cli import options, output

if TYPE_CHECKING:
    from roboproctor.suites.cache import Cached

app = typer.Typer(help="List or clear the environments built for suites and agents.")


@app.callback(invoke_without_command=True)
def cache(context: typer.Context, json: options.Json = False) -> None:
    if context.invoked_subcommand:
        return None
    from roboproctor.host.environments import cache_folder
    from roboproctor.suites.cache import cached

    found = cached()
    if json:
        return output.print_json([_row(one) for one in found])
    if found:
        rows = ([one.name, one.path.name + " (unfinished)" * (not one.whole), one.size_mb] for one in found)
        output.print_table(["environment", "folder", "MB"], rows, left=range(2))
    return print(f"{sum(one.size_mb for one in found)} MB in {cache_folder() / 'envs'}")


@app.command()
def clear(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Environments or folders. Default: all.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Delete environments and, with no NAME, decimated meshes. Both are made again when next needed."""
    from roboproctor.suites.cache import cached, remove, remove_meshes

    if not names:
        remove_meshes()
    gone = {one: remove(one) for one in cached(names or ())}
    if json:
        output.print_json([_row(one) | {"removed": removed} for one, removed in gone.items()])
    else:
        for one, removed in gone.items():
            print(f"Removed {one.path.name}." if removed else f"Kept {one.path.name}: a run is using it.")
        print(f"{sum(one.size_mb for one in gone if gone[one])} MB removed.")
    raise typer.Exit(0 if all(gone.values()) else 1)


def _row(one: "Cached") -> dict[str, Any]:
    return vars(one) | {"path": str(one.path)}
