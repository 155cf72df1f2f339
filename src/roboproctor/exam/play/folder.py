"""The folder in which a player works. It outlives its attempts, so no shell is left in a deleted folder."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from roboproctor.exam.attempt.attempt import BRIEF
from roboproctor.exam.play import command_client
from roboproctor.exam.play.command_client import NEXT, RUN, SOCKET, WORKSPACE
from roboproctor.host import scratch

ACTIVATE = "activate"
"""The script, in the run folder, that takes a shell to the workspace."""

_INSTRUCTIONS = """\
# How to sit this exam

You are to control a simulated robot in one task after another. You have one attempt at each.

1. Run `{bin}/next-task`. It starts a task and its time limit, and empties the workspace.
2. Read `{workspace}/TASK.md`, and do what it says.
3. Run every command in the sandbox, as `{bin}/sandbox 'SHELL COMMAND'`. It starts in the workspace, where
   `python` and `robot` are as TASK.md describes. Standard input is passed on.
4. You may read and write files in `{workspace}` with your own tools too, as to edit a program or to look at a
   picture. Their paths are the same inside the sandbox.
5. When you have finished, or give up, run `{bin}/sandbox robot finish`. Then go back to 1,
   until no task is left.

Open nothing else on this machine, run nothing outside the sandbox, and use no network.
"""


class PlayerFolder:
    """A new private folder among the temporary files. It is not removed.

    Attributes:
        workspace: Where the player works.
        bin: Holds the player's commands, once `add_commands` has made them.
        socket: Where those commands reach the runner.
        instructions: The file that explains them.
    """

    def __init__(self) -> None:
        self.path = scratch.lasting_folder("roboproctor-play-")
        self.workspace, self.socket = self.path / WORKSPACE, self.path / SOCKET
        self.bin, self.instructions = self.path / "bin", self.path / "README.md"
        self.workspace.mkdir()

    def add_commands(self) -> None:
        """Write `sandbox`, `next-task`, `python` and `robot`, and the instructions for them."""
        self.bin.mkdir()
        client = self.path / "client.py"  # A copy, so that no command points the player at our source.
        client.write_bytes(Path(command_client.__file__).read_bytes())
        start = shlex.join([str(Path(sys.executable).resolve()), "-I", "-S", str(client), str(self.path)])
        commands = {"next-task": NEXT, "sandbox": RUN, "python": f"{RUN} python", "robot": f"{RUN} robot"}
        for name, words in commands.items():
            (self.bin / name).write_text(f'#!/bin/sh\nexec {start} {words} "$@"\n')
            (self.bin / name).chmod(0o755)
        self.instructions.write_text(_INSTRUCTIONS.format(bin=self.bin, workspace=self.workspace))
        self.reset(self.instructions.read_text())

    def reset(self, brief: str) -> None:
        """Empty the workspace, and leave only TASK.md in it, with the text `brief`."""
        scratch.empty(self.workspace)
        (self.workspace / BRIEF).write_text(brief, encoding="utf-8")

    def write_activate(self, run: Path, programs: Path, variables: Mapping[str, Path | None]) -> Path:
        """Write the script that puts `programs` on the path, sets `variables` and enters the workspace."""
        lines = [f'export PATH={shlex.quote(str(programs))}:"$PATH"']
        lines += [f"export {name}={shlex.quote(str(path))}" for name, path in variables.items() if path]
        (script := run / ACTIVATE).write_text("\n".join([*lines, f"cd {shlex.quote(str(self.workspace))}\n"]))
        return script
