"""Measure the critic's speed and memory, each against a baseline in the same run. Use an idle machine.

The model is the tests' stand-in, on loopback, so this measures everything but the model.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ |= {"OPENAI_API_KEY": "dummy", "SVT_LOG": "1"}

from media import frame, number_of, write_lerobot, write_rows, write_video
from providers import Provider, valid
from roboproctor.critic import View, read_episodes

LATENCY, JOBS = 2.0, 32
TEXTURE = np.random.default_rng(0).integers(0, 40, (120, 160, 3), np.uint8).repeat(4, 0).repeat(4, 1)


def textured(number):
    """Return a 640x480 frame with moving detail, which costs about as much to decode as a camera's."""
    return frame(number, 640, 480) ^ np.roll(TEXTURE, 3 * number, axis=1)


def manifest(video, count):
    """Write a manifest that lists one video `count` times. Each has its own task, so none is cached."""
    rows = [{"id": str(n), "video": video.name, "task": f"Task {n}"} for n in range(count)]
    return write_rows(video.with_name(f"{video.stem}-{count}.jsonl"), rows)


def score(provider, source):
    """Run `critic score`, and return its seconds, start-up included, and its peak memory in MB."""
    flags = [*provider.flags(), "-j", str(JOBS), "-o", source.with_suffix("")]
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "roboproctor", "critic", "score", source, *flags]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:  # Not ru_maxrss, which starts from the size of this process.
            peak = max([peak, *(int(s.split()[1]) for s in status.read_text().splitlines() if "VmHWM" in s)])
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1024


def throughput(folder):
    """Compare episodes a second with a loop of single calls, and count the calls of a repeat."""
    video = write_video(folder / "rollout.mp4", range(32), draw=textured)
    with Provider(lambda heard: time.sleep(LATENCY) or valid(heard), remember=False) as provider:
        critic, (first, *rest) = provider.critic(), read_episodes(manifest(video, 9))
        critic.score(first)
        began = time.perf_counter()
        for episode in rest:
            critic.score(episode)
        loop = len(rest) / (time.perf_counter() - began)
        ours = 640 / score(provider, manifest(video, 640))[0]
        yield (
            f"episodes at -j {JOBS}: {ours:.1f}/s against {loop:.2f}/s in a loop",
            ours / loop,
            ours >= 20 * loop,
        )
        before = provider.count
        score(provider, manifest(video, 640))
        yield (
            f"calls made by the same command again: {provider.count - before}",
            None,
            provider.count == before,
        )


def seeking(folder):
    """Compare sampling the last episode of a long packed video with decoding up to it."""
    options = {"codec": "libsvtav1", "g": 2, "crf": 30, "preset": 12}
    root = write_lerobot(
        folder / "packed", [300] * 60, {"top": 60}, draw=lambda n: frame(n, 320, 240), **options
    )
    last, times = read_episodes(root)[-1], []
    for _ in range(5):
        began = time.perf_counter()
        pictures = View().sample(last)
        times.append(time.perf_counter() - began)
    assert [number_of(picture.decode()) for picture in pictures[::7]] == [17_700, 17_999]
    began = time.perf_counter()
    with av.open(next(root.rglob("*.mp4"))) as file:
        assert sum(1 for _ in islice(file.decode(video=0), 17_700)) == 17_700
    theirs, ours = time.perf_counter() - began, statistics.median(times)
    said = (
        f"8 frames at the end of 10 minutes: {1000 * ours:.0f} ms against {theirs:.1f} s decoding up to them"
    )
    yield said, theirs / ours, theirs >= 20 * ours


def memory(folder):
    """Compare the peak memory for 5000 episodes with that for 500."""
    video = write_video(folder / "small.mp4", range(16), draw=lambda number: textured(number)[::2, ::2])
    with Provider(remember=False) as provider:
        few, many = (score(provider, manifest(video, count))[1] for count in (500, 5000))
    yield (
        f"peak memory: {many:.0f} MB for 5000 episodes against {few:.0f} MB for 500",
        many / few,
        many <= 1.2 * few,
    )


def main():
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for measure in (throughput, seeking, memory):
            for text, ratio, met in measure(Path(folder)):
                print(
                    f"{'met   ' if met else 'MISSED'} {text}{f', ratio {ratio:.2f}' if ratio else ''}",
                    flush=True,
                )
                missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
