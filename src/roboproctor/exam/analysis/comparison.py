"""Two agents, settings or runs, paired on the scenes that both have a verdict on."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from roboproctor.errors import BadInput
from roboproctor.exam.analysis.attempts import AttemptFacts, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.exam.analysis.merging import merged
from roboproctor.exam.analysis.naming import edition_of, name_editions, set_apart
from roboproctor.exam.analysis.pairing import on_shared_scenes
from roboproctor.exam.analysis.reporting import cautions
from roboproctor.exam.analysis.sources import Sources, paths_of, read_attempts, read_source
from roboproctor.host.paths import PathLike, user_path
from roboproctor.json_types import Json

_MOST_NAMES = 30


class _Kind(NamedTuple):
    """One way to read the names of two sides.

    Attributes:
        names: Those that an attempt answers to.
        held: What must be the same on both sides.
    """

    compared: str
    names: Callable[[AttemptFacts], set[str | None]]
    held: tuple[str, ...]


def _parts(label: str) -> set[str | None]:
    """A label such as "model a, effort low", each of its parts, and the value that ends each part."""
    parts = label.split(", ") if label else []
    return {label, *parts, *(part.rpartition(" ")[2] for part in parts if "version" not in part)}


def _variant(a: AttemptFacts) -> set[str | None]:
    who = a.identity
    return _parts(a.agent[len(a.name) + 2 : -1]) | {who.fingerprint, who.program, who.server}


def _in_full(a: AttemptFacts) -> str:
    return f"{a.agent}/{a.setting}" + f" [{a.limits}]" * bool(a.limits)


_KINDS = (
    _Kind("agent", lambda a: {a.agent, a.name}, ("setting", "limits")),
    _Kind("setting", lambda a: {a.setting}, ("agent",)),
    _Kind("model", lambda a: {a.identity.model}, ("harness", "setting", "limits")),
    _Kind("harness", lambda a: {a.identity.harness}, ("model", "setting", "limits")),
    _Kind("effort", lambda a: {a.identity.effort}, ("harness", "model", "setting", "limits")),
    _Kind("limits", lambda a: _parts(a.limits) | {f"{a.setting} [{a.limits}]"}, ("agent", "setting")),
    _Kind("agent", _variant, ("name", "setting", "limits")),
    _Kind("agent/setting", lambda a: {f"{a.agent}/{a.setting}", f"{a.name}/{a.setting}", _in_full(a)}, ()),
)
_RUNS = _Kind("run", lambda a: set(), ("setting",))


class _Sides(NamedTuple):
    kind: _Kind
    labels: tuple[str, str]
    ones: list[AttemptFacts]
    others: list[AttemptFacts]


def compare(
    sources: Sources, a: PathLike, b: PathLike, *, setting: str | None = None, agent: str | None = None
) -> Json:
    """What `roboproctor compare --json` prints: a comparison for each condition that `a` and `b` share.

    Args:
        a, b: Two names that `report` shows, or the paths of two runs, the earlier first. With two sources,
            one agent's name for both compares its attempts in the first with those in the second.
    """
    paths, a, b = paths_of(sources), os.fspath(a), os.fspath(b)
    runs = [user_path(side).resolve() for side in (a, b) if side and "\0" not in side and len(side) < 4000]

    def wanted(x: AttemptFacts) -> bool:
        shown = (None, x.setting, f"{x.setting} [{x.limits}]")
        return setting in shown and agent in (None, x.agent, x.name)

    if not paths or (len(runs) == 2 and set(paths) <= set(runs) and all(map(os.path.exists, runs))):
        sides, notes = _two_runs(runs, (a, b), wanted)
    elif a == b and len(paths) == 2:
        shown = [os.path.relpath(path) for path in paths]
        sides, notes = _two_runs(paths, (shown[0], shown[1]), lambda x: wanted(x) and a in (x.agent, x.name))
    else:
        every, notes = read_attempts(paths)
        sides = _named(every, [x for x in every if wanted(x)], a, b)
    found = list(_comparisons(sides, True)) or list(_comparisons(sides, False))
    if not found:
        raise BadInput(_nothing_shared(sides))
    notes += cautions([*sides.ones, *sides.others])
    return {"a": a, "b": b, "compared": sides.kind.compared, "comparisons": found, "notes": notes}


def _two_runs(
    paths: Sequence[Path], labels: tuple[str, str], wanted: Callable[[AttemptFacts], bool]
) -> tuple[_Sides, list[str]]:
    if len(set(paths)) < 2 or not all(map(os.path.exists, paths)):
        raise BadInput(
            f"{labels[0]!r} and {labels[1]!r} are not two runs or tables. Give `compare BEFORE AFTER`, or "
            "`compare RUN... A B` with two agents or settings."
        )
    both = [merged([read_source(path)])[0] for path in paths]
    notes = set_apart([*both[0], *both[1]])
    ones, others = ([x for x in attempts if wanted(x)] for attempts in both)
    for label, attempts, chosen in zip(labels, both, (ones, others), strict=True):
        if not judged(chosen):
            there = ", ".join(sorted({_in_full(x) for x in judged(attempts)})[:_MOST_NAMES]) or "none at all"
            raise BadInput(f"{label} has no such attempt with a verdict. It has: {there}.")
    # An agent is set against its namesake. Only if no contestant has one is each set against each.
    contestants = [{x.name for x in side if not x.ceiling} for side in (ones, others)]
    if all(contestants) and contestants[0].isdisjoint(contestants[1]):
        ones, others = ([x for x in side if not x.ceiling] for side in (ones, others))
    namesakes = not {x.name for x in ones}.isdisjoint(x.name for x in others)
    return _Sides(_RUNS._replace(held=("name",) * namesakes + _RUNS.held), labels, ones, others), notes


def _named(every: Sequence[AttemptFacts], attempts: Sequence[AttemptFacts], a: str, b: str) -> _Sides:
    entrants = grouped(attempts, lambda x: (x.agent, x.setting, x.limits, x.identity.fingerprint or ""))
    if a == b:
        own = sorted((x for x in attempts if x.name == a), key=lambda x: x.started_at or 0)
        if len(variants := list(dict.fromkeys(x.agent for x in own))) != 2:
            choice = f" Such as: {'; '.join(variants[:_MOST_NAMES])}." * (len(variants) > 2)
            raise BadInput(
                f"Both sides are {a}. Name two different agents, models, harnesses or settings.{choice}"
            )
        a, b = variants
    for kind in _KINDS:
        ones, others = (
            [x for group in entrants.values() if side in kind.names(group[0]) for x in group]
            for side in (a, b)
        )
        if ones and others:
            return _Sides(kind, (a, b), ones, others)
    agents, settings, limits = (
        sorted({getattr(x, field) for x in every} - {""})[:_MOST_NAMES]
        for field in ("agent", "setting", "limits")
    )
    raise BadInput(
        f"{a!r} and {b!r} are not two agents, models, harnesses, efforts or settings here, nor two of the "
        f"form AGENT/SETTING. The agents are: {', '.join(agents)}. The settings are: {', '.join(settings)}."
        + f" The limits are: {'; '.join(limits)}."
        * bool(limits)
    )


def _unversioned(x: AttemptFacts) -> str:
    return x.limits.removesuffix(x.edition).removesuffix(", ")


def _value(x: AttemptFacts, field: str) -> str:
    value = getattr(x.identity if field in ("harness", "model") else x, field)
    return "" if value in (None, UNKNOWN) else str(value)


def _same_limits(x: AttemptFacts, y: AttemptFacts, isolation_too: bool) -> bool:
    pairs = [(x.slowdown, y.slowdown), *[(x.isolation, y.isolation)] * isolation_too]
    same_time = x.identity.time_limit == y.identity.time_limit
    return same_time and all(ours == theirs or None in (ours, theirs) for ours, theirs in pairs)


def _comparisons(sides: _Sides, same_isolation: bool) -> Iterator[Json]:
    """A side may hold several entrants, such as one model at two efforts. They are never pooled."""
    kind, labels = sides.kind, sides.labels
    # Two versions of a task are paired only if the names of both sides ask for that.
    across = kind.compared in ("limits", "agent/setting") and all(
        any(part in label for edition in {x.edition for x in side} if edition for part in edition.split(", "))
        for label, side in zip(labels, (sides.ones, sides.others), strict=True)
    )
    ones, others = (
        grouped(judged(side), lambda x: (x.setting, x.limits if across else _unversioned(x), x.agent))
        for side in (sides.ones, sides.others)
    )
    for (key, one), (other_key, other) in product(ones.items(), others.items()):
        x, y = one[0], other[0]
        if (
            (key == other_key and kind.compared != "run")
            or any(_value(x, field) != _value(y, field) for field in kind.held if field != "limits")
            or ("limits" in kind.held and not _same_limits(x, y, same_isolation))
        ):
            continue
        for edition, ours, theirs in [("", one, other)] if across else _by_edition(one, other):
            if result := on_shared_scenes(ours, theirs, labels):
                for side, label, limits in zip("ab", labels, (key[1], other_key[1]), strict=True):
                    result[side]["limits"] = ", ".join(filter(None, (limits, edition)))
                    result[side] |= {"run": label} if kind.compared == "run" else {}
                scenes = {attempt.scene for attempt in (*one, *other)}
                result["unshared_scenes"] = len(scenes) - result["scenes"]
                held = {field: _value(x, field) for field in kind.held}
                yield held | ({"limits": result["a"]["limits"]} if "limits" in held else {}) | result


def _by_edition(
    one: Sequence[AttemptFacts], other: Sequence[AttemptFacts]
) -> Iterator[tuple[str, list[AttemptFacts], list[AttemptFacts]]]:
    """The attempts at the versions that both sat, in groups with one version of each task."""
    labels = name_editions(set(map(edition_of, one)) & set(map(edition_of, other)))
    ours, theirs = (
        grouped((x for x in side if edition_of(x) in labels), lambda x: labels[edition_of(x)])
        for side in (one, other)
    )
    return ((label, group, theirs[label]) for label, group in ours.items())


def _nothing_shared(sides: _Sides) -> str:
    (a, b), held = sides.labels, [field for field in sides.kind.held if field != "name"]
    same = f"{', '.join(held)} and versions" if held else "versions"
    problem = f"{a} and {b} have no scene in common with the same {same}."
    others = {x.scene: x for x in judged(sides.others)}
    for x in judged(sides.ones):
        if (y := others.get(x.scene)) and _in_full(x) != _in_full(y):
            runs = shlex.join(sides.labels) if sides.kind.compared == "run" else "RUN..."
            names = shlex.join([_in_full(x), _in_full(y)])
            return f"{problem} To pair them all the same, name both in full: compare {runs} {names}"
    return f"{problem} Run both on the same scenes."
