"""Files for papers compile, fit a column and say only what is recorded. Strips and GIFs show the attempt."""

import csv
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import STORED, cut, new, stage, store
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

import roboproctor
from roboproctor import BadInput, Record
from roboproctor.exam.runs import gifs, strips
from roboproctor.reports import charts, latex, sections
from roboproctor.reports.paper import drawing, plots
from roboproctor.reports.paper.tables import table_floats
from roboproctor.reports.table import Table, TableColumn
from support import ROOT, cli

pytestmark = pytest.mark.extensions

CORE = ROOT / "docs/results/core-2.jsonl"
HOSTILE = [
    r"a&b%c_d#e$f$\g^h~i {x",
    "Zoë Łukasz π0.5 机器人 🤖 ą",
    r"[1pt]*\end{document}\undefined ^^5c",
    "cmd:run --flag " + "W" * 70,
]


@pytest.fixture(scope="session")
def pdflatex():
    """Compile a document, and return its PDF. Nothing in it may stick out, or be missing from a font."""
    found = shutil.which("pdflatex") and subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True)
    if not found or found.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs texlive-latex-recommended")

    def compile(file, may_be_wide=False):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", file.name]
        done = subprocess.run(command, cwd=file.parent, capture_output=True, timeout=120)
        log = file.with_suffix(".log").read_text(errors="replace")
        assert done.returncode == 0, log[-2000:]
        assert not re.findall(r"(?:Missing character|Float too large).*|\S+pk>", log)
        assert may_be_wide or not re.findall(r"Overfull.*\n.*", log)

    return compile


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    file = tmp_path_factory.mktemp("papers") / "attempts.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        table = csv.writer(stream)
        table.writerow(["task", "agent", "setting", "seed", "repeat", "outcome", "cost_usd"])
        for (a, agent), task, repeat in itertools.product(enumerate(HOSTILE), range(4), range(2)):
            outcome = "passed" if (a + task + repeat) % 3 else "failed"
            table.writerow([f"l_b/{HOSTILE[task]}", agent, "odd_#1", 0, repeat, outcome, 0.01 * 9**a])
    return file


@pytest.fixture(scope="module")
def paper(hostile):
    done = cli("report", hostile, "--paper", hostile.with_name("paper"), "--json")
    assert json.loads(done.stdout)["attempts"] == 32 and "[U+XXXX]" in done.stderr
    return hostile.with_name("paper")


@pytest.fixture
def methods(tmp_path, monkeypatch):
    """Return the paragraph of some sources, without taking the time to draw their figures."""
    monkeypatch.setattr(plots, "figures", lambda *_: [])

    def write(*sources):
        roboproctor.write_paper(sources, tmp_path / "paper")
        return (tmp_path / "paper/methods.txt").read_text()

    return write


def test_hostile_names_compile_and_fit_the_column(paper, pdflatex):
    pdflatex(paper / "preview.tex")
    assert all(file.read_text().isascii() for file in paper.rglob("*.tex"))


def test_real_results_compile_in_the_narrowest_column(tmp_path, pdflatex):
    preview, *others = roboproctor.write_paper(CORE, tmp_path, width=3)
    pdflatex(preview)
    assert {"leaderboard.pdf", "by-level.svg", "level-reached.tex"} <= {file.name for file in others}


def test_the_plain_tables_and_every_character_that_we_spell_compile(hostile, tmp_path, pdflatex):
    tables = [table.latex() for table in sections.tables(roboproctor.report(hostile))]
    characters = " ".join(latex.escape(chr(code)) for code in [*range(0x500), *range(0x1E00, 0x2270)])
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "plain.tex").write_text("\n\n".join([start, *tables, characters, r"\end{document}"]))
    pdflatex(tmp_path / "plain.tex", may_be_wide=True)


@given(st.text(st.characters() | st.sampled_from("&%_#$\\^~{}-")))
def test_escaped_text_is_ascii_with_no_special_character_left(text):
    escaped = latex.escape(text)
    bare = re.sub(r"\$\^?\\[A-Za-z]+\$|\\[A-Za-z]+|\\.", "", escaped)
    assert escaped.isascii() and not set(bare) & set("&%_#$\\^~\n") and bare.count("{") == bare.count("}")


def test_a_wide_and_long_table_loses_no_value():
    columns = [TableColumn("group", "group"), TableColumn("name", "name")]
    columns += [TableColumn(f"column {at}", str(at), "count") for at in range(9)]
    columns += [TableColumn("same", lambda _: 7, "count")]
    rows = [
        {"group": f"g{row % 2}", "name": f"n{row}"} | {str(at): 10_000 + 10 * row + at for at in range(9)}
        for row in range(205)
    ]
    text = table_floats(Table("t", "Title", "Note.", columns, rows), 234)
    assert sorted(map(int, re.findall(r"& (\d{5})", text))) == [
        r[str(at)] for r in rows[:200] for at in range(9)
    ]
    assert "first 200 rows of 205" in text and "In every row, same: 7." in text and text.count(r"\label") == 1
    assert text.count(r"\addtocounter{table}{-1}") == text.count("(continued)") > 0


