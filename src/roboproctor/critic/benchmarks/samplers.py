"""Draw a source's questions as Robometer does.

Each draw starts a fresh generator, and depends on the order of the rows. A cap of 0 or None means no cap.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations, product
from typing import TypeVar

from roboproctor.critic.episodes.episode import LABELS, Episode, Label
from roboproctor.critic.questions.pairs import Pair
from roboproctor.errors import BadInput

T = TypeVar("T")
MIN_PROGRESS_FRAMES = 6
MAX_LISTED_PAIRS = 20_000_000


def for_ranking(
    episodes: Sequence[Episode], seed: int, per_label: int | None, max_tasks: int | None
) -> list[Episode]:
    """Draw up to `max_tasks` tasks that have several labels, and `per_label` episodes of each label."""
    rng, tasks = random.Random(seed), _rankable(episodes)
    names = sorted(tasks)
    if max_tasks:
        rng.shuffle(names)  # Even when nothing is cut, since it moves the generator on.
        names = sorted(names[:max_tasks])
    groups = (tasks[name][label] for name in names for label in sorted(tasks[name]))
    return [e for group in groups for e in rng.sample(group, min(per_label or len(group), len(group)))]


def for_preference(
    episodes: Sequence[Episode], seed: int, per_task: int | None, max_pairs: int | None
) -> list[Pair]:
    """Draw pairs of (better, worse) episodes: up to `per_task` of each task, and `max_pairs` in all."""
    rng, pairs = random.Random(seed), list[Pair]()
    for by_label in _rankable(episodes).values():
        of_task: list[Pair] = []
        for two in combinations(by_label, 2):
            worse, better = (by_label[label] for label in sorted(two, key=LABELS.index))
            if len(pairs) + len(of_task) + len(better) * len(worse) > MAX_LISTED_PAIRS:
                raise BadInput(f"That is over {MAX_LISTED_PAIRS:,} pairs to draw from. Use fewer episodes.")
            of_task += product(better, worse)
        pairs += _at_most(rng, of_task, per_task)
    return _at_most(rng, pairs, max_pairs)


def for_progress(
    episodes: Sequence[Episode], seed: int, max_episodes: int | None, length: Callable[[Episode], int]
) -> list[Episode]:
    """Draw up to `max_episodes` of the successful episodes whose `length` is enough."""
    eligible = [e for e in episodes if e.label == "successful" and length(e) >= MIN_PROGRESS_FRAMES]
    return _at_most(random.Random(seed), eligible, max_episodes)


def _rankable(episodes: Sequence[Episode]) -> dict[str, dict[Label, list[Episode]]]:
    """Group episodes by task and label, in order of first appearance. Tasks with one label are left out."""
    tasks: dict[str, dict[Label, list[Episode]]] = defaultdict(lambda: defaultdict(list))
    for episode in episodes:
        if episode.label:
            tasks[episode.task][episode.label].append(episode)
    return {task: by_label for task, by_label in tasks.items() if len(by_label) > 1}


def _at_most(rng: random.Random, items: list[T], limit: int | None) -> list[T]:
    return rng.sample(items, limit) if limit and len(items) > limit else items
