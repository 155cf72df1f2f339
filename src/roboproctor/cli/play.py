import shlex
from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output


def play(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task id, or the path of a task file.")],
    out: options.Out,
    seed: Annotated[int, typer.Option(metavar="K", help="The scene.")] = 0,
    setting: Annotated[str, typer.Option(metavar="S", help="standard, realtime or privileged.")] = "standard",
    allow: options.Allow = None,
    name: Annotated[str, typer.Option(help="The agent's name in the record.")] = "player",
    time_limit: options.TimeLimit = 1800,
    slowdown: options.Slowdown = 1,
    json: options.Json = False,
) -> None:
    """Sit one task from your own shell or agent."""
    from roboproctor.analysis.rows import flatten
    from roboproctor.runs import running

    def invite(script: Path, workspace: Path) -> None:
        output.note(
            f"The robot is ready, and the brief is {workspace / 'TASK.md'}. In another shell:\n\n"
            f"    source {shlex.quote(str(script))}\n    cat TASK.md\n\n"
            f"The attempt ends at `robot finish`, at Ctrl-C here, at its last step, or in {time_limit:g} s."
        )

    record = running.play(
        task,
        out,
        invite,
        name=name,
        setting=setting,
        allow=allow or (),
        seed=seed,
        time_limit=time_limit,
        slowdown=slowdown,
    )
    if json:
        output.print_json(flatten(record))
    else:
        print(output.printable(f"{record.outcome}: {record.reason}."))
        for stage in record.stages:
            undone = "not met" if stage.first_step is None else f"met at step {stage.first_step}, then undone"
            print(f"  {stage.name}: {undone if stage.step is None else f'met at step {stage.step}'}")
    raise typer.Exit(1 if record.outcome == "no_verdict" else 0)
