from pathlib import Path
from typing import Annotated, Any

import typer

from roboproctor.cli import options, output

Side = Annotated[str, typer.Argument(help="An agent, model, harness or setting, or AGENT/SETTING.")]


def compare(
    sources: Annotated[list[Path], typer.Argument(metavar="RUN|TABLE...")],
    a: Side,
    b: Side,
    setting: Annotated[str | None, typer.Option(metavar="S", help="Only in this setting.")] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="AGENT", help="Only for this agent.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare two agents or settings on the scenes that they share."""
    from roboproctor.analysis import comparison

    found = comparison.compare(sources, a, b, setting=setting, agent=agent)
    if json:
        return output.print_json(found)
    print(output.printable("\n\n".join([*map(_in_words, found["comparisons"]), *found["notes"]])))
    return None


def _in_words(one: dict[str, Any]) -> str:
    from roboproctor.viewer.sections import agent_of, setting_of

    names = [f"{agent_of(one[side])}, {setting_of(one[side])}" for side in "ab"]
    verdict = f"Verdict: {one['verdict']}."
    if one["more_tasks"]:
        verdict += f" If the difference is as it seems, about {one['more_tasks']} more tasks would settle it."
    elif not round(one["difference"], 12):
        verdict += " The two are level, so there is no difference for more tasks to confirm."
    low, mean, high = (f"{100 * one[name]:+.1f}" for name in ("low", "difference", "high"))
    return "\n".join(
        [
            *(
                f"{name:{max(map(len, names))}}  {one[s]['rate']:6.1%}, ahead on {one[f'{s}_ahead']} tasks"
                for s, name in zip("ab", names, strict=True)
            ),
            f"Difference: {mean} points (95%: {low} to {high}), p = {one['p']:.2g}, on {one['scenes']} "
            f"shared scenes of {one['tasks']} tasks."
            + f" {one['unshared_scenes']} scenes that only one has are left out."
            * bool(one["unshared_scenes"]),
            verdict,
        ]
    )
