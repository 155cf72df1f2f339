"""Two agents, models, harnesses or settings, paired on the scenes that both have a verdict on."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from roboproctor.analysis.attempts import Attempt, grouped, judged
from roboproctor.analysis.inference import paired
from roboproctor.analysis.sources import Sources, read_attempts
from roboproctor.errors import BadInput

CANNOT_TELL = "cannot tell"
_HELD_STILL = {
    "agent": ("setting", "limits"),
    "setting": ("agent",),
    "model": ("harness", "setting", "limits"),
    "harness": ("model", "setting", "limits"),
    "limits": ("agent", "setting"),
    "agent/setting": (),
}
"""By what may be compared, what must be the same on both sides."""


def compare(
    sources: Sources, a: str, b: str, *, setting: str | None = None, agent: str | None = None
) -> dict[str, Any]:
    """What `roboproctor compare --json` prints: a comparison for each condition that `a` and `b` share."""
    every, notes = read_attempts(sources)
    attempts = [x for x in every if setting in (None, x.setting) and agent in (None, x.agent)]
    if a == b:
        raise BadInput(f"Both sides are {a}. Name two different agents, models, harnesses or settings.")
    kind = next((kind for kind in _HELD_STILL if {a, b} <= {_value(x, kind) for x in attempts}), None)
    if kind is None:
        agents, settings = (
            ", ".join(sorted({_value(x, k) for x in every})[:30]) for k in ("agent", "setting")
        )
        raise BadInput(
            f"{a!r} and {b!r} are not two agents, models, harnesses or settings here, nor two of the form "
            f"AGENT/SETTING. The agents are: {agents}. The settings are: {settings}."
        )
    if not (found := list(_comparisons(judged(attempts), kind, a, b))):
        held = " and ".join(_HELD_STILL[kind]) or "seeds"
        raise BadInput(
            f"{a} and {b} have no scene in common with the same {held}. Run both on the same scenes."
        )
    return {"a": a, "b": b, "compared": kind, "comparisons": found, "notes": notes}


def _value(attempt: Attempt, field: str) -> str:
    return "/".join(getattr(attempt, part) or "" for part in field.split("/"))


def _comparisons(attempts: Sequence[Attempt], kind: str, a: str, b: str) -> Iterator[dict[str, Any]]:
    for held, group in grouped(
        attempts, lambda x: tuple(_value(x, field) for field in _HELD_STILL[kind])
    ).items():
        # A side may still hold several entrants, such as one model at two efforts. They are never pooled.
        ones, others = (
            grouped((x for x in group if _value(x, kind) == side), lambda x: (x.agent, *x.condition))
            for side in (a, b)
        )
        for one in ones.values():
            for other in others.values():
                if result := _on_shared_scenes(one, other):
                    better = a if result["difference"] > 0 else b
                    verdict = f"{better} is better" if result.pop("settled") else CANNOT_TELL
                    yield dict(zip(_HELD_STILL[kind], held, strict=True)) | result | {"verdict": verdict}


def _on_shared_scenes(one: Sequence[Attempt], other: Sequence[Attempt]) -> dict[str, Any] | None:
    sides = [grouped(side, lambda x: x.scene) for side in (one, other)]
    scenes = sides[0].keys() & sides[1].keys()
    if not scenes:
        return None
    by_task: dict[str, list[list[float]]] = {}
    for scene in sorted(scenes):
        by_task.setdefault(scene[0], []).append([fmean(x.passed for x in side[scene]) for side in sides])
    rates = [[fmean(column) for column in zip(*pairs, strict=True)] for pairs in by_task.values()]
    differences = [first - second for first, second in rates]
    attempts_a_task = max(sum(len(side[scene]) for scene in scenes) for side in sides) / len(rates)
    return {
        **{
            name: {
                "agent": side[0].agent,
                "setting": side[0].setting,
                "limits": side[0].limits,
                "rate": fmean(column),
            }
            for name, side, column in zip("ab", (one, other), zip(*rates, strict=True), strict=True)
        },
        "tasks": len(rates),
        "scenes": len(scenes),
        "unshared_scenes": len(sides[0].keys() ^ sides[1].keys()),
        "a_ahead": sum(difference > 1e-12 for difference in differences),
        "b_ahead": sum(difference < -1e-12 for difference in differences),
        **paired(differences, 1 / attempts_a_task),
    }
