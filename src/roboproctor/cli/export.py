"""`roboproctor export`: write attempts as a table, Harbor tasks or a LeRobot dataset."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from roboproctor.cli import options, output
from roboproctor.errors import BadInput

_FOLDER_FORMATS = {
    "harbor": ("seeds", "first_seed", "settings", "jobs"),
    "lerobot": ("task", "outcome", "cameras", "size", "jobs"),
}
"""The formats that write a folder, each with the arguments that apply to it."""


def export(
    source: Annotated[
        list[str],
        Argument(metavar="RUN", help="A run folder. For harbor, you may give selectors of tasks instead."),
    ],
    format: Annotated[
        str | None,
        Option(
            metavar="jsonl|csv|parquet|harbor|lerobot",
            help="What to write. [default: the suffix of -o, or else jsonl]",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "-o",
            "--out",
            metavar="PATH",
            help="The file to write, or a new folder for harbor and lerobot. [default: standard output]",
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="For harbor: how many scenes of each task. [default: 1]")
    ] = None,
    first_seed: Annotated[
        int | None, Option(metavar="K", help="For harbor: the seed of the first scene. [default: 0]")
    ] = None,
    settings: Annotated[
        str | None,
        Option("--setting", metavar="S,...", help="For harbor: the settings to export. [default: standard]"),
    ] = None,
    task: Annotated[
        str | None, Option(metavar="GLOB", help="For lerobot: only attempts at matching task ids.")
    ] = None,
    outcome: Annotated[
        str | None, Option(metavar="passed|failed", help="For lerobot: only attempts with this outcome.")
    ] = None,
    cameras: Annotated[
        list[str] | None,
        Option(
            "--camera",
            metavar="NAME",
            help="For lerobot: a camera to record. Repeatable. [default: the task's first]",
        ),
    ] = None,
    size: Annotated[
        int | None,
        Option(metavar="PIXELS", help="For lerobot: the width and height of a frame. [default: 256]"),
    ] = None,
    jobs: options.Jobs = None,
    json: Annotated[
        bool, Option("--json", help="Print JSON: the rows as one array, or what the new folder holds.")
    ] = False,
) -> None:
    """Export a run as a table, Harbor tasks or a LeRobot dataset.

    The formats jsonl, csv and parquet have one row for each attempt. harbor writes a task for each scene and
    setting, and lerobot an episode for each attempt that has a verdict.
    """
    arguments = locals()
    given = {
        name: arguments[name]
        for names in _FOLDER_FORMATS.values()
        for name in names
        if arguments[name] is not None
    }
    format = format and format.lower()
    if unused := [name for name in given if name not in _FOLDER_FORMATS.get(format or "", ())]:
        flag = {"settings": "setting", "cameras": "camera"}.get(unused[0], unused[0]).replace("_", "-")
        formats = " or ".join(name for name, names in _FOLDER_FORMATS.items() if unused[0] in names)
        raise BadInput(f"--{flag} applies only to --format {formats}. Leave it out.")
    if source[1:] and format != "harbor":
        raise BadInput("Give one run folder.")
    if format in _FOLDER_FORMATS:
        return _export_folder(source, format, out, given, json)
    return _export_rows(source[0], format, out, json)


def _export_folder(
    source: list[str], format: str, out: Path | None, given: dict[str, Any], json: bool
) -> None:
    from roboproctor import export_harbor, export_lerobot

    if out is None:
        raise BadInput(f"--format {format} writes a folder. Name it with -o.")
    result: Any
    with output.progress(resumes=False) as progress:
        if format == "harbor":
            result = export_harbor(source, out, **given, progress=progress)
            command = f"harbor run -p {shlex.quote(str(out))} -a oracle"
            message = f"{len(result)} tasks are in {out}. Try: {command}"
        else:
            result = export_lerobot(source[0], out, **given, progress=progress)
            message = (
                f"{result['total_episodes']} episodes of {result['total_frames']} frames in all are in {out}"
            )
    output.print_json(result) if json else print(output.printable(message))


def _export_rows(run: str, format: str | None, out: Path | None, json: bool) -> None:
    from roboproctor.exam.analysis import rows

    if json and (format or out):
        raise BadInput("--json prints to standard output. Leave it out to use --format or -o.")
    if json:
        return output.print_json(rows.export(run))
    suffix = out.suffix.lower().lstrip(".") if out else ""
    format = format or (suffix if suffix in rows.FORMATS else "jsonl")
    if format not in rows.FORMATS:
        raise BadInput(
            f"There is no format {format!r}. Choose from: {', '.join([*rows.FORMATS, *_FOLDER_FORMATS])}."
        )
    if format == "parquet" and not out and sys.stdout.isatty():
        raise BadInput("Parquet is not text. Add -o FILE.")
    content = rows.encode(rows.export(run), format)
    out.write_bytes(content) if out else sys.stdout.buffer.write(content)
    return None
