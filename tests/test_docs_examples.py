"""Run the manual's Python blocks, and follow the tutorial from start to end.

A page's blocks run in order, as one program, in a folder of their own and with no real key. A block whose
first line is `# FILE.py` is saved under that name instead. `INPUTS` builds the files that blocks read.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest

import media
from manual import DOCS, PAGES, blocks, name_of
from providers import Provider
from roboproctor.client import robot
from support import COMMAND, cli, eventually

TUTORIAL = DOCS / "tutorial.md"
NEEDS_TORCH = re.compile(r"""["'](fit|hf):|import torch|\bfit\(""")
INSTALLING = ("sudo apt install ", "python3 -m venv ", "pip install ")  # .ci/installs tests installing.


def sample_rollouts(folder):
    rows = ["video,task,label"]
    for number, label in enumerate(["successful", "suboptimal", "failure"]):
        media.write_video(folder / f"rollouts/{number}.mp4", range(100 * number, 100 * number + 16))
        rows.append(f"{number}.mp4,Open the drawer,{label}")
    (folder / "rollouts/manifest.csv").write_text("\n".join(rows) + "\n")
    np.save(folder / "rollouts/frames.npy", [media.frame(number) for number in range(16)])


def demo_run(folder):
    cli("demo", cwd=folder)


def fitted_critic(folder):
    probe = ["metaworld/drawer-open", "--seeds", 3, "--size", 112, "-o", "runs/episodes"]
    cli("critic", "probe", *probe, cwd=folder)
    cli("critic", "fit", "runs/episodes", "--frames", 2, "--layers", 1, "-o", "runs/judge", cwd=folder)


# For a page whose code has these words, what makes the files that they name.
INPUTS = {'"rollouts': sample_rollouts, '"runs/demo': demo_run, '"fit:runs/judge': fitted_critic}


def keyless_environment():
    """This environment with no key, and with this Python's `roboproctor` first on the path."""
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    return variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def stand_in_provider():
    """Yield the variables that send every provider's calls to a scripted stand-in."""
    with Provider() as provider:
        yield {
            "OPENAI_BASE_URL": provider.url("openai"),
            "ANTHROPIC_BASE_URL": provider.url("anthropic"),
            "GOOGLE_GEMINI_BASE_URL": provider.url("google"),
        }


@contextmanager
def open_attempt(run):
    """Yield the variables with which `import robot` drives a real attempt."""
    command = [*COMMAND, "play", "metaworld/pick-place", "--setting", "privileged", "-o", run]
    script = run / "activate"
    with subprocess.Popen(command) as play:
        try:
            eventually(lambda: script.exists() and "ROBOT_SOCKET" in script.read_text())
            (socket,) = shlex.split(re.search(r"ROBOT_SOCKET=(.*)", script.read_text())[1])
            yield {"ROBOT_SOCKET": socket, "PYTHONPATH": str(Path(robot.__file__).parent)}
        finally:
            play.terminate()


def program_of(page):
    """One program that saves or runs each block in turn. A traceback gives the line of the page."""
    lines = []
    for block in blocks(page, "python"):
        lines.append(f"_code = compile({chr(10) * (block.line - 1) + block.code!r}, {str(page)!r}, 'exec')")
        if block.file:
            lines.append(f"_file = __import__('pathlib').Path({block.file!r})")
            lines.append(f"_file.parent.mkdir(parents=True, exist_ok=True); _file.write_text({block.code!r})")
            lines.append("__import__('importlib').invalidate_caches()")
        else:
            lines.append("exec(_code)")
    return "\n".join(lines)


def pages_with_python():
    for page in PAGES:
        if page != TUTORIAL and (code := "".join(block.code for block in blocks(page, "python"))):
            mark = pytest.mark.hf if NEEDS_TORCH.search(code) else pytest.mark.docs
            yield pytest.param(page, marks=mark, id=name_of(page))


@pytest.mark.parametrize("page", list(pages_with_python()))
def test_python_blocks_run(page, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    code = "".join(block.code for block in blocks(page, "python") if not block.file)
    for words, make in INPUTS.items():
        if words in code:
            make(folder)
    with ExitStack() as stack:
        variables = os.environ | stack.enter_context(stand_in_provider())
        if re.search(r"^import robot$", code, re.MULTILINE):
            variables |= stack.enter_context(open_attempt(tmp_path / "attempt"))
        command = [sys.executable, "-c", program_of(page)]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    # A run or a critic returns normally when its work could not be judged.
    stored = [*folder.rglob("record.json"), *folder.rglob("verdicts.jsonl")]
    assert [file.read_text() for file in stored if '"no_verdict"' in file.read_text()] == []


def run_command(line, folder):
    """Run one of the tutorial's commands, and return what it printed."""
    if line.startswith(INSTALLING):
        return ""
    options = {"cwd": folder, "env": keyless_environment(), "text": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    if line.startswith("roboproctor view "):  # It serves until Ctrl-C.
        with subprocess.Popen(shlex.split(line), **options) as viewer:
            try:
                printed = viewer.stdout.readline()
                with urlopen(re.search(r"http://127\.0\.0\.1:\S+", printed)[0]) as page:
                    assert "Tasks" in page.read().decode()
            finally:
                viewer.send_signal(signal.SIGINT)
        return printed
    done = subprocess.run(["bash", "-c", line], timeout=600, **options)
    assert done.returncode == 0, f"{line}\n{done.stdout}"
    return done.stdout


def assert_shown(shown, printed, figures_vary):
    """Check that each line that the page shows was printed, in that order."""

    def lines(text):
        text = re.sub(r"\d+(\.\d+)?", "0", text) if figures_vary else text
        return [
            " ".join(re.sub("─+", "─", line).split()) for line in text.splitlines() if line not in ("", "...")
        ]

    remaining = iter(lines(printed))
    for line in lines(shown):
        assert line in remaining, f"The tutorial shows\n{line}\nand its commands printed\n{printed}"


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    "with_torch",
    [
        pytest.param(False, marks=pytest.mark.docs, id="until-torch"),
        pytest.param(True, marks=pytest.mark.hf, id="all"),
    ],
)
def test_the_tutorial_prints_what_it_shows(with_torch, tmp_path):
    printed, fitting = "", False
    for block in blocks(TUTORIAL, "python", "sh", "text"):
        fitting |= "pip install '.[hf]'" in block.code
        if fitting and not with_torch:
            break
        if block.language == "python":
            (tmp_path / block.file).write_text(block.code)
        elif block.language == "sh":
            printed = "".join(run_command(line, tmp_path) for line in block.commands)
        else:
            assert_shown(block.code, printed, figures_vary=fitting)  # Torch rounds by the processor.
    if with_torch:
        scores = (tmp_path / "runs/scores/verdicts.jsonl").read_text().splitlines()
        lowest = sorted(map(json.loads, scores), key=lambda verdict: verdict["score"])[:3]
        assert all("peek.py/standard" in verdict["episode"] for verdict in lowest)
