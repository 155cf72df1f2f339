from typing import Annotated

import typer

from roboproctor.cli import options, output


def tasks(
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[SELECTOR...]", help="Default: all.")
    ] = None,
    json: options.Json = False,
) -> None:
    """List tasks and their stages."""
    from roboproctor.exam.proving import listing

    found = listing.tasks(selectors or "*")
    if json:
        return output.print_json(found)
    rows = (
        [
            t["id"],
            t["robot"],
            ("yes" if t["proven"] else "no") + ", passes blind" * bool(t["passes_blind"]),
            " > ".join(stage["name"] for stage in t["stages"]),
        ]
        for t in found
    )
    output.print_table(["task", "robot", "proven", "stages"], rows, left=range(4))
    if len(found) == 1:
        conditions = [
            f"  {stage['name']}{' (for {dwell:g} s)'.format(**stage) * bool(stage['dwell'])}: "
            f"{stage['condition']}"
            for stage in found[0]["stages"]
        ]
        conditions += [f"  rule {rule['name']}, broken if: {rule['condition']}" for rule in found[0]["rules"]]
        print(output.printable("\n".join(["", found[0]["instruction"], *conditions])))
    return None
