"""`roboproctor play`: sit tasks from your own shell or agent."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from roboproctor.cli import options, output
from roboproctor.errors import BadInput
from roboproctor.host.system import require_linux


def play(
    selectors: options.Selectors,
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
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Sit the tasks in turn, with your commands run in the sandbox.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Sit one task from your own shell or agent, or several with --sandbox.

    It says how to connect to the robot, and stores each attempt in RUN when it ends.
    """
    require_linux()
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
    if sandbox:
        if mcp:
            raise BadInput("--mcp runs no commands, so it has no use for --sandbox. Leave out one of them.")
        raise typer.Exit(_play_in_turn(selectors, out, name, conditions, json))
    if mcp:
        from roboproctor.exam.play.mcp_player import McpPlayer

        if json:
            raise BadInput("--mcp needs standard output for itself. Leave out --json.")
        player = McpPlayer(name, find_settings(setting, allow or ())[0])
        if served := player.serve(
            partial(playing.play, playing.plan_play(selectors, out, player, **conditions))
        ):
            output.note(f"{served.outcome}: {served.reason}.")
        raise typer.Exit(1 if served and served.outcome == "no_verdict" else 0)
    record = playing.play(playing.plan_play(selectors, out, ShellPlayer(name, announce), **conditions))
    if json:
        output.print_json(flatten(record))
    else:
        from roboproctor.reports.notes import describe_attempt

        output.print_lines(describe_attempt(record))
    raise typer.Exit(1 if record.outcome == "no_verdict" else 0)


def _play_in_turn(selectors: list[str], out: Path, name: str, conditions: dict[str, Any], json: bool) -> int:
    """Carry out `play --sandbox`, and return the exit status."""
    from roboproctor.exam.agents.conditions import Conditions
    from roboproctor.exam.analysis.rows import flatten
    from roboproctor.exam.play.sandboxed import SandboxedPlayer
    from roboproctor.exam.runs import playing

    def announce(script: Path, instructions: Path) -> None:
        output.note(
            f"Tell your coding agent:\n\n    Read {instructions} and follow it.\n\n"
            f"Or, in another shell:\n\n    source {shlex.quote(str(script))}\n    next-task\n\n"
            "Ctrl-C here ends the sitting, and an open attempt is judged as it stands."
        )

    player = SandboxedPlayer(name, Conditions())
    plan = playing.plan_play(selectors, out, player, **conditions)
    records = playing.play_in_turn(
        plan,
        player,
        announce,
        lambda record: output.note(f"{record.task} {record.outcome}: {record.reason}."),
    )
    judged = [record for record in records if record.outcome != "no_verdict"]
    if json:
        output.print_json([flatten(record) for record in records])
    else:
        passed = sum(record.outcome == "passed" for record in judged)
        output.print_lines(
            [f"Passed {passed} of {len(judged)}. See: roboproctor report {shlex.quote(str(out))}"]
        )
    if len(judged) < len(plan):
        output.note(f"Tasks with no verdict: {len(plan) - len(judged)}. Repeat the command to sit them.")
    return int(len(judged) < len(plan))