def test_a_table_explains_its_asterisk_and_an_overlap_of_no_passes_is_not_drawn(tmp_path):
    records = [new(0), new(0, agent="other.py"), new(1, agent="reference", ceiling=True)]
    report = roboproctor.report(store(tmp_path / "run", records))
    for table in (sections.leaderboard(report), sections.by_task(report)):
        assert table_floats(table, 234).count("A ceiling") == 1
    with drawing.style():
        drawn = [*plots.figures(report, 234), *charts.charts(report)]
    assert report["overlap"] and not [one.name for one in drawn if "overlap" in one.name]


def test_figures_have_the_columns_width_and_embedded_fonts(paper):
    assert {file.stem for file in paper.glob("figures/*.pdf")} == {"leaderboard", "dollars-1", "overlap-1"}
    for file in paper.glob("figures/*.pdf"):
        pdf, svg = file.read_bytes(), file.with_suffix(".svg").read_text()
        assert b"/MediaBox [ 0 0 234 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
        assert 'width="234pt"' in svg and "<text" not in svg


def test_text_in_figures_is_large_enough_inside_the_edges_and_apart(hostile):
    with drawing.style():
        for name, _, figure in (
            one for s in (hostile, CORE) for one in plots.figures(roboproctor.report(s), 216)
        ):
            drawn, canvas = [], FigureCanvasAgg(figure)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Text, "draw", lambda text, _, drawn=drawn: drawn.append(text))
                canvas.draw()
            texts = [text for text in drawn if text.get_visible() and text.get_text()]
            boxes = [text.get_window_extent().padded(-1) for text in texts]
            assert min(text.get_fontsize() for text in texts) >= 7
            assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes), name
            assert all(box.count_overlaps(boxes) == 1 for box in boxes), name


def test_a_figure_shows_the_reports_rates_and_intervals():
    report = roboproctor.report(CORE)
    with drawing.style():
        figure = next(plots.figures(report, 234)).figure
    drawn = [list(line.get_xdata()) for line in figure.axes[0].lines]
    assert drawn == [xs for row in report["rates"] for xs in ([row["low"], row["high"]], [row["rate"]])]
    assert {"33/40", "20/20"} <= {text.get_text() for text in figure.texts}


def test_methods_state_the_conditions_that_were_recorded(tmp_path, methods):
    model = {"agent": "codex:big", "harness": "codex", "harness_version": "1.2", "model": "big"}
    model |= {"effort": "high", "provider": "openai", "base_url": "http://gpu-7:8000/v1"}
    model |= {"served_models": {"small": 1}, "files": {"demos": "0" * 16}}
    records = [new(1, seed, **model) for seed in (0, 1, 2, 7)]
    records += [new(0, setting="realtime+noise+resets=3", slowdown=4.0, isolation="none"), new(None, 5)]
    text = methods(run := store(tmp_path / "run", records))
    for said in (
        "2 agents on the task lab/reach",
        "4 scenes (seeds 0 to 2 and 7) and 5 attempts",
        "Not every agent has a result for every scene",
        "harness codex 1.2, used the model big on a custom server at reasoning effort high",
        "was answered by small and was given demos to read",
        "sensors with added noise and up to 3 resets, and the simulation ran on while it thought, taking 4 s",
        "in a bubblewrap sandbox (4 attempts) or with no sandbox (1 attempt)",
        "wall-clock time, and to 4,096 MB of memory (4 attempts)",
        "leave out 1 further attempt with no verdict",
        "The attempts ran on roboproctor 0.1.0, Python 3.11.7, MuJoCo 3.8.1",
    ):
        assert said in text
    assert "gpu-7" not in text and "ceiling" not in text
    assert "those of the agents that are not ceilings. In the setting standard (1 attempt)" in methods(STORED)

    bare = methods(cut(run, "bare.csv"))
    assert "The setting standard had 4 attempts" in bare
    assert not re.search("sandbox|sensors|MuJoCo|version|limited|model|simulat|began|None|unknown", bare)


