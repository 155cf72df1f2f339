"""Find the attempts that the two sides of a comparison refer to, given their names or their runs."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from roboproctor.errors import BadInput
from roboproctor.exam.analysis.attempts import AttemptFacts, grouped, judged
from roboproctor.exam.analysis.merging import merge
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.analysis.sources import read_source

_MAX_NAMES = 30


class SideKind(NamedTuple):
    """One kind of thing that the two sides may be, such as two models or two settings.

    Attributes:
        compared: The kind's name, as the result gives it.
        names: A function that returns the names by which an attempt can be selected.
        held: The fields that must be equal for two attempts to be paired.
    """

    compared: str
    names: Callable[[AttemptFacts], set[str | None]]
    held: tuple[str, ...]


class Sides(NamedTuple):
    """The two sides of a comparison: their kind, their labels, and the attempts of the first and second."""

    kind: SideKind
    labels: tuple[str, str]
    ones: list[AttemptFacts]
    others: list[AttemptFacts]


def _label_parts(label: str) -> set[str | None]:
    """Split a label such as "model a, effort low" into itself, its parts, and the parts' values."""
    parts = label.split(", ") if label else []
    return {label, *parts, *(part.rpartition(" ")[2] for part in parts if "version" not in part)}


def _variant_names(a: AttemptFacts) -> set[str | None]:
    """Return the names that tell an attempt's agent from other agents of the same stored name."""
    in_brackets = a.agent[len(a.name) + 2 : -1]
    return _label_parts(in_brackets) | {a.identity.fingerprint, a.identity.program, a.identity.server}


def full_name(a: AttemptFacts) -> str:
    """Return the name that selects just this attempt's agent and conditions: AGENT/SETTING [LIMITS]."""
    return f"{a.agent}/{a.setting}" + f" [{a.limits}]" * bool(a.limits)


_KINDS = (
    SideKind("agent", lambda a: {a.agent, a.name}, ("setting", "limits")),
    SideKind("setting", lambda a: {a.setting}, ("agent",)),
    SideKind("model", lambda a: {a.identity.model}, ("harness", "setting", "limits")),
    SideKind("harness", lambda a: {a.identity.harness}, ("model", "setting", "limits")),
    SideKind("effort", lambda a: {a.identity.effort}, ("harness", "model", "setting", "limits")),
    SideKind(
        "limits", lambda a: _label_parts(a.limits) | {f"{a.setting} [{a.limits}]"}, ("agent", "setting")
    ),
    SideKind("agent", _variant_names, ("name", "setting", "limits")),
    SideKind(
        "agent/setting", lambda a: {f"{a.agent}/{a.setting}", f"{a.name}/{a.setting}", full_name(a)}, ()
    ),
)
"""Tried in order. The first kind under which both names select some attempts is used."""
_BY_RUN = SideKind("run", lambda a: set(), ("setting",))


def sides_by_run(
    paths: Sequence[Path], labels: tuple[str, str], wanted: Callable[[AttemptFacts], bool]
) -> tuple[Sides, list[str]]:
    """Read two runs or tables as the sides, and return them with notes on how they differ.

    Args:
        paths: The two sources.
        labels: What to call them.
        wanted: Selects the attempts to compare.
    """
    if len(set(paths)) < 2 or not all(map(os.path.exists, paths)):
        raise BadInput(
            f"{labels[0]!r} and {labels[1]!r} are not two runs or tables. Give "
            "`roboproctor compare BEFORE AFTER`, or `roboproctor compare RUN A B` with two agents or "
            "settings."
        )
    both = [merge([read_source(path)])[0] for path in paths]
    notes = label_differences([*both[0], *both[1]])
    ones, others = ([x for x in attempts if wanted(x)] for attempts in both)
    for label, attempts, chosen in zip(labels, both, (ones, others), strict=True):
        if not judged(chosen):
            names = sorted({full_name(x) for x in judged(attempts)})
            available = ", ".join(names[:_MAX_NAMES]) or "none at all"
            raise BadInput(f"{label} has no such attempt with a verdict. It has: {available}.")
    # Agents are paired by name. If the runs share no contestant's name, every pair of agents is compared.
    contestants = [{x.name for x in side if not x.ceiling} for side in (ones, others)]
    if all(contestants) and contestants[0].isdisjoint(contestants[1]):
        ones, others = ([x for x in side if not x.ceiling] for side in (ones, others))
    share_a_name = not {x.name for x in ones}.isdisjoint(x.name for x in others)
    return Sides(_BY_RUN._replace(held=("name",) * share_a_name + _BY_RUN.held), labels, ones, others), notes


def sides_by_name(every: Sequence[AttemptFacts], attempts: Sequence[AttemptFacts], a: str, b: str) -> Sides:
    """Return the sides that the names `a` and `b` select.

    If both are the name of two different agents, the sides are those two, with the earlier first.

    Args:
        every: All attempts of the sources, whose names an error lists.
        attempts: Those from which to select.
        a: The first side's name.
        b: The second side's name.
    """
    groups = grouped(attempts, lambda x: (x.agent, x.setting, x.limits, x.identity.fingerprint or ""))
    if a == b:
        same_name = sorted((x for x in attempts if x.name == a), key=lambda x: x.started_at or 0)
        if len(variants := list(dict.fromkeys(x.agent for x in same_name))) != 2:
            choice = f" Such as: {'; '.join(variants[:_MAX_NAMES])}." * (len(variants) > 2)
            raise BadInput(
                f"Both sides are {a}. Name two different agents, models, harnesses or settings.{choice}"
            )
        a, b = variants
    for kind in _KINDS:
        ones, others = (
            [x for group in groups.values() if side in kind.names(group[0]) for x in group] for side in (a, b)
        )
        if ones and others:
            return Sides(kind, (a, b), ones, others)
    agents, settings, limits = (
        sorted({getattr(x, field) for x in every} - {""})[:_MAX_NAMES]
        for field in ("agent", "setting", "limits")
    )
    raise BadInput(
        f"{a!r} and {b!r} are not two agents, models, harnesses, efforts or settings here, nor two of the "
        f"form AGENT/SETTING. The agents are: {', '.join(agents)}. The settings are: {', '.join(settings)}."
        + f" The limits are: {'; '.join(limits)}."
        * bool(limits)
    )
