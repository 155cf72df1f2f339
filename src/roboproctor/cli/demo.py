from pathlib import Path

import typer

from roboproctor.cli import options, output

SHOWN = "metaworld/pick-place"
TASKS = (SHOWN, "metaworld/reach", "metaworld/drawer-open")


def demo(out: options.Out = Path("runs/demo"), json: options.Json = False) -> None:
    """Run three agents on three tasks, and make a video."""
    from roboproctor.exam.analysis.rates import summarise
    from roboproctor.exam.runs import running, videos

    with output.progress() as progress:
        records = running.run(TASKS, ["example", "reference", "noop"], out, seeds=2, progress=progress)
        summary = summarise(records)
        filmed = (
            []
            if summary["no_verdict"]
            else videos.video(out, task=SHOWN, agent="example", setting="standard", seed=0, progress=progress)
        )
    if json:
        output.print_json(summary | {"video": str(filmed[0]) if filmed else None})
    else:
        output.print_rates(summary, by_task=True)
        for path in filmed:
            print(f"\n`example` uses only cameras and depth, and has no skill for drawers. Watch it:\n{path}")
    raise typer.Exit(1 if summary["no_verdict"] else 0)
