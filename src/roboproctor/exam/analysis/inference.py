"""Confidence intervals and tests in which families of tasks, not attempts, are the independent unit.

docs/analysis.md describes the methods.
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
"""The standard normal quantile for a power of 80%."""
_EXACT_UP_TO, _FLIPS = 20, 20_000
_MAX_ADDITIONS = 300_000_000


def _t_95(samples: int) -> float:
    """Return Student's quantile for a two-sided 95% interval of the mean of so many samples."""
    from scipy.special import stdtrit  # Slow to import, and often not needed.

    return float(stdtrit(samples - 1, 1 - ALPHA / 2))


def clustered(trials: Iterable[tuple[str, float]], families: Mapping[str, str] | None = None) -> Json:
    """Return the mean of some trials, with a 95% interval that is clustered by family.

    The interval is Wilson's, on the number of independent trials that would give the variance that is seen
    between the families. With only one task, its trials count as independent.

    Args:
        trials: A task and a value from 0 to 1, for each trial.
        families: Each task's family. By default, each task is a family of its own.

    Returns:
        `rate`, `low` and `high`, which are None with no trials; `of`, the number of trials; and the numbers
        of `tasks` and `families`.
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
    count, tasks, clusters = sizes.sum(), len(by_task), len(by_family)
    rate = min(1.0, hits.sum() / count)
    # Kish's effective size is the floor: it is right if all of a family's attempts end alike.
    effective = count**2 / (sizes @ sizes) if tasks > 1 else count
    if clusters > 1 and 0 < rate < 1:
        variance = clusters / (clusters - 1) * ((hits - rate * sizes) ** 2).sum() / count**2
        from_variance = min(count, rate * (1 - rate) / variance) if variance else count
        effective = max(effective, from_variance * (Z_95 / _t_95(clusters)) ** 2)
    low, high = wilson(float(rate * effective), float(effective))
    return {
        "rate": float(rate),
        "low": low,
        "high": high,
        "of": int(count),
        "tasks": tasks,
        "families": clusters,
    }


def commonest_share(answers: Iterable[tuple[str, Hashable]]) -> float | None:
    """Return the accuracy of always guessing each task's commonest answer.

    Args:
        answers: A task and the true answer, for each question. With none, the result is None.
    """
    counts: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for task, answer in answers:
        counts[task][answer] += 1
    total = sum(count.total() for count in counts.values())
    return sum(max(count.values()) for count in counts.values()) / total if total else None


def sign_flip_p(differences: Sequence[float]) -> float:
    """Return the two-sided p-value of a sign-flip test: how often random signs give as large a sum.

    If the differences are all of one size, this is McNemar's exact test. Otherwise it is exact for up to 20
    differences that are not 0, and estimated from seeded random flips for more.
    """
    values = np.array([difference for difference in differences if abs(difference) > 1e-12])
    sizes, observed = np.abs(values), abs(values.sum()) - 1e-9
    if not len(values):
        return 1.0
    if np.ptp(sizes) < 1e-12:
        fewer = min((values > 0).sum(), (values < 0).sum())
        return min(1.0, sum(math.comb(len(values), k) for k in range(fewer + 1)) / (1 << len(values) - 1))
    if len(values) <= _EXACT_UP_TO:
        sums = np.zeros(1)
        for size in sizes:
            sums = np.concatenate([sums - size, sums + size])
        return float((np.abs(sums) >= observed).mean())
    generator = np.random.default_rng(0)
    distinct, counts = np.unique(sizes.round(12), return_counts=True)
    drawn = sum(
        size * (2 * generator.binomial(count, 0.5, _FLIPS) - count)
        for size, count in zip(distinct, counts, strict=True)
    )
    return float(((np.abs(drawn) >= observed).sum() + 1) / (_FLIPS + 1))


def scene_test(scenes: Sequence[tuple[Sequence[bool], Sequence[bool]]]) -> tuple[float, float]:
    """Test whether two sides differ on the scenes that they share.

    Each scene counts once, with as many repeats on each side as both have. If the sides are alike, they can
    then be swapped at any scene. That makes the sign-flip test exact, however the repeats of a scene depend
    on each other.

    Args:
        scenes: For each scene, whether each attempt of the first side and of the second passed, in order of
            repeat.

    Returns:
        The mean difference in the share that passed, first minus second, and its two-sided p-value.
    """
    counts = [(sum(a[:n]) - sum(b[:n]), n) for a, b in scenes if (n := min(len(a), len(b)))]
    scale = math.lcm(*(n for gap, n in counts if gap))
    gaps = [gap * (scale // n) for gap, n in counts if gap]
    mean, total = sum(gaps) / (scale * len(counts)), sum(map(abs, gaps))
    if len(gaps) * total > _MAX_ADDITIONS:
        return mean, sign_flip_p([gap / scale for gap in gaps])
    chances = np.zeros(total + 1)  # Of each sum of the gaps that come out positive.
    chances[0], reach = 1.0, 1
    for size in map(abs, gaps):
        chances[:reach] /= 2
        chances[size : reach + size] += chances[:reach].copy()
        reach += size
    return mean, min(1.0, 2 * float(chances[: (total - abs(sum(gaps))) // 2 + 1].sum()))


def paired(differences: Sequence[float], grain: float) -> Json:
    """Estimate a mean paired difference, and test whether it is 0.

    Args:
        differences: One difference in rate for each family, from -1 to 1.
        grain: The smallest difference that a family could show. Its square is added to the sum of squares, so
            that a few families that happen to agree do not give an interval of no width.

    Returns:
        `difference`, with the `low` and `high` of Student's 95% interval; `p`, of the sign-flip test;
        `settled`, whether both rule out 0; and `more_tasks`, about how many more families would give a power
        of 80%, or None if it is settled or the difference is 0.
    """
    families, mean = len(differences), float(np.mean(differences))
    scatter = float(np.sum((np.array(differences) - mean) ** 2))
    spread = math.sqrt((scatter + (grain if scatter > 1e-12 else 1) ** 2) / max(1, families - 1))
    half = _t_95(families) * spread / math.sqrt(families) if families > 1 else 2.0
    p = sign_flip_p(differences)
    settled, more = p < ALPHA and abs(mean) > half, None
    if not settled and abs(mean) > 1e-12:
        for_power = ((Z_95 + _Z_POWER) * spread / mean) ** 2
        for_signs = MIN_FAMILIES * families / np.count_nonzero(differences)
        more = max(1, math.ceil(max(for_power, for_signs)) - families)
    return {
        "difference": mean,
        "low": max(-1.0, mean - half),
        "high": min(1.0, mean + half),
        "p": p,
        "settled": settled,
        "more_tasks": more,
    }


def variance_components(tasks: Sequence[Sequence[Sequence[float]]]) -> dict[str, float] | None:
    """Split the variance of outcomes between `task`, `scene` and `chance`, by a nested ANOVA.

    This is Henderson's first method, so groups may differ in size. A negative estimate counts as 0.

    Args:
        tasks: For each task, for each of its scenes, the value of each repeat.

    Returns:
        The three shares, which add up to 1. None if the values do not vary, or if there are not two tasks,
        two scenes of some task, and two repeats of some scene.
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
