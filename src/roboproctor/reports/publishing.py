"""Write a report out: one page that needs nothing else, and each table and chart as files for a paper."""

import json
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path
from roboproctor.json_types import Json
from roboproctor.reports import charts, sections
from roboproctor.reports.rendering import render

PAGE, DATA = "report.html", "report.json"
_PARTS = {"tables": ("md", "csv", "tex"), "charts": ("svg",)}


def write_report(found: Json, out: PathLike, title: str = "Exam report") -> list[Path]:
    """`found` is what `report` returns. `out` is an .html file, or a folder for that and all the parts."""
    path, tables, drawn = user_path(out), sections.tables(found), list(charts.charts(found))
    page = render("report.html", title=title, found=found, tables=tables, charts=drawn)
    if path.suffix.lower() in (".html", ".htm"):
        files = {path: page}
    else:
        if not (path / DATA).exists() and path.exists() and (path.is_file() or any(path.iterdir())):
            raise BadInput(f"{path} holds something other than a report. Give -o a new folder, or FILE.html.")
        # Or those of an analysis that is now left out would linger.
        for folder, suffixes in _PARTS.items():
            for old in (file for suffix in suffixes for file in path.glob(f"{folder}/*.{suffix}")):
                old.unlink()
        files = {path / PAGE: page, path / DATA: json.dumps(found, indent=1)}
        files |= {path / "charts" / f"{chart.name}.svg": chart.svg for chart in drawn}
        for table in tables:
            texts = table.markdown(), table.csv(), table.latex()
            files |= {
                path / "tables" / f"{table.name}.{suffix}": text
                for suffix, text in zip(_PARTS["tables"], texts, strict=True)
            }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", errors="replace", newline="")
    return list(files)
