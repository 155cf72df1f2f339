"""Write a report to disk: one self-contained page, and each table and chart as files for a paper."""

import json
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path
from roboproctor.json_types import Json
from roboproctor.reports import charts, sections
from roboproctor.reports.rendering import render

PAGE, DATA = "report.html", "report.json"
_SUFFIXES = {"tables": ("md", "csv", "tex"), "charts": ("svg",)}


def write_report(found: Json, out: PathLike, title: str = "Exam report") -> list[Path]:
    """Write a report as an HTML page, or as a folder with the page and each table and chart.

    Args:
        found: What `roboproctor.report` returned.
        out: A path ending in .html or .htm, for just the page, which needs no other file. Any other path is a
            folder, which gets report.html, report.json, charts/*.svg, and each table as tables/*.md, .csv and
            .tex. An earlier report there is replaced.
        title: The page's heading.

    Returns:
        The paths of the files that were written, with the page first.

    Raises:
        BadInput: If `out` is to be a folder, and is a file or holds something other than a report.
    """
    path, tables, drawn = user_path(out), sections.tables(found), list(charts.charts(found))
    page = render("report.html", title=title, found=found, tables=tables, charts=drawn)
    if path.suffix.lower() in (".html", ".htm"):
        files = {path: page}
    else:
        if not (path / DATA).exists() and path.exists() and (path.is_file() or any(path.iterdir())):
            raise BadInput(f"{path} holds something other than a report. Give -o a new folder, or FILE.html.")
        # An earlier report may have had analyses that this one leaves out.
        for folder, suffixes in _SUFFIXES.items():
            for old in (file for suffix in suffixes for file in path.glob(f"{folder}/*.{suffix}")):
                old.unlink()
        files = {path / PAGE: page, path / DATA: json.dumps(found, indent=1)}
        files |= {path / "charts" / f"{chart.name}.svg": chart.svg for chart in drawn}
        for table in tables:
            texts = table.markdown(), table.csv(), table.latex()
            files |= {
                path / "tables" / f"{table.name}.{suffix}": text
                for suffix, text in zip(_SUFFIXES["tables"], texts, strict=True)
            }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", errors="replace", newline="")
    return list(files)
