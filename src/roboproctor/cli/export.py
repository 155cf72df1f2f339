import sys
from pathlib import Path
from typing import Annotated

import typer

from roboproctor.cli import options, output
from roboproctor.errors import BadInput


def export(
    run: options.Run,
    format: Annotated[
        str | None, typer.Option(metavar="jsonl|csv|parquet", help="[default: by the ending of -o, or jsonl]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="FILE", help="[default: standard output]")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
) -> None:
    """Write one flat row per attempt."""
    from roboproctor.analysis import rows

    if json and (format or out):
        raise BadInput("--json prints to standard output. Leave it out to use --format or -o.")
    if json:
        return output.print_json(rows.export(run))
    ending = out.suffix.lower().lstrip(".") if out else ""
    format = (format or (ending if ending in rows.FORMATS else "jsonl")).lower()
    if format == "parquet" and not out and sys.stdout.isatty():
        raise BadInput("Parquet is not text. Add -o FILE.")
    content = rows.encode(rows.export(run), format)
    out.write_bytes(content) if out else sys.stdout.buffer.write(content)
    return None
