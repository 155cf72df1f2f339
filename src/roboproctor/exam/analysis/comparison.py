"""Compare two agents, settings or runs, on the scenes on which both have a verdict."""

import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.analysis.attempts import AttemptFacts, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.exam.analysis.pairing import on_shared_scenes
from roboproctor.exam.analysis.reporting import rate_warnings
from roboproctor.exam.analysis.sides import Sides, full_name, sides_by_name, sides_by_run
from roboproctor.exam.analysis.source_paths import Sources, paths_of
from roboproctor.exam.analysis.sources import read_attempts
from roboproctor.exam.analysis.versions import version_labels, versions_of
from roboproctor.host.paths import PathLike, user_path
from roboproctor.json_types import Json


def compare(
    sources: Sources, a: PathLike, b: PathLike, *, setting: str | None = None, agent: str | None = None
) -> Json:
    """Test which of two agents, settings or runs does better on the scenes that they share.

    `compare("runs/a", "standard", "privileged")` compares two settings within a run, and
    `compare([], "runs/before", "runs/after")` two runs. docs/analysis.md describes the tests.

    Args:
        sources: One or more run folders or tables, in which `a` and `b` are looked up. Give an empty list if
            `a` and `b` are themselves runs.
        a: The first side: an agent, model, harness, effort, setting or limit as `report` names it, or
            "AGENT/SETTING", or the path of a run or table.
        b: The second side, of the same kind. With two sources, giving one agent's name as both `a` and `b`
            compares its attempts in the first source with those in the second.
        setting: Compare only attempts in this setting.
        agent: Compare only this agent's attempts.

    Returns:
        What `roboproctor compare --json` prints: `a` and `b` as given; `compared`, the kind of thing that
        they are; `notes`; and `comparisons`, with one entry for each condition that the sides share. An entry
        has:

        - `a`, `b`: each side's `agent`, `setting`, `limits` and `rate`.
        - `scenes`, `tasks`, `families`: how many were paired. `unshared_scenes` were left out.
        - `a_ahead`, `b_ahead`: on how many tasks each side did better.
        - `difference`, `low`, `high`, `p`: a's rate minus b's, its 95% interval, and the p-value.
        - `verdict`: which side is better on tasks in general, or "cannot tell".
        - `more_tasks`: about how many more families would settle that, or None.
        - `on_these_tasks`: the `difference`, `p` and `verdict` for just the tasks that were sat.
        - `fixed`, `broken`: the scenes on which b did better, and worse, than a.

    Raises:
        BadInput: If a source cannot be read, a name is not found, or the sides share no scene.
    """
    paths, a, b = paths_of(sources), os.fspath(a), os.fspath(b)
    runs = [user_path(side).resolve() for side in (a, b) if side and "\0" not in side and len(side) < 4000]

    def wanted(x: AttemptFacts) -> bool:
        shown = (None, x.setting, f"{x.setting} [{x.limits}]")
        return setting in shown and agent in (None, x.agent, x.name)

    if not paths or (len(runs) == 2 and set(paths) <= set(runs) and all(map(os.path.exists, runs))):
        sides, notes = sides_by_run(runs, (a, b), wanted)
    elif a == b and len(paths) == 2:
        shown = [os.path.relpath(path) for path in paths]
        sides, notes = sides_by_run(
            paths, (shown[0], shown[1]), lambda x: wanted(x) and a in (x.agent, x.name)
        )
    else:
        every, notes = read_attempts(paths)
        sides = sides_by_name(every, [x for x in every if wanted(x)], a, b)
    comparisons = list(_comparisons(sides, True)) or list(_comparisons(sides, False))
    if not comparisons:
        raise BadInput(_explain_no_pairs(sides, paths))
    notes += rate_warnings([*sides.ones, *sides.others])
    return {"a": a, "b": b, "compared": sides.kind.compared, "comparisons": comparisons, "notes": notes}


def _limits_without_versions(x: AttemptFacts) -> str:
    return x.limits.removesuffix(x.version_label).removesuffix(", ")


