"""Each suite's speed against upstream's, its frame time, and the slowdown that real time needs.

    suites.py [SUITE...]

Run it on an idle machine. Our side is measured by a sandboxed examinee, through the client and the socket.
`upstream/` has a file for each suite, which names a `TASK` and builds upstream's own environment for it.
If that needs more packages than the suite, `EXTRA_PINS` names a file of them.
"""

import ast
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import roboproctor
from roboproctor.exam.runs.folder import place_of
from roboproctor.host import graphics
from roboproctor.host.environments import Environment
from roboproctor.suites.suite import SHIPPED, Suite

ROUNDS, TARGET = 3, 0.8
# MyoSuite's step is nearly all MuJoCo's on both sides, so its margin is less than the noise of three rounds.
TARGETS, MORE_ROUNDS = {"myosuite": 1.0}, {"myosuite": 15}
SLOWDOWNS = (1, 1.5, 2, 3, 4, 6, 8)

UPSTREAM = """
import runpy, sys, time
step, period = runpy.run_path(sys.argv[1])["stepper"]()
step()
count, began = 0, time.perf_counter()
while (spent := time.perf_counter() - began) < 1.5:
    step()
    count += 1
print("RATE", count / spent, period)
"""
SMALL_RANDOM_ROWS = """
import json, time, numpy, robot
r = robot.connect()
spec = r.spec()
action, hz, cameras = spec["action"], spec["control_hz"], list(spec["cameras"])[:1]
span = numpy.minimum(numpy.subtract(action["high"], action["low"]), 2)
rows = action["hold"] + 0.02 * span * numpy.random.default_rng(0).uniform(-1, 1, (round(20 * hz), len(span)))
"""
PAUSED = """
r.act(rows[:50])
count, began = 0, time.perf_counter()
while (spent := time.perf_counter() - began) < 1.5 and count < 1000:
    r.act(rows[:50])
    count += 50
rate = count / spent
r.observe(cameras)
began = time.perf_counter()
for _ in range(10):
    r.observe(cameras)
print(json.dumps([rate, 1 / hz, (time.perf_counter() - began) / 10]))
"""
REALTIME = """
r.act(rows)
began = time.monotonic()
while (spent := time.monotonic() - began) < 10:
    time.sleep(-spent % 0.1)
    r.observe(cameras)
"""


def examine(task, program, **options):
    """Sit a program on a task, and return its record and what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        (agent := Path(folder, "timed.py")).write_text(SMALL_RANDOM_ROWS + program)
        (record,) = roboproctor.run(task, agent, Path(folder, "run"), **options)
        return record, Path(folder, "run", place_of(record), "output.txt").read_text()


def lowest_slowdown(task):
    """Return the lowest of SLOWDOWNS at which the real-time clock is kept, or None."""
    for slowdown in SLOWDOWNS:
        record, printed = examine(task, REALTIME, settings="realtime", slowdown=slowdown)
        assert not printed, printed
        if record.timing.kept:
            return slowdown
    return None


def measure(suite):
    """Print a suite's row of the table, and return the ratio of our speed to upstream's."""
    file = Path(__file__).with_name("upstream") / f"{suite.folder.name}.py"
    # Read, not run: it imports packages that only the suite's environment has.
    assigned = (node for node in ast.parse(file.read_text()).body if isinstance(node, ast.Assign))
    constants = {ast.unparse(node.targets[0]): node.value for node in assigned}
    task = ast.literal_eval(constants["TASK"])
    pins = constants.get("EXTRA_PINS")
    extra = file.with_name(ast.literal_eval(pins)).read_text().split() if pins else []
    python = Environment(suite.source, [*suite.requirements, *extra]).build() / "bin" / "python"
    variables = graphics.variables(graphics.working_backend(sys.executable, "-P"))
    variables["OPENBLAS_NUM_THREADS"] = "1"
    rounds = []
    # In turns, so that a drifting machine affects both sides alike.
    for _ in range(MORE_ROUNDS.get(suite.source, ROUNDS)):
        printed = subprocess.check_output([python, "-Ic", UPSTREAM, file], env=variables, text=True)
        theirs, their_period = map(float, printed.partition("RATE")[2].split()[:2])
        ours, period, frame = json.loads(examine(task, PAUSED)[1])
        # In simulated time, since a step of ours may be longer or shorter than upstream's.
        rounds.append([ours * period, theirs * their_period, ours * period / (theirs * their_period), frame])
    ours, theirs, ratio, frame = map(statistics.median, zip(*rounds, strict=True))
    cells = [f"`{task}`", f"{ours / period:.0f}", f"{ours:.1f}", f"{theirs:.1f}", f"{ratio:.2f}"]
    print("|", " | ".join([*cells, f"{1000 * frame:.0f}", f"{lowest_slowdown(task) or 'over 8'}"]), "|")
    return ratio


def main():
    print("| Task | Steps/s | Times real time | Upstream's | Ratio | Frame, ms | Lowest slowdown |")
    print("|---" * 7 + "|")
    imported = [name for name in SHIPPED if Suite(name).origin.url]
    missed = [name for name in sys.argv[1:] or imported if measure(Suite(name)) < TARGETS.get(name, TARGET)]
    return f"MISSED the target ratio: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
