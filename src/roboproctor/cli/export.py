import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from roboproctor.cli import options, output
from roboproctor.errors import BadInput

_FLAGS = {
    "harbor": ("seeds", "first_seed", "settings", "jobs"),
    "lerobot": ("task", "outcome", "cameras", "size", "jobs"),
}


def export(
    source: Annotated[
        list[str], Argument(metavar="RUN", help="A run folder. For harbor, selectors of tasks also do.")
    ],
    format: Annotated[
        str | None,
        Option(metavar="jsonl|csv|parquet|harbor|lerobot", help="[default: by the ending of -o, or jsonl]"),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "-o",
            "--out",
            metavar="PATH",
            help="A file; for harbor and lerobot, a new folder. [default: standard output]",
        ),
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="harbor: scenes per task. [default: 1]")] = None,
    first_seed: Annotated[
        int | None, Option(metavar="K", help="harbor: the first scene. [default: 0]")
    ] = None,
    settings: Annotated[
        str | None, Option("--setting", metavar="S,...", help="harbor. [default: standard]")
    ] = None,
    task: Annotated[str | None, Option(metavar="GLOB", help="lerobot: only these task ids.")] = None,
    outcome: Annotated[
        str | None, Option(metavar="passed|failed", help="lerobot: only this outcome.")
    ] = None,
    cameras: Annotated[
        list[str] | None, Option("--camera", metavar="NAME", help="lerobot: repeatable. [default: the first]")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", help="lerobot: a frame's side. [default: 256]")
    ] = None,
    jobs: options.Jobs = None,
    json: Annotated[bool, Option("--json", help="Print JSON: of rows, one array.")] = False,
) -> None:
    """Write a flat row per attempt, Harbor tasks, or a LeRobot dataset."""
    every = locals()
    given = {name: every[name] for names in _FLAGS.values() for name in names if every[name] is not None}
    format = format and format.lower()
    if unused := [name for name in given if name not in _FLAGS.get(format or "", ())]:
        flag = {"settings": "setting", "cameras": "camera"}.get(unused[0], unused[0]).replace("_", "-")
        fits = " or ".join(name for name, names in _FLAGS.items() if unused[0] in names)
        raise BadInput(f"--{flag} applies only to --format {fits}. Leave it out.")
    if source[1:] and format != "harbor":
        raise BadInput("Give one run folder.")
    if format in _FLAGS:
        return _folder(source, format, out, given, json)
    return _rows(source[0], format, out, json)


def _folder(source: list[str], format: str, out: Path | None, given: dict[str, Any], json: bool) -> None:
    from roboproctor import export_harbor, export_lerobot

    if out is None:
        raise BadInput(f"--format {format} writes a folder. Name it with -o.")
    found: Any
    with output.progress(resumes=False) as progress:
        if format == "harbor":
            found = export_harbor(source, out, **given, progress=progress)
            said = f"{len(found)} tasks are in {out}. Try: harbor run -p {out} -a oracle"
        else:
            found = export_lerobot(source[0], out, **given, progress=progress)
            said = f"{found['total_episodes']} episodes of {found['total_frames']} frames in all are in {out}"
    output.print_json(found) if json else print(output.printable(said))


def _rows(run: str, format: str | None, out: Path | None, json: bool) -> None:
    from roboproctor.exam.analysis import rows

    if json and (format or out):
        raise BadInput("--json prints to standard output. Leave it out to use --format or -o.")
    if json:
        return output.print_json(rows.export(run))
    ending = out.suffix.lower().lstrip(".") if out else ""
    format = format or (ending if ending in rows.FORMATS else "jsonl")
    if format not in rows.FORMATS:
        raise BadInput(f"There is no format {format!r}. Choose from: {', '.join([*rows.FORMATS, *_FLAGS])}.")
    if format == "parquet" and not out and sys.stdout.isatty():
        raise BadInput("Parquet is not text. Add -o FILE.")
    content = rows.encode(rows.export(run), format)
    out.write_bytes(content) if out else sys.stdout.buffer.write(content)
    return None