def test_a_second_call_removes_what_is_stale_and_loses_no_edit(tmp_path, methods):
    small, folder = store(tmp_path / "run", [new(1)]), tmp_path / "paper"
    methods(CORE)
    (folder / "tables/safety.tex").write_text("mine")
    methods(small)
    assert (folder / "tables/safety.tex").exists() and not (folder / "tables/by-level.tex").exists()

    (folder / "methods.tex").write_text("mine")
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    with pytest.raises(BadInput, match=r"edited.*methods\.tex, tables/safety\.tex"):
        methods(CORE)
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_bad_input_is_refused_before_anything_is_written(tmp_path, monkeypatch, methods):
    with pytest.raises(BadInput, match="No attempt has a verdict"):
        methods(store(tmp_path / "run", [new(None)]))
    with pytest.raises(BadInput, match="is a file"):
        roboproctor.write_paper(STORED, tmp_path / "run/run.json")
    with pytest.raises(BadInput, match="--width is nan"):
        roboproctor.write_paper(STORED, tmp_path / "paper", float("nan"))
    with pytest.raises(BadInput, match="no format 'webm'"):
        roboproctor.video(STORED, format="webm")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(BadInput, match=r"pip install 'matplotlib>=3\.10'"):
        methods(STORED)
    assert not (tmp_path / "paper").exists()


def test_a_submission_gives_the_same_paper_as_its_run_and_a_strip(tmp_path, monkeypatch):
    run = shutil.copytree(STORED, tmp_path / "run")
    file = roboproctor.submit(run, tmp_path / "lab.zip")
    monkeypatch.setattr("roboproctor.exam.runs.archive.submission_cache", lambda: tmp_path / "cache")
    ours, theirs = (roboproctor.write_paper(one, tmp_path / f"{one.stem}-paper") for one in (run, file))
    assert [path.read_bytes() for path in ours] == [path.read_bytes() for path in theirs]

    (strip,) = roboproctor.video(file, agent="reference", size=160, format="strip")
    assert Image.open(strip).format == "PNG"


def test_the_commands_strip_and_gif_go_from_the_start_to_the_end(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    gif, strip = json.loads(
        cli("video", run, "-a", "reference", "--strip", "--gif", "--size", 160, "--json").stdout
    )
    with Image.open(strip) as sheet:
        assert sheet.width / sheet.info["dpi"][0] == pytest.approx(3.25, abs=0.02)
        first, last = (np.asarray(sheet, int)[:160, at * 164 : at * 164 + 160] for at in (0, 3))
    with Image.open(gif) as loop:
        start = np.asarray(loop.convert("RGB"), int)
        loop.seek(loop.n_frames - 1)
        end = np.asarray(loop.convert("RGB"), int)
    assert max(abs(start - first).mean(), abs(end - last).mean()) < abs(first - last).mean() / 2

    next(run.rglob("noop/*/*/track.npz")).write_bytes(b"PK\x03\x04")
    with pytest.raises(BadInput, match="is damaged"):
        roboproctor.video(run, format="strip", size=160)


def test_key_frames_are_at_the_stages():
    def captioned(relation):
        unmet = {"what": "x", "value": 0, "relation": relation, "limit": 1, "unit": "", "met": False}
        place = stage("place", kind="event", read_at=70, readings=[unmet])
        record = new(0, stages=[stage("grasp", 10, 10), place, stage("lift", 40)], control_hz=20.0)
        return [tuple(key) for key in strips.key_frames(msgspec.convert(record, Record), 100) if key[1][1:]]

    assert [step for step, _ in captioned("is")] == [10, 40, 100]  # A yes or no has no closest step.
    assert captioned(">") == [
        (10, ["0.50 s", "grasp met"]),
        (40, ["2.00 s", "lift met, later undone"]),
        (70, ["3.50 s", "closest to place"]),
        (100, ["5.00 s", "failed at place"]),
    ]


@given(st.lists(st.integers(-5, 300), max_size=30), st.integers(0, 300))
def test_key_frames_are_in_order_from_start_to_end_and_fill_their_rows(met, last):
    record = msgspec.convert(new(1, stages=[stage("s", at, at) for at in met]), Record)
    steps = [frame.step for frame in strips.key_frames(record, last)]
    assert steps == sorted(set(steps)) and (steps[0], steps[-1]) == (0, last)
    assert len(steps) in (4, 8, 12, last + 1)
    wanted = {0, last, *(at for at in met if 0 <= at <= last)}
    assert wanted <= set(steps) or len(wanted) > 12


@given(st.integers(0, 10**6), st.sampled_from([5, 20, 80, 500]))
def test_a_gif_plays_at_the_speed_that_it_states(last, hz):
    steps, speed = gifs.pace(last, hz)
    assert (steps[0], steps[-1]) == (0, last) and len(steps) <= 151
    assert (len(steps) - 1) / gifs.FPS == pytest.approx(last / hz / speed, abs=0.101)


def test_only_a_gif_that_is_sped_up_is_marked():
    grey = [np.full((96, 96, 3), 128, np.uint8)] * 2
    colours = [len(Image.open(io.BytesIO(gifs.gif(grey, speed))).getcolors()) for speed in (1, 4)]
    assert colours[0] == 1 < colours[1]
