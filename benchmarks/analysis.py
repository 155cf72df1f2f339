"""How `report` and the viewer's first page scale, on made-up attempts stored as a real run stores them."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from itertools import product
from pathlib import Path

from roboproctor.exam.runs.folder import place

STORED = Path(__file__).parents[1] / "tests" / "stored" / "run-1"
MODEL = STORED / place("metaworld/reach", "reference", "standard", 0, 0)
COMMAND = [sys.executable, "-m", "roboproctor"]
SETTINGS = ("standard", "standard+state", "privileged", "realtime")
ATTEMPTS_A_TASK = 200


def make_run(run, attempts):
    """Five agents, four settings, five seeds and two repeats on each task."""
    chance, record = random.Random(0), json.loads((MODEL / "record.json").read_text())
    calls = (MODEL / "calls.jsonl").read_bytes()
    run.mkdir()
    shutil.copy(STORED / "run.json", run)
    for number, agent, setting, seed, repeat in product(
        range(attempts // ATTEMPTS_A_TASK), "abcde", SETTINGS, range(5), range(2)
    ):
        task, met = f"suite{number % 10}/task{number}", min(4, int(chance.expovariate(0.3)))
        steps = [10 * at if at < met else None for at in range(4)]
        stages = [
            record["stages"][0] | {"name": f"s{at}", "step": s, "first_step": s} for at, s in enumerate(steps)
        ]
        own = {
            "task": task,
            "agent": agent,
            "setting": setting,
            "seed": seed,
            "repeat": repeat,
            "stages": stages,
        }
        own |= {"outcome": "passed" if met == 4 else "failed", "ceiling": False, "cost_usd": chance.random()}
        (folder := run / place(task, agent, setting, seed, repeat)).mkdir(parents=True)
        (folder / "record.json").write_text(json.dumps(record | own))
        (folder / "calls.jsonl").write_bytes(calls)
        (folder / "TASK.md").touch()


def report(source, out):
    """Seconds, and peak megabytes."""
    began = time.perf_counter()
    child = subprocess.Popen(
        [*COMMAND, "report", source, "-o", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - began, used.ru_maxrss >> 10


def first_page(run):
    with subprocess.Popen([*COMMAND, "view", run], stdout=subprocess.PIPE, text=True) as server:
        url, began = server.stdout.readline().split()[1], time.perf_counter()
        urllib.request.urlopen(url).read()
        seconds = time.perf_counter() - began
        server.terminate()
    return seconds


def measure(folder, attempts):
    run, rows = folder / f"run{attempts}", folder / f"{attempts}.csv"
    make_run(run, attempts)
    subprocess.run([*COMMAND, "export", run, "-o", rows], check=True, capture_output=True)
    return report(run, folder / "page.html"), report(rows, folder / "page.html"), first_page(run)


def main():
    with tempfile.TemporaryDirectory() as folder:
        (*small, small_page), (*large, large_page) = (measure(Path(folder), n) for n in (10_000, 100_000))
    missed = []
    for name, (little, _), (much, megabytes) in zip(
        ("a run folder", "a CSV table"), small, large, strict=True
    ):
        print(f"report on {name}: {little:.1f} s and {much:.1f} s, ratio {much / little:.1f}, {megabytes} MB")
        missed += [name] * (much > 12 * little or megabytes >= 1000)
    (_, folder_megabytes), (_, table_megabytes) = large
    missed += ["a CSV table's memory"] * (table_megabytes > 2 * folder_megabytes)
    print(f"the first page: {small_page:.2f} s and {large_page:.2f} s, ratio {large_page / small_page:.1f}")
    missed += ["the first page"] * (large_page > 3 * small_page)
    return f"MISSED: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
