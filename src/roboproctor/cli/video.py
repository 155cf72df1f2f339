from typing import Annotated

import typer

from roboproctor.cli import options, output


def video(
    run: options.Run,
    task: Annotated[str | None, typer.Option(help="Only this task id.")] = None,
    agent: Annotated[str | None, typer.Option("-a", "--agent", help="Only this agent.")] = None,
    setting: Annotated[str | None, typer.Option(help="Only this setting.")] = None,
    seed: Annotated[int | None, typer.Option(help="Only this seed.")] = None,
    outcome: Annotated[str | None, typer.Option(metavar="passed|failed", help="Only this outcome.")] = None,
    camera: Annotated[str | None, typer.Option(help="[default: the task's first]")] = None,
    size: Annotated[int, typer.Option(help="Pixels a side.")] = 480,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Render stored attempts as MP4."""
    from roboproctor.exam.runs import videos

    with output.progress() as progress:
        paths = videos.video(
            run,
            task=task,
            agent=agent,
            setting=setting,
            seed=seed,
            outcome=outcome,
            camera=camera,
            size=size,
            jobs=jobs,
            progress=progress,
        )
    output.print_json([str(path) for path in paths]) if json else print(*paths, sep="\n")
