"""Inject faults at random moments into real commands of both halves, and check that nothing is lost.

    campaign.py [--faults N] [--seed K]

It runs inside bubblewrap, with only a loopback and a small disk of its own. A round starts one command again
and again on one folder, with a fault each time, and then lets it finish. The seed fixes the faults and their
moments; what they hit also depends on the scheduler.
"""

import argparse
import ctypes
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import faults
from roboproctor.exam.sandbox.examinee_python import examinee_python
from roboproctor.exam.sandbox.supervisor_process import PR_SET_CHILD_SUBREAPER
from roboproctor.suites.suite import Suite
from scenarios import CriticHalf, ExamHalf
from support import PUCK_FILE

DISK_MB, MOST_IN_A_ROUND = 48, 4


def campaign(count, seed, disk):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that whatever is left behind stays in sight.
    draw, landed, notes = random.Random(seed), Counter(), Counter()
    with ExamHalf(disk) as exam, CriticHalf(disk) as critic:
        kinds_of = {exam: faults.OF_THE_EXAM, critic: faults.OF_THE_CRITIC}
        for number, half in enumerate(itertools.cycle(kinds_of)):
            if landed.total() >= count and len(landed) == sum(map(len, kinds_of.values())):
                break
            # The kinds that have landed least go first, so that all get their share.
            kinds = sorted(kinds_of[half], key=lambda kind: (landed[half.name, kind.__name__], draw.random()))
            if landed[half.name, kinds[0].__name__] > min(
                landed[h.name, k.__name__] for h in kinds_of for k in kinds_of[h]
            ):
                continue
            assert number < 20 * max(count, 20), f"Some faults never land: {landed}"
            trial = half.trial(disk / f"round-{number}", draw)
            for injure in kinds[:MOST_IN_A_ROUND]:
                if trial.finished:
                    break
                print(f"Round {number}, {half.name}: {injure.__name__}", file=sys.stderr)
                landed[half.name, injure.__name__] += trial.suffer(injure)
            notes.update(trial.finish())
            shutil.rmtree(trial.folder)
            landed = +landed
    for (half, kind), times in sorted(landed.items()):
        print(f"{times:4} {half}: {kind.replace('_', ' ')}")
    print(f"{landed.total()} faults, and no violation.", *(f"{what}: {n}." for what, n in notes.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="at least; each kind lands at least once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.disk:
        return campaign(options.faults, options.seed, options.disk)
    examinee_python(Suite(str(PUCK_FILE)), practice=False).build()  # While there is still a network.
    with tempfile.TemporaryDirectory() as disk:
        walls = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--size", str(DISK_MB << 20)]
        command = ["bwrap", *walls, "--tmpfs", disk, sys.executable, *sys.argv, "--disk", disk]
        return subprocess.run(command, env=os.environ | {"OPENAI_API_KEY": "dummy-key-for-tests"}).returncode


if __name__ == "__main__":
    sys.exit(main())
