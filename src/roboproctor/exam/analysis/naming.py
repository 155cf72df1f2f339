"""Label agents and conditions that differ, so that no analysis pools them."""

from collections.abc import Iterable, Sequence
from typing import Any

from roboproctor.exam.analysis.attempts import AttemptFacts, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN, Identity, short_hash
from roboproctor.exam.analysis.shipped import current_family
from roboproctor.exam.analysis.versions import changed_code_warnings, label_versions

_AGENT_FIELDS = tuple(field for field in Identity._fields if field not in ("time_limit", "fingerprint"))
"""The fields that go into an agent's name. The time limit goes into `limits` instead."""
_HASH_DIGITS, _MAX_PACKAGES = 6, 2


def label_differences(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Set each attempt's `agent`, `limits`, versions and `family`, in place.

    A name stays plain unless something differs, and then says what, as in "agent.py [model big]".

    Returns:
        A note on each difference that was found.
    """
    notes = _label_limits(attempts) + label_versions(attempts)
    for name, group in grouped(attempts, lambda a: a.name).items():
        if fields := _label_agents(name, group):
            notes.append(f"The attempts of {name} differ in {_field_list(fields)}, and are shown apart.")
    _assign_families(attempts)
    return notes + changed_code_warnings(attempts)


def _field_list(fields: Iterable[str]) -> str:
    return " and ".join(field.replace("_", " ") for field in fields)


def _field_label(field: str, value: Any) -> str:
    if value is None:
        value = "default" if field == "effort" else "none"
    text = "unknown" if value == UNKNOWN else f"{value:.12g}" if isinstance(value, float) else value
    return f"{field.replace('_', ' ')} {text}"


def _label_limits(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Put the time limit, slowdown and isolation in `limits` where they differ. Return notes."""
    fields = ("time_limit", "slowdown", "isolation")
    found = {(a.identity.time_limit, a.slowdown, a.isolation) for a in attempts}
    differing = [at for at in range(len(fields)) if len({values[at] for values in found} - {None}) > 1]
    labels = {
        values: ", ".join(_field_label(fields[at], values[at]) for at in differing if values[at] is not None)
        for values in found
    }
    for attempt in attempts:
        attempt.limits = labels[attempt.identity.time_limit, attempt.slowdown, attempt.isolation]
    named = _field_list(fields[at] for at in differing)
    return [f"Attempts differ in {named}, and are shown apart."] if differing else []


def _label_agents(name: str, attempts: Sequence[AttemptFacts]) -> list[str]:
    """Add to the name of agents that share `name` how they differ. Return the fields that do."""
    identities = {attempt.identity for attempt in attempts}
    if len(identities) == 1:
        return []
    # An attempt with no verdict is in no rate, so it can safely join the one agent that it may belong to.
    rated = {attempt.identity for attempt in judged(attempts)}
    stands_for = {identity: identity for identity in identities}
    for identity in identities - rated:
        if UNKNOWN in identity and len(owners := [one for one in rated if one.matches(identity)]) == 1:
            stands_for[identity] = owners[0]
    distinct = sorted(set(stands_for.values()), key=repr)
    fields = _distinguishing_fields(distinct)
    columns = [_short_values(field, [getattr(one, field) for one in distinct]) for field in fields]
    names = {}
    for at, identity in enumerate(distinct):
        labels = (_field_label(field, column[at]) for field, column in zip(fields, columns, strict=True))
        names[identity] = f"{name} [{', '.join(labels)}]"
    for attempt in attempts if fields else ():
        attempt.agent = names[stands_for[attempt.identity]]
    return fields


def _distinguishing_fields(identities: Sequence[Identity]) -> list[str]:
    """Return the fields that are known to differ, and enough others to tell all apart."""

    def count_distinct(fields: Sequence[str]) -> int:
        return len({tuple(getattr(one, field) for field in fields) for one in identities})

    fields = [
        field for field in _AGENT_FIELDS if len({getattr(one, field) for one in identities} - {UNKNOWN}) > 1
    ]
    for field in sorted(
        _AGENT_FIELDS, key=lambda field: all(getattr(one, field) in (None, UNKNOWN) for one in identities)
    ):
        if count_distinct([*fields, field]) > count_distinct(fields):
            fields.append(field)
    timed = [*fields, "time_limit"]  # It changes the fingerprint too, but `limits` already shows it.
    return fields + ["fingerprint"] * (count_distinct([*timed, "fingerprint"]) > count_distinct(timed))


def _short_values(field: str, values: Sequence[Any]) -> Sequence[Any]:
    """Shorten the values of one field, unless that would make two different ones equal."""
    known = set(values) - {None, UNKNOWN}
    if field in ("program", "fingerprint"):
        short = {value: value[:_HASH_DIGITS] for value in known}
    elif field in ("packages", "package_content") and known:
        common = set.intersection(*(set((value or "").split()) for value in values if value != UNKNOWN))
        short = {
            value: _describe_packages([one for one in value.split() if one not in common]) for value in known
        }
    elif field == "server":
        short = {value: value.partition("://")[2] or value for value in known}
    else:
        return values
    return [short.get(value, value) for value in values] if len(set(short.values())) == len(known) else values


def _describe_packages(own: Sequence[str]) -> str:
    """Describe the packages that only one agent has, each as NAME==VERSION or NAME=HASH."""
    first = [one if "==" in one else one[: one.find("=") + 1 + _HASH_DIGITS] for one in own[:_MAX_PACKAGES]]
    rest = own[_MAX_PACKAGES:]
    return " ".join(first + [f"and {len(rest)} more ({short_hash(*rest)[:4]})"] * bool(rest)) or "no others"


def _assign_families(attempts: Sequence[AttemptFacts]) -> None:
    """Give each task one family: that of its latest version, or else the shipped task's."""
    stated = {(a.exam_version or 0, a.task_version or 0, a.task, a.family) for a in attempts if a.family}
    families = {task: family for _, _, task, family in sorted(stated)}
    for attempt in attempts:
        if attempt.task not in families:
            families[attempt.task] = current_family(attempt.task)
        attempt.family = families[attempt.task]
