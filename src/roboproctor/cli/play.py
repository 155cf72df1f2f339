"""`roboproctor play`: sit one task from your own shell or agent."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from roboproctor.cli import options, output
from roboproctor.errors import BadInput


def play(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task id, or the path of a task file.")],
    out: options.Out,
    seed: Annotated[int, typer.Option(metavar="K", help="The seed of the scene.")] = 0,
    setting: Annotated[
        str, typer.Option(metavar="S", help="The setting: standard, realtime or privileged.")
    ] = "standard",
    allow: options.Allow = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The agent's name in the record.")
    ] = "player",
    time_limit: options.TimeLimit = 1800,
    slowdown: options.Slowdown = 1,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Serve the robot as MCP tools, on standard input and output.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Sit one task from your own shell or agent.

    It starts the robot, says how to connect to it, and stores the attempt in RUN when it ends.
    """
    from roboproctor.exam.analysis.rows import flatten
    from roboproctor.exam.play.player import ShellPlayer
    from roboproctor.exam.runs import playing
    from roboproctor.exam.runs.plan import find_settings

    def announce(script: Path, workspace: Path) -> None:
        output.note(
            f"The robot is ready, and the brief is {workspace / 'TASK.md'}. In another shell:\n\n"
            f"    source {shlex.quote(str(script))}\n    cat TASK.md\n\n"
            f"The attempt ends at `robot finish`, at Ctrl-C here, at its last step, or in {time_limit:g} s."
        )

    conditions: dict[str, Any] = {"setting": setting, "allow": allow or (), "seed": seed}
    conditions |= {"time_limit": time_limit, "slowdown": slowdown}
    if mcp:
        from roboproctor.exam.play.mcp_player import McpPlayer

        if json:
            raise BadInput("--mcp needs standard output for itself. Leave out --json.")
        player = McpPlayer(name, find_settings(setting, allow or ())[0])
        if served := player.serve(partial(playing.play, playing.plan_play(task, out, player, **conditions))):
            output.note(f"{served.outcome}: {served.reason}.")
        raise typer.Exit(1 if served and served.outcome == "no_verdict" else 0)
    record = playing.play(playing.plan_play(task, out, ShellPlayer(name, announce), **conditions))
    if json:
        output.print_json(flatten(record))
    else:
        from roboproctor.reports.notes import describe_attempt

        output.print_lines(describe_attempt(record))
    raise typer.Exit(1 if record.outcome == "no_verdict" else 0)
