"""The same trivial trial, an agent that does nothing on one scene, under Harbor and under us.

It needs what `make test-ecosystem` needs. Harbor runs on an overlay with no Docker, and its image is built
beforehand. Each figure is the time that one more trial adds to a command, so neither pays for its start.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import roboproctor
from ecosystem.tools import harbor_run

TASK, MORE = "metaworld/pick-place", 8


def added(run):
    times = []
    for count in (1, 1 + MORE):
        began = time.perf_counter()
        run(count)
        times.append(time.perf_counter() - began)
    return (times[1] - times[0]) / MORE


def ours(count):
    with tempfile.TemporaryDirectory() as out:
        assert {r.outcome for r in roboproctor.run(TASK, "noop", out, repeats=count, jobs=1)} == {"failed"}


def main(tasks, images):
    def theirs(count):
        results = harbor_run(tasks, "nop", images, "-k", str(count))
        assert [result["verifier_result"]["rewards"]["reward"] for result in results] == [0] * count

    (name,) = roboproctor.export_harbor(TASK, tasks)
    theirs(1), ours(1)
    mine, whole = added(ours), added(theirs)
    # Without the simulator, what is left is Harbor's own, and the overlay's.
    config = tasks / name / "task.toml"
    config.write_text(config.read_text().partition("# It starts the simulator")[0])
    (tasks / name / "tests/test.sh").write_text("#!/bin/sh\necho 0 >/logs/verifier/reward.txt\n")
    print(f"A trial takes {mine:.2f} s here, and {whole:.2f} s under Harbor: a ratio of {whole / mine:.1f}.")
    print(f"With no simulator at all, it takes {added(theirs):.2f} s under Harbor.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        main(Path(folder, "tasks"), memory)
