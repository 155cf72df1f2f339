from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from roboproctor.cli import options, output

MAX_TASKS, MAX_SEEDS, LEAST_FAMILIES = 30, 20, 6
Side = Annotated[
    str,
    typer.Argument(
        help="An agent, model, harness, effort or setting, AGENT/SETTING, or a run.", show_default=False
    ),
]


def compare(
    sources: Annotated[
        list[Path], typer.Argument(metavar="[RUN|TABLE]...", default_factory=list, show_default=False)
    ],
    a: Side,
    b: Side,
    setting: Annotated[str | None, typer.Option(metavar="S", help="Only in this setting.")] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="AGENT", help="Only for this agent.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare two agents or settings on the scenes that they share, or two runs: compare BEFORE AFTER."""
    from roboproctor.exam.analysis import comparison

    found = comparison.compare(sources or [], a, b, setting=setting, agent=agent)
    if json:
        return output.print_json(found)
    print(output.printable("\n\n".join([*map(_in_words, found["comparisons"]), *found["notes"]])))
    return None


def _in_words(one: dict[str, Any]) -> str:
    from roboproctor.reports.names import agent_label, setting_label

    names = [
        (f"{side['run']}: " if "run" in side else "") + f"{agent_label(side)}, {setting_label(side)}"
        for side in (one["a"], one["b"])
    ]
    low, mean, high = (f"{100 * one[name]:+.1f}" for name in ("low", "difference", "high"))
    families, narrow = (
        f" in {one['families']} families" * (one["families"] < one["tasks"]),
        one["on_these_tasks"],
    )
    return "\n".join(
        [
            *(
                f"{name:{max(map(len, names))}}  {one[s]['rate']:6.1%}, ahead on {one[f'{s}_ahead']} tasks"
                for s, name in zip("ab", names, strict=True)
            ),
            f"Difference: {mean} points (95%: {low} to {high}), p = {one['p']:.2g}, on {one['scenes']} "
            f"shared scenes of {one['tasks']} tasks{families}."
            + f" {one['unshared_scenes']} scenes that only one has, or has in that version, are left out."
            * bool(one["unshared_scenes"]),
            f"Verdict: {one['verdict']}. That is about tasks in general.{_outlook(one)}",
            f"On these very tasks: {narrow['verdict']} ({100 * narrow['difference']:+.1f} points over "
            f"scenes, p = {narrow['p']:.2g}). That says nothing of other tasks.",
            *_scenes("Fixed: the second does better than the first", one["fixed"]),
            *_scenes("Broken: the second does worse than the first", one["broken"]),
        ]
    )


def _outlook(one: dict[str, Any]) -> str:
    if one["more_tasks"]:
        too_few = f" It takes {LEAST_FAMILIES} families at least." * (one["families"] < LEAST_FAMILIES)
        return (
            f"{too_few} If the difference is as it seems, about {one['more_tasks']} more tasks, each of a "
            "new family, would settle it."
        )
    level = not round(one["difference"], 12)
    return " The two are level, so there is no difference for more tasks to confirm." * level


def _scenes(title: str, scenes: list[dict[str, Any]]) -> list[str]:
    """A heading, and a line of seeds for each task. Repeats are counted in brackets."""

    def seed(scene: dict[str, Any]) -> str:
        counts = " to ".join(f"{scene[side]['passed']}/{scene[side]['of']}" for side in "ab")
        repeated = scene["a"]["of"] + scene["b"]["of"] > 2
        return f"{scene['seed']} ({counts})" if repeated else str(scene["seed"])

    tasks = [(task, list(map(seed, same))) for task, same in groupby(scenes, lambda scene: scene["task"])]
    lines = [
        f"  {task}: seed{'s' * (len(seeds) > 1)} {', '.join(seeds[:MAX_SEEDS])}"
        for task, seeds in tasks[:MAX_TASKS]
    ]
    left_out = len(scenes) - sum(len(seeds[:MAX_SEEDS]) for _, seeds in tasks[:MAX_TASKS])
    rest = [f"  ... and {left_out} more, which --json gives."] * bool(left_out)
    return [f"{title} on {len(scenes)} scenes{':' if scenes else '.'}", *lines, *rest]
