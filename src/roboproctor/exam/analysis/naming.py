"""Give what differs different names, which say how it differs, so that no analysis pools it."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN, Identity, short_hash
from roboproctor.exam.analysis.shipped import present_family

Edition = tuple[int | None, str, int | None]
"""The exam's version, a task, and that task's version."""

_NAMED = tuple(field for field in Identity._fields if field not in ("time_limit", "fingerprint"))
"""The fields that go into an agent's name. The time limit stands with the setting, under `limits`."""
_HASH_DIGITS, _MOST_PACKAGES, _MOST_TASKS = 6, 2, 5


def set_apart(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Fill in each attempt's `agent`, `limits` and `family`. Returns a note on each difference."""
    notes = _name_limits(attempts) + _name_editions(attempts)
    for name, group in grouped(attempts, lambda a: a.name).items():
        if fields := _name_agents(name, group):
            notes.append(f"The attempts of {name} differ in {_joined(fields)}, and are shown apart.")
    _settle_families(attempts)
    return notes + _changed_code(attempts)


def _joined(fields: Iterable[str]) -> str:
    return " and ".join(field.replace("_", " ") for field in fields)


def _part(field: str, value: Any) -> str:
    if value is None:
        value = "default" if field == "effort" else "none"
    text = "unknown" if value == UNKNOWN else f"{value:.12g}" if isinstance(value, float) else value
    return f"{field.replace('_', ' ')} {text}"


def _name_limits(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Label the time limit, the slowdown and the isolation, where they differ."""
    fields = ("time_limit", "slowdown", "isolation")
    found = {(a.identity.time_limit, a.slowdown, a.isolation) for a in attempts}
    differing = [at for at in range(len(fields)) if len({values[at] for values in found} - {None}) > 1]
    labels = {
        values: ", ".join(_part(fields[at], values[at]) for at in differing if values[at] is not None)
        for values in found
    }
    for attempt in attempts:
        attempt.limits = labels[attempt.identity.time_limit, attempt.slowdown, attempt.isolation]
    named = _joined(fields[at] for at in differing)
    return [f"Attempts differ in {named}, and are shown apart."] if differing else []


def edition_of(attempt: AttemptFacts) -> Edition:
    return attempt.exam_version, attempt.task, attempt.task_version


def name_editions(editions: Collection[Edition]) -> dict[Edition, str]:
    """Labels that keep versions of the exam, and of any one task, apart. They are empty if none differ.

    Each task's latest version shares a label with the tasks that have only one, its version before that
    shares the next label, and so on. So tasks that differ only from each other stay together.
    """
    versions: dict[int | None, dict[str, list[int | None]]] = defaultdict(lambda: defaultdict(list))
    for exam, task, version in sorted(editions, key=lambda edition: -(edition[2] or 0)):
        versions[exam][task].append(version)
    labels = {}
    for exam, of_task in versions.items():
        changed = [task for task, found in of_task.items() if len(found) > 1]
        for task, found in of_task.items():
            for age in range(len(found)):
                parts = [f"exam version {exam or 'unknown'}"] * (len(versions) > 1)
                if len(changed) == 1:
                    which = changed[0] if len(of_task) > 1 else "task"
                    parts.append(f"{which} version {of_task[changed[0]][age] or 'unknown'}")
                elif changed:
                    parts.append(f"task versions {age} before the latest" if age else "latest task versions")
                labels[exam, task, found[age]] = ", ".join(parts)
    return labels


def _name_editions(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Label the versions. An attempt that states none takes the others', if they agree."""
    stated = set(map(edition_of, attempts))
    exams = {exam for exam, _, _ in stated} - {None}
    only_exam = next(iter(exams)) if len(exams) == 1 else None
    versions: dict[tuple[int | None, str], set[int]] = defaultdict(set)
    for exam, task, version in stated:
        versions[exam or only_exam, task].update([version] if version else [])
    assumed = 0
    for attempt in attempts:
        attempt.exam_version = attempt.exam_version or only_exam
        known = versions[attempt.exam_version, attempt.task] if attempt.task_version is None else None
        if known and (len(known) == 1 or attempt.outcome == MISSING):
            attempt.task_version = max(known)
            assumed += attempt.outcome != MISSING and attempt.exam_version != 1
    labels = name_editions(set(map(edition_of, attempts)))
    if any(labels.values()):
        for attempt in attempts:
            attempt.edition = labels[edition_of(attempt)]
            attempt.limits = sys.intern(", ".join(filter(None, (attempt.limits, attempt.edition))))
    changed = sorted(
        f"{task} ({', '.join(map(str, sorted(found)))})"
        for (_, task), found in versions.items()
        if len(found) > 1
    )
    more = f" and {len(changed) - _MOST_TASKS} more" * (len(changed) > _MOST_TASKS)
    notes = {
        "Attempts differ in exam version, and are shown apart.": len(exams) > 1,
        f"Tasks were sat in different versions, which are shown apart: {', '.join(changed[:_MOST_TASKS])}"
        f"{more}. Tasks with one version stand with the latest.": changed,
        f"{assumed} attempts state no task version, and are taken to have that of the others.": assumed,
    }
    return [note for note, due in notes.items() if due]


def _name_agents(name: str, attempts: Sequence[AttemptFacts]) -> list[str]:
    """Add to `name` how its agents differ. Returns the fields in which they do."""
    identities = {attempt.identity for attempt in attempts}
    if len(identities) == 1:
        return []
    # What has no verdict is in no rate, so it can safely join the one agent that it may belong to.
    rated = {attempt.identity for attempt in judged(attempts)}
    stands_for = {identity: identity for identity in identities}
    for identity in identities - rated:
        if UNKNOWN in identity and len(owners := [one for one in rated if one.may_be(identity)]) == 1:
            stands_for[identity] = owners[0]
    distinct = sorted(set(stands_for.values()), key=repr)
    fields = _differing(distinct)
    columns = [_shown(field, [getattr(one, field) for one in distinct]) for field in fields]
    names = {
        one: f"{name} [{', '.join(_part(f, column[at]) for f, column in zip(fields, columns, strict=True))}]"
        for at, one in enumerate(distinct)
    }
    for attempt in attempts if fields else ():
        attempt.agent = names[stands_for[attempt.identity]]
    return fields


def _differing(identities: Sequence[Identity]) -> list[str]:
    """Every field that is known to differ, and as few more as tell the rest apart."""

    def kinds(fields: Sequence[str]) -> int:
        return len({tuple(getattr(one, field) for field in fields) for one in identities})

    fields = [field for field in _NAMED if len({getattr(one, field) for one in identities} - {UNKNOWN}) > 1]
    for field in sorted(
        _NAMED, key=lambda field: all(getattr(one, field) in (None, UNKNOWN) for one in identities)
    ):
        if kinds([*fields, field]) > kinds(fields):
            fields.append(field)
    timed = [*fields, "time_limit"]  # Which changes the fingerprint too, and is shown elsewhere.
    return fields + ["fingerprint"] * (kinds([*timed, "fingerprint"]) > kinds(timed))


def _shown(field: str, values: Sequence[Any]) -> Sequence[Any]:
    """Short forms of one field's values, which differ wherever the values do."""
    known = set(values) - {None, UNKNOWN}
    if field in ("program", "fingerprint"):
        short = {value: value[:_HASH_DIGITS] for value in known}
    elif field in ("packages", "package_content") and known:
        common = set.intersection(*(set((value or "").split()) for value in values if value != UNKNOWN))
        short = {value: _packages([one for one in value.split() if one not in common]) for value in known}
    elif field == "server":
        short = {value: value.partition("://")[2] or value for value in known}
    else:
        return values
    return [short.get(value, value) for value in values] if len(set(short.values())) == len(known) else values


def _packages(own: Sequence[str]) -> str:
    """The packages that an agent does not share with the others, as NAME==VERSION or NAME=HASH."""
    first = [one if "==" in one else one[: one.find("=") + 1 + _HASH_DIGITS] for one in own[:_MOST_PACKAGES]]
    rest = own[_MOST_PACKAGES:]
    return " ".join(first + [f"and {len(rest)} more ({short_hash(*rest)[:4]})"] * bool(rest)) or "no others"


def _settle_families(attempts: Sequence[AttemptFacts]) -> None:
    """Give each task one family: that of its latest version, or else the shipped task's."""
    stated = {(a.exam_version or 0, a.task_version or 0, a.task, a.family) for a in attempts if a.family}
    families = {task: family for _, _, task, family in sorted(stated)}
    for attempt in attempts:
        if attempt.task not in families:
            families[attempt.task] = present_family(attempt.task)
        attempt.family = families[attempt.task]


def _changed_code(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Warn where a task's code changed and its version did not. The change may be only to a comment."""
    codes: dict[tuple[str, Edition], set[str]] = defaultdict(set)
    for suite, edition, code in {(a.suite, edition_of(a), a.fingerprint) for a in attempts}:
        codes[suite, edition].update([code] if code else [])
    return [
        f"The code of {suite} changed between attempts at one version of a task, which are pooled. If its "
        "scenes or checks changed, raise the task's version."
        for suite in sorted({suite for (suite, _), found in codes.items() if len(found) > 1})
    ]