def _field_text(x: AttemptFacts, field: str) -> str:
    value = getattr(x.identity if field in ("harness", "model") else x, field)
    return "" if value in (None, UNKNOWN) else str(value)


def _same_limits(x: AttemptFacts, y: AttemptFacts, same_isolation: bool) -> bool:
    pairs = [(x.slowdown, y.slowdown), *[(x.isolation, y.isolation)] * same_isolation]
    same_time = x.identity.time_limit == y.identity.time_limit
    return same_time and all(ours == theirs or None in (ours, theirs) for ours, theirs in pairs)


def _names_a_version(name: str, attempts: Sequence[AttemptFacts]) -> bool:
    labels = {x.version_label for x in attempts} - {""}
    return any(part in name for label in labels for part in label.split(", "))


def _comparisons(sides: Sides, same_isolation: bool) -> Iterator[Json]:
    """Yield a comparison for each group of one side and group of the other that may be paired.

    A side may hold several groups, such as one model at two efforts. They are never pooled.
    """
    kind, labels = sides.kind, sides.labels
    # Two versions of a task are paired only if the names of both sides ask for that.
    across_versions = (
        kind.compared in ("limits", "agent/setting")
        and _names_a_version(labels[0], sides.ones)
        and _names_a_version(labels[1], sides.others)
    )
    ones, others = (
        grouped(
            judged(side),
            lambda x: (x.setting, x.limits if across_versions else _limits_without_versions(x), x.agent),
        )
        for side in (sides.ones, sides.others)
    )
    for (key, one), (other_key, other) in product(ones.items(), others.items()):
        x, y = one[0], other[0]
        if (
            (key == other_key and kind.compared != "run")
            or any(_field_text(x, field) != _field_text(y, field) for field in kind.held if field != "limits")
            or ("limits" in kind.held and not _same_limits(x, y, same_isolation))
        ):
            continue
        for version_label, ours, theirs in [("", one, other)] if across_versions else _by_version(one, other):
            if result := on_shared_scenes(ours, theirs, labels):
                for side, label, limits in zip("ab", labels, (key[1], other_key[1]), strict=True):
                    result[side]["limits"] = ", ".join(filter(None, (limits, version_label)))
                    result[side] |= {"run": label} if kind.compared == "run" else {}
                scenes = {attempt.scene for attempt in (*one, *other)}
                result["unshared_scenes"] = len(scenes) - result["scenes"]
                held = {field: _field_text(x, field) for field in kind.held}
                yield held | ({"limits": result["a"]["limits"]} if "limits" in held else {}) | result


def _by_version(
    one: Sequence[AttemptFacts], other: Sequence[AttemptFacts]
) -> Iterator[tuple[str, list[AttemptFacts], list[AttemptFacts]]]:
    """Split both sides into groups with one version of each task. Unshared versions are left out."""
    labels = version_labels(set(map(versions_of, one)) & set(map(versions_of, other)))
    ours, theirs = (
        grouped((x for x in side if versions_of(x) in labels), lambda x: labels[versions_of(x)])
        for side in (one, other)
    )
    return ((label, group, theirs[label]) for label, group in ours.items())


def _explain_no_pairs(sides: Sides, sources: Sequence[Path]) -> str:
    (a, b), held = sides.labels, [field for field in sides.kind.held if field != "name"]
    same = f"{', '.join(held)} and versions" if held else "versions"
    problem = f"{a} and {b} have no scene in common with the same {same}."
    others = {x.scene: x for x in judged(sides.others)}
    for x in judged(sides.ones):
        if (y := others.get(x.scene)) and full_name(x) != full_name(y):
            runs = sides.labels if sides.kind.compared == "run" else map(str, sources)
            command = shlex.join(["roboproctor", "compare", *runs, full_name(x), full_name(y)])
            return f"{problem} To pair them all the same, name both in full: `{command}`"
    return f"{problem} Run both on the same scenes."
