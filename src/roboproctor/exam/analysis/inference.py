"""Intervals and tests in which families of tasks, not attempts, are the independent unit.

docs/analysis.md has the methods.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from roboproctor.json_types import Json
from roboproctor.stats import Z_95, wilson

ALPHA = 0.05
MIN_FAMILIES = 6
"""The fewest families on which a sign test can reach `ALPHA`."""
_Z_POWER = 0.8416212335729143
"""For a power of 80%."""
_EXACT_UP_TO, _FLIPS = 20, 20_000
_MOST_ADDITIONS = 300_000_000


def _t_95(tasks: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and many a run's summary does without it.

    return float(stdtrit(tasks - 1, 1 - ALPHA / 2))


def clustered(trials: Iterable[tuple[str, float]], families: Mapping[str, str] | None = None) -> Json:
    """The mean of values from 0 to 1, each with its task, and a 95% interval.

    It is Wilson's, on as many independent trials as would give the variance that is seen between families.

    Args:
        families: By task. Without it, each task is a family of its own.
    """
    by_task: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for task, value in trials:
        total = by_task[task]
        total[0] += value
        total[1] += 1
    if not by_task:
        return {"rate": None, "low": None, "high": None, "of": 0, "tasks": 0, "families": 0}
    by_family: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for task, (value, size) in by_task.items():
        total = by_family[families[task] if families else task]
        total[0] += value
        total[1] += size
    hits, sizes = np.array(list(by_family.values())).T
    count, tasks, units = sizes.sum(), len(by_task), len(by_family)
    rate = min(1.0, hits.sum() / count)
    worth = count**2 / (sizes @ sizes) if tasks > 1 else count  # If each family's attempts all end alike.
    if units > 1 and 0 < rate < 1:
        variance = units / (units - 1) * ((hits - rate * sizes) ** 2).sum() / count**2
        seen = min(count, rate * (1 - rate) / variance) if variance else count
        worth = max(worth, seen * (Z_95 / _t_95(units)) ** 2)
    low, high = wilson(float(rate * worth), float(worth))
    return {
        "rate": float(rate),
        "low": low,
        "high": high,
        "of": int(count),
        "tasks": tasks,
        "families": units,
    }


def commonest_share(answers: Iterable[tuple[str, Hashable]]) -> float | None:
    """How many answers, each with its task, one would get right by always giving that task's commonest."""
    counts: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for task, answer in answers:
        counts[task][answer] += 1
    total = sum(count.total() for count in counts.values())
    return sum(max(count.values()) for count in counts.values()) / total if total else None


def sign_flip_p(differences: Sequence[float]) -> float:
    """Two-sided: how often random signs give a sum as far from 0.

    With equal sizes it is McNemar's exact test.
    """
    values = np.array([difference for difference in differences if abs(difference) > 1e-12])
    sizes, seen = np.abs(values), abs(values.sum()) - 1e-9
    if not len(values):
        return 1.0
    if np.ptp(sizes) < 1e-12:
        fewer = min((values > 0).sum(), (values < 0).sum())
        return min(1.0, sum(math.comb(len(values), k) for k in range(fewer + 1)) / (1 << len(values) - 1))
    if len(values) <= _EXACT_UP_TO:
        sums = np.zeros(1)
        for size in sizes:
            sums = np.concatenate([sums - size, sums + size])
        return float((np.abs(sums) >= seen).mean())
    generator = np.random.default_rng(0)
    distinct, counts = np.unique(sizes.round(12), return_counts=True)
    drawn = sum(
        size * (2 * generator.binomial(count, 0.5, _FLIPS) - count)
        for size, count in zip(distinct, counts, strict=True)
    )
    return float(((np.abs(drawn) >= seen).sum() + 1) / (_FLIPS + 1))


