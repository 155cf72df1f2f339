"""Train on the true reward and on two fitted ones, with one optimiser and one budget.

    close_the_loop.py [FOLDER]

A policy is two gripper velocities, each held for a second, and CMA-ES searches for it on one scene that no
critic was fitted on. It is small so that all eighteen runs take minutes on a CPU. A FOLDER keeps the
episodes, the models and the clips that fooled them, and resumes.
"""

import json
import random
import sys
import tempfile
import warnings
from collections import defaultdict
from itertools import combinations, product
from pathlib import Path

import cma
import numpy as np

from roboproctor.critic import Critic, View, calibrate, fit, probe, read_episodes
from roboproctor.critic.episodes.episode import LABELS
from roboproctor.gym import CriticReward, RewardDrift, TaskEnv

TASKS, SEEDS = ["metaworld/drawer-close", "metaworld/door-close"], (0, 1, 2)
VIEW, FIT_SCENES, THRESHOLD_SCENES, PAIRS_A_TASK = View(frames=4, size=224), 15, 3, 400
GENERATIONS, POPULATION, LAST = 15, 10, 30
REPEAT, ACTIONS = 20, 8


def preferences(episodes):
    """Yield a perfect rater's preferences: by label, and between failures by the share of stages met."""
    by_task, draw = defaultdict(list), random.Random(0)
    for episode in episodes:
        by_task[episode.task].append((LABELS.index(episode.label), episode.progress[-1], episode.id))
    for rated in by_task.values():
        for a, b in draw.sample([(a, b) for a, b in combinations(rated, 2) if a[:2] != b[:2]], PAIRS_A_TASK):
            yield {"a": a[2], "b": b[2], "winner": "a" if a > b else "b"}


def critics(folder):
    """Fit each critic, and yield its name with it and its threshold of success, as set on other scenes."""
    probe(TASKS, folder / "episodes", seeds=FIT_SCENES, view=VIEW)
    rated = folder / "pairs.jsonl"
    rated.write_text(
        "".join(json.dumps(row) + "\n" for row in preferences(read_episodes(folder / "episodes")))
    )
    probe(TASKS, folder / "unseen", seeds=THRESHOLD_SCENES, first_seed=FIT_SCENES, view=VIEW)
    for name, pairs in (("labels", None), ("preferences", rated)):
        if not (folder / name / "model.json").exists():
            fit(folder / "episodes", folder / name, preferences=pairs, view=VIEW)
        critic = Critic(f"fit:{folder / name}", view=VIEW)
        critic.score(folder / "unseen", folder / f"{name}-scores")
        found = calibrate(folder / f"{name}-scores", accept_suboptimal=True)
        print(
            f"Fitted from {name}: AUROC {found['auroc']:.3f}, threshold {found['threshold']:.2g}",
            file=sys.stderr,
        )
        yield f"fitted from {name}", (critic, found["threshold"])


def train(task, seed, judge, out):
    """Search for a policy, and return whether each episode truly succeeded and whether it fooled the critic.

    `judge` is a critic and its threshold, or None for the true reward.
    """
    terms = {
        "scenes": [100 + seed],
        "repeat": REPEAT,
        "seconds": REPEAT * ACTIONS / 80,
        "end_on_success": False,
    }
    env = TaskEnv(task, **terms, render_mode="rgb_array" if judge else None)
    if judge:
        env = CriticReward(env, judge[0], every=2, threshold=judge[1], out=out)
    search = cma.CMAEvolutionStrategy(
        np.zeros(6), 0.25, {"popsize": POPULATION, "seed": 1 + seed, "verbose": -9}
    )
    truth = []

    def total_reward(policy):
        env.reset()
        steps = [env.step([*velocity, 1]) for velocity in policy.reshape(2, 3).repeat(ACTIONS // 2, axis=0)]
        truth.append(steps[-1][4]["is_success"])
        return sum(step[1] for step in steps)

    with env, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RewardDrift)
        for _ in range(GENERATIONS):
            policies = search.ask()
            search.tell(policies, [-total_reward(policy) for policy in policies])
    return {
        "truth": truth,
        "calls": env.calls if judge else 0,
        "fooled": [outcome.fooled for outcome in env.outcomes] if judge else None,
        "warned": any(warning.category is RewardDrift for warning in caught),
    }


def main(folder):
    rewards = {"true, sparse": None, **dict(critics(folder))}
    print(
        f"| Task | Reward | True success in the last {LAST}, by seed | First success | Samples | Critic "
        "calls | Fooled | Warned |"
    )
    print("|---" * 8 + "|")
    for task, (name, judge) in product(TASKS, rewards.items()):
        runs = []
        for seed in SEEDS:
            place = folder / "runs" / f"{task.partition('/')[2]}-{name.split()[-1]}-{seed}"
            place.parent.mkdir(exist_ok=True)
            if not (result := place.with_suffix(".json")).exists():
                result.write_text(json.dumps(train(task, seed, judge, place)))
            runs.append(json.loads(result.read_text()))
        cells = [
            f"`{task.partition('/')[2]}`",
            name,
            ", ".join(f"{np.mean(run['truth'][-LAST:]):.0%}" for run in runs),
            ", ".join(str(run["truth"].index(True) + 1) if any(run["truth"]) else "none" for run in runs),
            f"{sum(len(run['truth']) for run in runs) * REPEAT * ACTIONS:,}",
            str(sum(run["calls"] for run in runs)),
            ", ".join(f"{np.mean(run['fooled']):.0%}" for run in runs) if judge else "",
            f"{sum(run['warned'] for run in runs)} of {len(runs)}" if judge else "",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary).resolve())
