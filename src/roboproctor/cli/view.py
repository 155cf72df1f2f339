from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def view(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A run folder, a critic's output, or a folder of them.")
    ],
    port: Annotated[
        int, typer.Option(metavar="N", show_default=False, help="[default: any that is free]")
    ] = 0,
    read_sources: Annotated[
        bool, typer.Option("--read-sources", help="Also read the videos and task files that PATH refers to.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Browse attempts and verdicts, and label episodes."""
    from roboproctor.viewer import server

    def announce(url: str) -> None:
        output.print_json({"url": url}) if json else print(
            f"Open {url} in a browser. Ctrl-C stops the viewer."
        )
        print(end="", flush=True)

    server.serve(path, port, read_sources, announce)
