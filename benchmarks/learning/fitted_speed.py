"""Compare the episodes a second of a fitted critic and SmolVLM2-256M, on the same episodes and cores.

The time to load is left out of both. A fitted model's speed does not depend on what it was fitted on.
"""

import sys
import tempfile
import time
from pathlib import Path

from roboproctor.critic import Critic, View, fit, probe, read_episodes

OPEN_MODEL, TARGET = "hf:HuggingFaceTB/SmolVLM2-256M-Video-Instruct", 20


def rate(model, first, rest):
    """Return a model's episodes a second on `rest`, after `first` has made it load."""
    critic = Critic(model)
    critic.score(first)
    began = time.perf_counter()
    assert critic.score(rest).summary["calls"] == len(rest)
    return len(rest) / (time.perf_counter() - began)


def main(folder):
    probe("metaworld/pick-place", folder / "episodes", seeds=2, view=View(size=224))
    fit(folder / "episodes", folder / "model")
    first, *rest = read_episodes(folder / "episodes")
    ours, theirs = rate(f"fit:{folder / 'model'}", first, rest), rate(OPEN_MODEL, first, rest[:3])
    print(
        f"{'met   ' if ours >= TARGET * theirs else 'MISSED'} {ours:.2f}/s against {theirs:.3f}/s, ratio "
        f"{ours / theirs:.0f}"
    )
    return ours < TARGET * theirs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
