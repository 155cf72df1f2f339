"""`roboproctor publish`: verify runs, and write them as a static site."""

from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def publish(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN...", help="Submissions, run folders, critics' outputs, or folders of the last two."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            "-o", "--out", metavar="SITE", help="A new or empty folder, or a site to bring up to date."
        ),
    ],
    title: Annotated[str, typer.Option(metavar="TEXT", help="The name in each page's header.")] = "Results",
    no_transcripts: Annotated[
        bool,
        typer.Option("--no-transcripts", help="Leave out the agents' conversations, and what they printed."),
    ] = False,
    max_size: Annotated[
        float | None, typer.Option(metavar="MB", help="Leave out videos and pictures to keep to this size.")
    ] = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Verify runs, and write a static site of the results.

    It has the leaderboard, and pages for each task, attempt and verdict. Keys, local paths and host names are
    struck out. The exit status is 1 if anything fails verification, or a page cannot be made.
    """
    from roboproctor.viewer.publishing import publishing

    with output.progress() as progress:
        result = publishing.publish(
            runs,
            out,
            title=title,
            transcripts=not no_transcripts,
            max_size=max_size,
            jobs=jobs,
            progress=progress,
        )
    if json:
        output.print_json(result)
    else:
        faults, skipped = result["faults"], result["not_replayed"]
        output.print_lines(
            f"{one['run']}: {one['attempt']}: {problem}"
            for one in skipped + faults
            for problem in one["problems"]
        )
        output.print_lines(f"{page} cannot be made: {why}" for page, why in result["broken_pages"].items())
        output.print_lines(
            [
                f"Verified: {result['verified']}. Not replayed: {len(skipped)}. "
                f"Failed verification: {len(faults)}.",
                f"Replays reused from an earlier publish: {result['replays_reused']}.",
                f"Videos: {result['videos']}, of which {result['videos_rendered']} are new. "
                f"Videos and pictures left out: {result['left_out']}.",
                f"The site takes {result['bytes'] / 1e6:.2f} MB. Open {result['index']}",
            ]
        )
    raise typer.Exit(1 if result["faults"] or result["broken_pages"] else 0)
