"""The time of `report` on a run that has an index, against a commit that had none.

It needs this repository's history. The target is on the wall-clock time, so run it on an idle machine.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from analysis import COMMAND, make_run

from roboproctor.host.cores import usable_cores
from roboproctor.host.storage import INDEX

ROOT = Path(__file__).parents[1]
BASELINE, TARGET, ROUNDS = "88fc145", 0.1, 3


def copy_sources(folder):
    """Return the folders of the baseline's code and of today's, both compiled."""
    (folder / "old").mkdir()
    packed = subprocess.check_output(["git", "-C", ROOT, "archive", BASELINE, "src"])
    subprocess.run(["tar", "-x", "-C", folder / "old"], input=packed, check=True)
    sources = folder / "old/src", shutil.copytree(ROOT / "src", folder / "new/src")
    for source in sources:
        compileall.compile_dir(source, quiet=1, force=True)
    return sources


def report(source, run, page):
    """Seconds of wall-clock time, and of CPU time with that of the command's own processes."""
    variables, began = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}, time.perf_counter()
    child = subprocess.Popen(
        [*COMMAND, "report", run, "-o", page],
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - began, used.ru_utime + used.ru_stime


def allow_practice(run):
    """Give each privileged attempt what a real one has: a practice scene, a program and a transcript."""
    for attempt in run.glob("attempts/*/*/*/privileged/*"):
        (attempt / "TASK.md").write_text("The scene is in $ROBOT_PRACTICE.")
        (attempt / "transcript.json").write_text('{"steps": []}')
        (attempt / "workspace").mkdir()
        (attempt / "workspace/main.py").write_text("import robot")


def measure(folder, run):
    """Print the medians, and return the ratio of a second report's wall-clock time to the baseline's."""
    (old, new), page, rounds = copy_sources(folder), folder / "page.html", []
    os.sync()  # Or else writing the run back to the disk would slow the first round.
    for _ in range(ROUNDS):
        (run / INDEX).unlink(missing_ok=True)
        baseline, first, from_records = report(old, run, page), report(new, run, page), page.read_bytes()
        page.unlink()
        rounds.append((baseline, first, report(new, run, page)))
        assert page.read_bytes() == from_records
    for at, name in enumerate((f"report at {BASELINE}", "first report", "second report")):
        for clock, kind in enumerate(("wall", "CPU")):
            seconds = median(one[at][clock] for one in rounds)
            low, *_, high = ratios = sorted(one[at][clock] / one[0][clock] for one in rounds)
            spread = f", ratio {median(ratios):.3f} ({low:.3f} to {high:.3f})" if at else ""
            print(f"{name}, {kind}: {seconds:.2f} s{spread}")
    print(f"the index: {(run / INDEX).stat().st_size / 1e6:.0f} MB; cores: {usable_cores()}")
    return median(second[0] / baseline[0] for baseline, _, second in rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("attempts", type=int, nargs="?", default=100_000)
    parser.add_argument("--practice", action="store_true", help="give a quarter of them a practice scene")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_run(run := Path(folder, "run"), options.attempts)
        if options.practice:
            allow_practice(run)
        return "MISSED: the second report" if measure(Path(folder), run) > TARGET else 0


if __name__ == "__main__":
    sys.exit(main())
