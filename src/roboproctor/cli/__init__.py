"""The command line. Each command is a module that parses, calls and prints, and imports what it uses."""

import gc
import logging
import signal
import sys
from typing import Annotated

import typer

from roboproctor import __version__
from roboproctor.cli import (
    agents,
    cache,
    check,
    compare,
    critic,
    demo,
    doctor,
    export,
    label,
    play,
    report,
    run,
    tasks,
    verify,
    video,
    view,
)
from roboproctor.cli.output import Notices, printable
from roboproctor.errors import BadInput, HostError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    doctor.doctor,
    tasks.tasks,
    check.check,
    run.run,
    play.play,
    report.report,
    compare.compare,
    view.view,
    label.label,
    export.export,
    verify.verify,
    video.video,
):
    app.command()(command)
app.add_typer(agents.app, name="agents")
app.add_typer(cache.app, name="cache")
app.add_typer(critic.app, name="critic")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"roboproctor {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Examine coding agents on simulated robots, and judge robot videos. Start with: roboproctor demo"""


def main() -> None:
    gc.set_threshold(50_000)  # Collecting during imports, and at exit, takes a fifth of a quick command.
    logger = logging.getLogger("roboproctor")
    logger.setLevel(logging.INFO)
    logger.addHandler(Notices())
    logger.propagate = False
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop is as good as Ctrl-C.
        app(prog_name="roboproctor")
    except KeyboardInterrupt:  # Before any command has begun.
        sys.exit(130)
    except (BadInput, HostError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        bad_path = isinstance(
            error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        )
        sys.exit(2 if bad_path or isinstance(error, BadInput) else 1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()
