"""`roboproctor view`: serve the viewer."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output
from roboproctor.errors import BadInput


def view(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="A run, a critic's output, a folder of them, or one submission."),
    ],
    port: Annotated[
        int,
        typer.Option(
            metavar="N", show_default=False, help="The port to listen on. [default: any that is free]"
        ),
    ] = 0,
    read_sources: Annotated[
        bool,
        typer.Option(
            "--read-sources",
            help="Also read the videos, and run the task files, that PATH refers to. "
            "Use it on folders that you trust.",
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Browse attempts and verdicts, and label episodes.

    It serves web pages on 127.0.0.1, and prints their address. Ctrl-C stops it.
    """
    from roboproctor.exam.runs import archive
    from roboproctor.viewer import server
    from roboproctor.viewer.site import Site

    path, *others = paths
    if others:
        command = shlex.join(["roboproctor", "publish", *map(str, paths), "-o", "site"])
        raise BadInput(f"view takes one path. To see several together, run `{command}`.")
    if archive.submissions_in(path) and not Site.opened(path).folders():
        raise BadInput(
            "view takes one submission at a time, so name its file. To see all of them together, run "
            f"`{archive.publish_command(path)}`."
        )

    def announce(url: str) -> None:
        if json:
            output.print_json({"url": url})
        else:
            print(f"Open {url} in a browser. Ctrl-C stops the viewer.")
        sys.stdout.flush()

    server.serve(path, port, read_sources, announce)
