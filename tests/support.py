"""Ways to sit a task: inside the test's own process, through the API, and through the command."""

import re
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

import roboproctor
from local import LocalRobot
from roboproctor.exam.runs.folder import place_of
from roboproctor.suites import metaworld
from roboproctor.suites.metaworld.arm import SawyerMover
from roboproctor.suites.suite import Suite

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "roboproctor"]
PUCK_FILE = ROOT / "examples" / "push_puck.py"
PUCK = Suite(str(PUCK_FILE)).tasks["examples/push-puck"]
METAWORLD = {task.id.removeprefix("metaworld/"): task for task in metaworld.TASKS}


def play(name, seed, solve):
    """Run `solve(arm)` on a Meta-World scene, and name the stage at which it failed, if any."""
    r = LocalRobot(METAWORLD[name], seed)
    solve(SawyerMover(r))
    return r.failed_stage()


def cli(*arguments, status=0, **options):
    """Run the real command, and check its exit status and that it showed no traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def follow_advice(message, **options):
    """Run the one `roboproctor` command that a message advises, split as a shell would split it."""
    (command,) = re.findall(r"`roboproctor ([^`]*)`", str(message))
    return cli(*shlex.split(command), **options)


def variant(folder, change):
    """A copy of the puck task's file with the code `change` added, which may replace TASK."""
    path = folder / "variant.py"
    path.write_text(f"{PUCK_FILE.read_text()}\nimport dataclasses, os, time\n{textwrap.dedent(change)}")
    return path


def sit(folder, program, task=PUCK_FILE, **options):
    """Run Python source as an agent. Returns the record, and the attempt's folder."""
    (folder / "agent.py").write_text(textwrap.dedent(program))
    (record,) = roboproctor.run(task, folder / "agent.py", folder / "run", **options)
    return record, folder / "run" / place_of(record)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def living(marker):
    """The processes that have `marker` as one of their arguments."""
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or [])]