def scene_test(scenes: Sequence[tuple[Sequence[bool], Sequence[bool]]]) -> tuple[float, float]:
    """A paired test over scenes, given each one's outcomes on both sides, in order of repeat.

    Returns the mean difference in the share that passed, and its two-sided p. Each scene counts once, with
    as many repeats on each side as both have. If the sides are alike, they can then be swapped at any scene,
    which makes the flipping of signs exact however the repeats of a scene depend on each other.
    """
    counts = [(sum(a[:n]) - sum(b[:n]), n) for a, b in scenes if (n := min(len(a), len(b)))]
    scale = math.lcm(*(n for gap, n in counts if gap))
    gaps = [gap * (scale // n) for gap, n in counts if gap]
    mean, total = sum(gaps) / (scale * len(counts)), sum(map(abs, gaps))
    if len(gaps) * total > _MOST_ADDITIONS:
        return mean, sign_flip_p([gap / scale for gap in gaps])
    chances = np.zeros(total + 1)  # Of each sum of the gaps that come out positive.
    chances[0], reach = 1.0, 1
    for size in map(abs, gaps):
        chances[:reach] /= 2
        chances[size : reach + size] += chances[:reach].copy()
        reach += size
    return mean, min(1.0, 2 * float(chances[: (total - abs(sum(gaps))) // 2 + 1].sum()))


def paired(differences: Sequence[float], grain: float) -> Json:
    """The mean of one difference for each family, its 95% interval and test, and what would settle it.

    Args:
        grain: The smallest difference that a family could show. One such is added to the scatter, so that
            a few that happen to agree do not give an interval of no width.
    """
    tasks, mean = len(differences), float(np.mean(differences))
    scatter = float(np.sum((np.array(differences) - mean) ** 2))
    spread = math.sqrt((scatter + (grain if scatter > 1e-12 else 1) ** 2) / max(1, tasks - 1))
    half = _t_95(tasks) * spread / math.sqrt(tasks) if tasks > 1 else 2.0
    p = sign_flip_p(differences)
    settled, more = p < ALPHA and abs(mean) > half, None
    if not settled and abs(mean) > 1e-12:
        for_power = ((Z_95 + _Z_POWER) * spread / mean) ** 2
        for_signs = MIN_FAMILIES * tasks / np.count_nonzero(differences)
        more = max(1, math.ceil(max(for_power, for_signs)) - tasks)
    return {
        "difference": mean,
        "low": max(-1.0, mean - half),
        "high": min(1.0, mean + half),
        "p": p,
        "settled": settled,
        "more_tasks": more,
    }


def variance_components(tasks: Sequence[Sequence[Sequence[float]]]) -> dict[str, float] | None:
    """Shares of the variance from task, scene and chance, given values by task and scene: a nested ANOVA.

    It is Henderson's first method, so groups may differ in size. A negative estimate counts as 0. None if the
    values do not vary, or there are not two tasks, two scenes of a task and two repeats of a scene.
    """
    sizes = [np.array([len(scene) for scene in task], float) for task in tasks]
    sums = [np.array([sum(scene) for scene in task]) for task in tasks]
    count, scenes = sum(n.sum() for n in sizes), sum(map(len, sizes))
    if not 1 < len(tasks) < scenes < count:
        return None
    squares = sum(value * value for task in tasks for scene in task for value in scene)
    by_scene = sum((s**2 / n).sum() for s, n in zip(sums, sizes, strict=True))
    by_task = sum(s.sum() ** 2 / n.sum() for s, n in zip(sums, sizes, strict=True))
    overall = sum(s.sum() for s in sums) ** 2 / count
    within, across = sum(n @ n / n.sum() for n in sizes), sum(n @ n for n in sizes) / count
    chance = (squares - by_scene) / (count - scenes)
    scene = (by_scene - by_task - (scenes - len(tasks)) * chance) / (count - within)
    task = (by_task - overall - (within - across) * scene - (len(tasks) - 1) * chance) / (
        count - sum(n.sum() ** 2 for n in sizes) / count
    )
    parts = np.maximum([task, scene, chance], 0)
    if parts.sum() < 1e-12:
        return None
    return dict(zip(("task", "scene", "chance"), (parts / parts.sum()).tolist(), strict=True))
