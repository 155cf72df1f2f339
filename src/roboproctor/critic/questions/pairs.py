"""Which episodes to compare, and in which slots."""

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
    """The published rule. It depends on the pair alone, and not on what else is asked."""
    return int(hashlib.sha256(json.dumps([seed, a, b]).encode()).hexdigest()[:8], 16) % 2 == 0


def pairs_within(episodes: Sequence[Episode], limit: int, seed: int) -> list[Pair]:
    """Pairs with the same source and task."""
    groups = defaultdict(list)
    for episode in episodes:
        groups[episode.source, episode.task].append(episode)
    partners = [(a, group, at + 1) for group in groups.values() for at, a in enumerate(group)]
    return _sample(partners, limit, seed)


def pairs_between(ours: Sequence[Episode], theirs: Sequence[Episode], limit: int, seed: int) -> list[Pair]:
    """Pairs with the same task, `a` from the first source and `b` from the second."""
    if {episode.id for episode in ours} & {episode.id for episode in theirs}:
        ours = [replace(episode, id=f"a/{episode.id}") for episode in ours]
        theirs = [replace(episode, id=f"b/{episode.id}") for episode in theirs]
    groups = defaultdict(list)
    for episode in theirs:
        groups[episode.task].append(episode)
    return _sample([(a, groups[a.task], 0) for a in ours], limit, seed)


def _sample(partners: Sequence[tuple[Episode, list[Episode], int]], limit: int, seed: int) -> list[Pair]:
    """Each episode pairs with its list from an index on. Drawn by number, since pairs can run to billions."""
    starts = [0, *accumulate(len(group) - first for _, group, first in partners)]
    if not starts[-1]:
        raise BadInput("No two episodes have the same task, so there is nothing to compare.")
    pairs = []
    for number in sorted(random.Random(seed).sample(range(starts[-1]), min(limit, starts[-1]))):
        at = bisect_right(starts, number) - 1
        a, group, first = partners[at]
        pairs.append((a, group[first + number - starts[at]]))
    return pairs
