"""Write the folder for a paper. Its files are listed with their hashes, so no edit of the user's is lost."""

import hashlib
import logging
import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from roboproctor.errors import BadInput, require
from roboproctor.exam.analysis.attempts import AttemptFacts, judged
from roboproctor.exam.analysis.reporting import analyse
from roboproctor.exam.analysis.source_paths import Sources
from roboproctor.exam.analysis.sources import read_attempts
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.host.paths import PathLike, user_path
from roboproctor.host.storage import read_json, write_atomically, write_json
from roboproctor.json_types import Json
from roboproctor.reports import sections
from roboproctor.reports.latex import settable
from roboproctor.reports.paper.methods import methods
from roboproctor.reports.paper.tables import prose, table_floats

log = logging.getLogger(__name__)

FORMAT, LISTING, PREVIEW = 1, "roboproctor-paper.json", "preview.tex"
WIDTH = 3.25
_OWN_NAME = re.compile(r"(figures|tables)/[a-z0-9-]+\.(pdf|svg|tex)")


class PaperListing(Struct, kw_only=True):
    """The files that were written, each with the SHA-256 of its content."""

    format: int = FORMAT
    files: dict[str, str]


def write_paper(run: Sources, out: PathLike, width: float = WIDTH) -> list[Path]:
    """Write figures, LaTeX tables and a paragraph of methods, to fit a column of a paper.

    It needs matplotlib, from the `paper` extra. docs/papers.md describes the files.

    Args:
        run: The path of a run folder, a submission or a table of attempts, or several such paths.
        out: The folder. It gets figures/*.pdf, .svg and .tex, tables/*.tex, methods.tex and .txt, and
            preview.tex, which is a document that shows them all. What an earlier call wrote is replaced.
        width: The column's width in inches, from 3 to 7.5.

    Returns:
        The paths of the files that were written, with preview.tex first.

    Raises:
        BadInput: If matplotlib is missing, no attempt has a verdict, or a file that the user wrote or edited
            would be overwritten. Nothing is written then.
    """
    require("--width", width, 3, 7.5)
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise BadInput(
            f"Figures need the `paper` extra ({error}). Run: pip install 'matplotlib>=3.10'"
        ) from None
    attempts, notes = read_attempts(run)
    if not (scored := judged(attempts)):
        raise BadInput("No attempt has a verdict, so there is nothing to draw. Finish the run first.")
    report, points = analyse(attempts, notes), 72 * width
    versions, given = _versions_and_files(scored)
    paragraph = methods(attempts, versions, given)
    source = textwrap.fill(prose(paragraph, points), 100, break_long_words=False, break_on_hyphens=False)
    files = {"methods.txt": f"{paragraph}\n".encode(errors="replace")}
    # Names and versions cannot be hyphenated, so lines may have to be looser than usual.
    files["methods.tex"] = f"{{\\emergencystretch=3em\n{source}\\par}}\n".encode()
    files |= _figure_files(report, points)
    files |= {f"tables/{t.name}.tex": table_floats(t, points).encode() for t in sections.tables(report)}
    paths = _replace(user_path(out), {PREVIEW: _preview(list(files), width).encode()} | files)
    if len(versions) < len(scored):
        log.warning("A table has no versions of the software. For methods that name them, give its run.")
    if any("[U+" in settable(name) for name in {a.agent for a in attempts} | {a.task for a in attempts}):
        log.warning("Some names have characters that LaTeX's fonts lack. They are written as [U+XXXX].")
    return paths


def _versions_and_files(attempts: Sequence[AttemptFacts]) -> tuple[list[dict[str, str]], dict[str, set[str]]]:
    """Return each record's versions of the software, and each agent's files. A table's rows have neither."""
    folder, versions, files = cache(RunFolder), [], defaultdict[str, set[str]](set)
    for a in attempts:
        if a.run and a.place and (record := folder(a.run).record(Path(a.place))):
            versions.append(record.versions)
            files[a.agent].update(record.files)
    return versions, files


def _figure_files(report: Json, width: float) -> dict[str, bytes]:
    from roboproctor.reports.paper import drawing, plots

    files: dict[str, bytes] = {}
    with drawing.style():
        for name, caption, figure in plots.figures(report, width):
            files |= {f"figures/{name}.{kind}": drawing.saved(figure, kind) for kind in ("pdf", "svg")}
            lines = [
                r"\begin{figure}[tbp]",
                r"\centering",
                rf"\includegraphics{{figures/{name}.pdf}}",
                rf"\caption{{{prose(caption, width)}}}",
                rf"\label{{fig:{name}}}",
                r"\end{figure}",
            ]
            files[f"figures/{name}.tex"] = "\n".join([*lines, ""]).encode()
    return files


def _preview(names: Sequence[str], width: float) -> str:
    """Return a document that inputs every LaTeX file, in two columns if a page has room for them."""
    two = width <= 3.6
    text = 2 * width + 0.25 if two else width
    lines = [
        rf"\documentclass[10pt{',twocolumn' * two}]{{article}}",
        r"\usepackage[letterpaper,columnsep=0.25in,textheight=9in]{geometry}",
        rf"\geometry{{textwidth={text + 0.001:.3f}in}}",
        r"\usepackage{array,booktabs,graphicx}",
        r"\extrafloats{500}",
        r"\setlength{\emergencystretch}{3em}",
        r"\begin{document}",
        r"\section*{Methods}",
        *(rf"\input{{{name}}}" for name in names if name.endswith(".tex")),
        r"\end{document}",
    ]
    return "\n".join([*lines, ""])


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _replace(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write the files, and delete those of an earlier call that are not among them and were not edited."""
    for parent in (*folder.parents, folder, folder / "figures", folder / "tables"):
        if parent.exists() and not parent.is_dir():
            raise BadInput(f"{parent} is a file. Give --paper a folder.")
    earlier = {}
    if (folder / LISTING).exists():
        earlier = read_json(folder / LISTING, PaperListing, FORMAT, "Give --paper a new folder.").files
    now = {name: _hash(content) for name, content in files.items()}

    def is_ours(name: str) -> bool:
        path = folder / name
        return path.is_file() and _hash(path.read_bytes()) in (earlier.get(name), now.get(name))

    if edited := [name for name in files if (folder / name).exists() and not is_ours(name)]:
        raise BadInput(
            f"{folder} has files that you wrote or edited, which would be overwritten: {', '.join(edited)}. "
            "Rename them, or give --paper a new folder."
        )
    for name in earlier.keys() - now.keys():
        if _OWN_NAME.fullmatch(name) and is_ours(name):
            (folder / name).unlink()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, [content])
    write_json(folder / LISTING, PaperListing(files=now))
    return [folder / name for name in files]
