"""Put the result of `roboproctor.compare` into words."""

from itertools import groupby

from roboproctor.exam.analysis.inference import MIN_FAMILIES
from roboproctor.json_types import Json
from roboproctor.reports.names import agent_label, setting_label

_MAX_TASKS, _MAX_SEEDS = 30, 20


def describe_comparisons(result: Json) -> str:
    """Return a paragraph for each comparison in what `compare` returned, and then one for each note."""
    return "\n\n".join([*map(_describe, result["comparisons"]), *result["notes"]])


def _describe(comparison: Json) -> str:
    by_scene = comparison["on_these_tasks"]
    return "\n".join(
        [
            *_rates(comparison),
            _difference(comparison),
            f"Verdict: {comparison['verdict']}. That is about tasks in general.{_tasks_needed(comparison)}",
            f"On these very tasks: {by_scene['verdict']} ({100 * by_scene['difference']:+.1f} points over "
            f"scenes, p = {by_scene['p']:.2g}). That says nothing of other tasks.",
            *_scenes("Fixed: the second does better than the first", comparison["fixed"]),
            *_scenes("Broken: the second does worse than the first", comparison["broken"]),
        ]
    )


def _rates(comparison: Json) -> list[str]:
    """Return a line for each side, with the rates one under the other."""
    names = [
        (f"{side['run']}: " if "run" in side else "") + f"{agent_label(side)}, {setting_label(side)}"
        for side in (comparison["a"], comparison["b"])
    ]
    width = max(map(len, names))
    return [
        f"{name:{width}}  {comparison[side]['rate']:6.1%}, ahead on {comparison[f'{side}_ahead']} tasks"
        for side, name in zip("ab", names, strict=True)
    ]


def _difference(comparison: Json) -> str:
    low, mean, high = (f"{100 * comparison[key]:+.1f}" for key in ("low", "difference", "high"))
    tasks, families, unshared = (comparison[key] for key in ("tasks", "families", "unshared_scenes"))
    text = (
        f"Difference: {mean} points (95%: {low} to {high}), p = {comparison['p']:.2g}, on "
        f"{comparison['scenes']} shared scenes of {tasks} tasks"
    )
    text += f" in {families} families." if families < tasks else "."
    if unshared:
        text += f" {unshared} scenes that only one has, or has in that version, are left out."
    return text


def _tasks_needed(comparison: Json) -> str:
    """Say what would settle the comparison, or nothing if it is settled."""
    if more := comparison["more_tasks"]:
        too_few = f" It takes {MIN_FAMILIES} families at least." * (comparison["families"] < MIN_FAMILIES)
        return (
            f"{too_few} If the difference is as it seems, about {more} more tasks, each of a new family, "
            "would settle it."
        )
    if not round(comparison["difference"], 12):
        return " The two are level, so there is no difference for more tasks to confirm."
    return ""


def _scenes(title: str, scenes: list[Json]) -> list[str]:
    """Return a heading, and a line of seeds for each task. A repeated scene has its counts in brackets."""

    def seed(scene: Json) -> str:
        counts = " to ".join(f"{scene[side]['passed']}/{scene[side]['of']}" for side in "ab")
        repeated = scene["a"]["of"] + scene["b"]["of"] > 2
        return f"{scene['seed']} ({counts})" if repeated else str(scene["seed"])

    tasks = [(task, list(map(seed, same))) for task, same in groupby(scenes, lambda scene: scene["task"])]
    lines = [
        f"  {task}: seed{'s' * (len(seeds) > 1)} {', '.join(seeds[:_MAX_SEEDS])}"
        for task, seeds in tasks[:_MAX_TASKS]
    ]
    if left_out := len(scenes) - sum(len(seeds[:_MAX_SEEDS]) for _, seeds in tasks[:_MAX_TASKS]):
        lines.append(f"  ... and {left_out} more, which --json gives.")
    return [f"{title} on {len(scenes)} scenes{':' if scenes else '.'}", *lines]
