"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Selectors = Annotated[
    list[str], Argument(metavar="SELECTOR...", help="Task ids, suites, globs, core, or paths of task files.")
]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[Path, Option("-o", "--out", metavar="RUN", help="The run folder, new or to be resumed.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Jobs = Annotated[
    int | None, Option("-j", "--jobs", metavar="N", help="How many at once. [default: half the cores]")
]
Seeds = Annotated[int, Option(metavar="N", help="Scenes per task.")]
FirstSeed = Annotated[int, Option(metavar="K", help="The seed of the first scene.")]
Allow = Annotated[
    list[str] | None,
    Option(
        metavar="X,...", help="Switches to add to the setting: state, resets, resets=N, verdict, practice."
    ),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="Another server with the same API.")]
Effort = Annotated[str | None, Option(metavar="LEVEL", help="Reasoning effort, such as low or high.")]
TimeLimit = Annotated[float, Option(metavar="SECONDS", help="Wall-clock time for each attempt.")]
Slowdown = Annotated[
    float, Option(metavar="X", help="In real time, wall-clock seconds per simulated second.")
]
