"""The exam's speed and memory, each against a baseline in the same run. Run it on an idle machine.

Our side is measured by a sandboxed examinee, through the client and the socket, as agents meet it.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import roboproctor
from roboproctor.exam.runs.folder import place_of
from roboproctor.host.graphics import working_backend
from roboproctor.suites.environments import python_for
from roboproctor.suites.suite import Suite

os.environ["MUJOCO_GL"] = working_backend(sys.executable, "-P")

import mujoco
import numpy as np

from roboproctor.suites.metaworld.world import upstream_scene

TASK, CAMERA, ROUNDS = "pick-place", "right", 7
ROBOSUITE = "robosuite/lift-panda"
# A slow circle in free space. Upstream allows 500 steps an episode.
ROWS = [[0.2 * np.cos(step / 30), 0.2 * np.sin(step / 30), 0, -1] for step in range(500)]

PAUSED = """
import json, time, robot
r, rows = robot.connect(), {rows}
def rate(count, work):
    began = time.perf_counter()
    work()
    return count / (time.perf_counter() - began)
chunks = rate(500, lambda: [r.act(rows[at : at + 50]) for at in range(0, 500, 50)])
r.reset()
single = rate(500, lambda: [r.act([row]) for row in rows])
frames = []
for camera in ("{camera}", "wrist"):
    r.reset()
    r.observe([camera])
    frames.append(rate(60, lambda: [(r.act([row]), r.observe([camera]))[0] for row in rows[:60]]))
r.observe(depth=True)
print(json.dumps([chunks, single, *frames]))
"""
REALTIME = """
import time, robot
r, rows = robot.connect(), {rows}
r.act(rows * 5)
began = time.monotonic()
for frame in range(300):
    time.sleep(max(0, began + frame / 10 - time.monotonic()))
    r.observe(["{camera}"])
print(300 / (time.monotonic() - began))
"""


FRAMES = """
import time, robot
r = robot.connect()
camera = r.spec()["cameras"][:1]
r.observe(camera)
began = time.perf_counter()
for _ in range(30):
    r.observe(camera)
print(30 / (time.perf_counter() - began))
"""

# In the suite's own Python, on our scene and camera.
STOCK_FRAMES = """
import os, sys, time, mujoco
sys.path.append(sys.argv[1])
from roboproctor.suites.suite import Suite
world = Suite("robosuite").tasks[sys.argv[2]].scene(0)
renderer, camera = mujoco.Renderer(world.model, 480, 480), next(iter(world.cameras))
renderer.update_scene(world.data, camera)
renderer.render()
began = time.perf_counter()
for _ in range(8):
    renderer.update_scene(world.data, camera)
    renderer.render()
print(8 / (time.perf_counter() - began), flush=True)
os._exit(0)
"""


def stock_robosuite_frames():
    """Return the frames a second of MuJoCo's own renderer on our robosuite scene."""
    command = [
        *python_for(Suite("robosuite")),
        "-c",
        STOCK_FRAMES,
        Path(roboproctor.__file__).parents[1],
        ROBOSUITE,
    ]
    return float(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split()[-1])


def examine(program, task=f"metaworld/{TASK}", **options):
    """Sit a program on a task, and return its record and the JSON that it printed."""
    with tempfile.TemporaryDirectory() as folder:
        agent = Path(folder, "timed.py")
        agent.write_text(program.format(rows=json.dumps(ROWS), camera=CAMERA))
        (record,) = roboproctor.run(task, agent, Path(folder, "run"), **options)
        return record, json.loads(Path(folder, "run", place_of(record), "output.txt").read_text())


def upstream_rates():
    """Return the steps a second of `env.step`, and the stock renderer's frames a second from two cameras."""
    env, frames = upstream_scene(TASK, 0), []
    with mujoco.Renderer(env.model, 480, 480) as renderer:
        for camera in (CAMERA, "wrist"):
            renderer.update_scene(env.data, camera)
            renderer.render()
            began = time.perf_counter()
            for _ in range(8):
                renderer.update_scene(env.data, camera)
                renderer.render()
            frames.append(8 / (time.perf_counter() - began))
    began = time.perf_counter()
    for row in np.array(ROWS, np.float32):
        env.step(row)
    return len(ROWS) / (time.perf_counter() - began), *frames


def main():
    """Print each figure beside its target, and return whether any was missed."""
    rounds, peak = [], 0
    for _ in range(ROUNDS):  # In turns, so that a drifting machine affects both sides alike.
        steps, stock, stock_wrist = upstream_rates()
        record, (chunks, single, frames, wrist) = examine(PAUSED, allow="resets")
        rounds.append([(chunks, steps), (single, steps), (frames, stock), (wrist, stock_wrist)])
        rounds[-1].append((examine(FRAMES, ROBOSUITE)[1], stock_robosuite_frames()))
        peak = max(peak, record.worker_peak_mb)
    record, camera_hz = examine(REALTIME, settings="realtime")
    peak, timing = max(peak, record.worker_peak_mb), record.timing

    results = []
    targets = {
        "steps in 50-row chunks": 1,
        "steps one at a time": 0.7,
        "a step and a 480x480 frame in turn": 14,
        "the same from the wrist": 0,
        "frames alone in robosuite": 4,
    }
    for (name, target), pairs in zip(targets.items(), zip(*rounds, strict=True), strict=True):
        ratios = [ours / theirs for ours, theirs in pairs]
        ratio, spread = statistics.median(ratios), f"from {min(ratios):.2f} to {max(ratios):.2f}"
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        text = f"{name}: {ours:.1f}/s against {theirs:.1f}/s, ratio {ratio:.2f}, {spread}"
        results.append((text, ratio, target))
    punctual = 1 - timing.late_ticks / timing.ticks
    summary = (
        f"{punctual:.2%} of {timing.ticks}, worst {1000 * timing.worst_lag:.1f} ms, at {camera_hz:.1f} fps"
    )
    results.append((f"ticks under a period late: {summary}", punctual if camera_hz > 9.9 else 0, 0.99))
    results.append((f"worker's peak memory: {peak} MB, of 600", 600 / peak, 1))
    for text, value, target in results:
        print(f"{'met   ' if value >= target else 'MISSED'} {text}")
    return any(value < target for _, value, target in results)


if __name__ == "__main__":
    sys.exit(main())
