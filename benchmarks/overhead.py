"""What the harness itself costs: an attempt, a second job, many waiting agents, and starting up.

Run it on an idle machine.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import roboproctor
from providers import Say
from scripted import AgentProvider

TASK, ROUNDS, AGENTS = "metaworld/pick-place", 5, 32
UPSTREAM = [sys.executable, "-Ic", "import runpy, sys; runpy.run_path(sys.argv[1])['stepper']()"]
UPSTREAM.append(Path(__file__).with_name("upstream") / "metaworld.py")
# It looks through every camera once, as a real one does, and then waits on its model.
WAITING = """
import json, os, urllib.request, robot
robot.connect().observe(depth=True)
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(url, json.dumps({"model": "m", "messages": []}).encode()).read()
"""


def seconds(command):
    """Return the wall-clock time that a command takes."""
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def seconds_per_attempt(agent, jobs, count):
    """Return the mean seconds between stored attempts, once the first have warmed the simulator."""
    done = []
    with tempfile.TemporaryDirectory() as out:
        records = roboproctor.run(
            TASK,
            agent,
            out,
            seeds=count + jobs,
            jobs=jobs,
            progress=lambda *_: done.append(time.perf_counter()),
        )
    assert all(record.outcome != "no_verdict" for record in records)
    return statistics.mean(later - earlier for earlier, later in pairwise(done[jobs:]))


def in_turns(ours, theirs):
    """Measure both in turns, so that drift affects them alike. Return their medians, and the ratio's."""
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    return *map(statistics.median, zip(*pairs, strict=True)), statistics.median(a / b for a, b in pairs)


def memory_of_waiting_agents():
    """Return the gigabytes of the runner and all below it while all agents wait. Shared pages count once."""
    found = []

    def measure():
        total, runner = 0, psutil.Process()
        for process in [runner, *runner.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        found.append(total / 2**30)

    everyone = threading.Barrier(AGENTS, measure, timeout=300)

    def reply(request):
        everyone.wait()
        return Say("Done.")

    with AgentProvider(reply) as provider, tempfile.TemporaryDirectory() as folder:
        (agent := Path(folder, "waiting.py")).write_text(WAITING)
        model = {"model": "openai-chat:m", "base_url": provider.url()}
        roboproctor.run(TASK, agent, Path(folder, "run"), seeds=AGENTS, jobs=AGENTS, **model)
    return found[0]


def results():
    """Yield each figure in words, and whether it met its target."""
    ours, theirs, ratio = in_turns(lambda: seconds_per_attempt("noop", 1, 10), lambda: seconds(UPSTREAM))
    yield f"a warm noop attempt: {ours:.3f} s against {theirs:.2f} s, ratio {ratio:.2f}", ratio <= 0.5
    one, two, ratio = in_turns(
        lambda: seconds_per_attempt("reference", 1, 10), lambda: seconds_per_attempt("reference", 2, 20)
    )
    yield f"-j 2: {1 / two:.2f} attempts a second against {1 / one:.2f}, ratio {ratio:.2f}", ratio >= 1.8
    for words in (["--help"], ["tasks"]):
        command = [Path(sys.executable).with_name("roboproctor"), *words]
        ours, bare, _ = in_turns(lambda c=command: seconds(c), lambda: seconds([sys.executable, "-c", ""]))
        yield f"{words[0]}: {ours:.3f} s against {bare:.3f} s for bare Python", ours - bare <= 0.4
    used = memory_of_waiting_agents()
    yield f"{AGENTS} waiting agents: {used:.1f} GB, of 16", used <= 16


def main():
    missed = False
    for text, met in results():
        print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
        missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
