"""Choose which episodes to compare, and which of each two is shown first."""

import hashlib
import json
import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from roboproctor.critic.episodes.episode import Episode
from roboproctor.errors import BadInput

Pair = tuple[Episode, Episode]
MAX_PAIRS = 500


def a_goes_first(seed: int, a: str, b: str) -> bool:
    """Return whether episode `a` is shown first, by the published rule. No other pair affects it."""
    return int(hashlib.sha256(json.dumps([seed, a, b]).encode()).hexdigest()[:8], 16) % 2 == 0


def pairs_within(episodes: Sequence[Episode], limit: int, seed: int) -> list[Pair]:
    """Return the pairs of episodes that share a source and a task, or `limit` drawn from them."""
    groups = defaultdict(list)
    for episode in episodes:
        groups[episode.source, episode.task].append(episode)
    partners = [(a, group, at + 1) for group in groups.values() for at, a in enumerate(group)]
    return _sample(partners, limit, seed)


def pairs_between(ours: Sequence[Episode], theirs: Sequence[Episode], limit: int, seed: int) -> list[Pair]:
    """Return up to `limit` pairs that share a task, each with one of `ours` and then one of `theirs`.

    If the two have an id in common, all ids get the prefix a/ or b/.
    """
    if {episode.id for episode in ours} & {episode.id for episode in theirs}:
        ours = [replace(episode, id=f"a/{episode.id}") for episode in ours]
        theirs = [replace(episode, id=f"b/{episode.id}") for episode in theirs]
    groups = defaultdict(list)
    for episode in theirs:
        groups[episode.task].append(episode)
    return _sample([(a, groups[a.task], 0) for a in ours], limit, seed)


def _sample(partners: Sequence[tuple[Episode, list[Episode], int]], limit: int, seed: int) -> list[Pair]:
    """Draw pairs by their numbers, without listing them all, since there can be billions.

    Args:
        partners: Each episode, a list, and the index from which on it pairs with that list's episodes.
    """
    starts = [0, *accumulate(len(group) - first for _, group, first in partners)]
    if not starts[-1]:
        raise BadInput("No two episodes have the same task, so there is nothing to compare.")
    pairs = []
    for number in sorted(random.Random(seed).sample(range(starts[-1]), min(limit, starts[-1]))):
        at = bisect_right(starts, number) - 1
        a, group, first = partners[at]
        pairs.append((a, group[first + number - starts[at]]))
    return pairs
