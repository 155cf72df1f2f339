"""`roboproctor demo`: a first run that needs no key."""

from pathlib import Path

import typer

from roboproctor.cli import options, output

VIDEO_TASK = "metaworld/pick-place"
TASKS = (VIDEO_TASK, "metaworld/reach", "metaworld/drawer-open")


def demo(out: options.Out = Path("runs/demo"), json: options.Json = False) -> None:
    """Run three built-in agents on three tasks, and make a video.

    It needs no model and no key.
    """
    from roboproctor.exam.analysis.rates import summarise
    from roboproctor.exam.runs import running, videos

    with output.progress() as progress:
        records = running.run(TASKS, ["example", "reference", "noop"], out, seeds=2, progress=progress)
        summary = summarise(records)
        rendered = (
            []
            if summary["no_verdict"]
            else videos.video(
                out, task=VIDEO_TASK, agent="example", setting="standard", seed=0, progress=progress
            )
        )
    if json:
        output.print_json(summary | {"video": str(rendered[0]) if rendered else None})
    else:
        output.print_rates(summary, by_task=True)
        for path in rendered:
            print(f"\n`example` uses only cameras and depth, and has no skill for drawers. Watch it:\n{path}")
    raise typer.Exit(1 if summary["no_verdict"] else 0)
