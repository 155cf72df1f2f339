"""Pair two groups of attempts scene by scene, and test the difference between them."""

from collections.abc import Sequence
from statistics import fmean

from roboproctor.exam.analysis.attempts import AttemptFacts, families_of, grouped
from roboproctor.exam.analysis.inference import ALPHA, paired, scene_test
from roboproctor.json_types import Json

CANNOT_TELL = "cannot tell"
_ROUNDING = 1e-12

_Rates = tuple[float, ...]


def on_shared_scenes(
    one: Sequence[AttemptFacts], other: Sequence[AttemptFacts], labels: tuple[str, str]
) -> Json | None:
    """Compare two groups of attempts, both on tasks in general and on the tasks that were sat.

    Args:
        one: The first side's attempts, all of one agent and condition, and each with a verdict.
        other: The second side's.
        labels: What to call the sides in the verdicts.

    Returns:
        Most of an entry of the `comparisons` that `compare` describes, or None if no scene is shared.
    """
    sides = [grouped(sorted(side, key=lambda x: x.repeat), lambda x: x.scene) for side in (one, other)]
    outcomes = {
        scene: ([x.passed for x in ours], [x.passed for x in sides[1][scene]])
        for scene, ours in sides[0].items()
        if scene in sides[1]
    }
    if not outcomes:
        return None
    by_scene = {scene: tuple(map(fmean, pair)) for scene, pair in outcomes.items()}
    by_task = _means([(task, rates) for (task, _), rates in by_scene.items()])
    families = families_of(one)
    by_family = _means([(families[task], rates) for task, rates in by_task.items()])
    attempts_per_family = max(sum(len(pair[side]) for pair in outcomes.values()) for side in (0, 1)) / len(
        by_family
    )
    general = paired([first - second for first, second in by_family.values()], 1 / attempts_per_family)
    settled, (gap, p) = general.pop("settled"), scene_test(list(outcomes.values()))

    def verdict(difference: float, significant: bool) -> str:
        return f"{labels[difference < 0]} is better" if significant else CANNOT_TELL

    def changed(sign: int) -> list[Json]:
        return [
            {"task": task, "seed": seed}
            | {
                name: {"passed": sum(own), "of": len(own)}
                for name, own in zip("ab", outcomes[task, seed], strict=True)
            }
            for (task, seed), (first, second) in by_scene.items()
            if sign * (second - first) > _ROUNDING
        ]

    rates = map(fmean, zip(*by_family.values(), strict=True))
    return {
        **{
            name: {"agent": side[0].agent, "setting": side[0].setting, "limits": side[0].limits, "rate": rate}
            for name, side, rate in zip("ab", (one, other), rates, strict=True)
        },
        "tasks": len(by_task),
        "families": len(by_family),
        "scenes": len(outcomes),
        "a_ahead": sum(first - second > _ROUNDING for first, second in by_task.values()),
        "b_ahead": sum(second - first > _ROUNDING for first, second in by_task.values()),
        **general,
        "verdict": verdict(general["difference"], settled),
        "on_these_tasks": {"difference": gap, "p": p, "verdict": verdict(gap, p < ALPHA)},
        "fixed": changed(+1),
        "broken": changed(-1),
    }


def _means(rates: Sequence[tuple[str, _Rates]]) -> dict[str, _Rates]:
    """Return the mean rate of each side, for each key."""
    groups: dict[str, list[_Rates]] = {}
    for key, pair in rates:
        groups.setdefault(key, []).append(pair)
    return {key: tuple(map(fmean, zip(*pairs, strict=True))) for key, pairs in groups.items()}
