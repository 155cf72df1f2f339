"""Put sources together so that each attempt counts once, whatever their order and number.

docs/analysis.md gives the rule by which two rows are copies.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.exam.runs.planned import Slot

_Rivals = list[tuple[int, AttemptFacts]]
"""The attempts at one slot, each with the index of its source."""


class AttemptSource(NamedTuple):
    attempts: list[AttemptFacts]
    missing: list[AttemptFacts]
    notes: Sequence[str] = ()


def merged(sources: Sequence[AttemptSource]) -> tuple[list[AttemptFacts], list[str]]:
    """Each attempt once, the missing ones included, and notes on the copies."""
    slots: dict[Slot, _Rivals] = defaultdict(list)
    for index, source in enumerate(sources):
        for attempt in source.attempts:
            slots[attempt.slot].append((index, attempt))
    unrelated = _unrelated(slots.values())
    related = [{index} for index in range(len(sources))]
    attempts, copies, guessed = [], 0, 0
    for rivals in slots.values():
        if len(rivals) == 1:
            attempts.append(rivals[0][1])
            continue
        kept: list[tuple[AttemptFacts, set[int]]] = []
        for index, attempt in sorted(rivals, key=lambda rival: _fullest_first(rival[1])):
            for original, holders in kept:
                if _agree(original, attempt) and (
                    (original.id and attempt.id)
                    or not any(one == index or (one, index, attempt.name) in unrelated for one in holders)
                ):
                    holders.add(index)
                    copies, guessed = copies + 1, guessed + (not _evidence(original, attempt))
                    break
            else:
                kept.append((attempt, {index}))
        for attempt, holders in kept:
            attempts.append(attempt)
            for index in holders:
                related[index] |= holders
    notes = [f"{copies} attempts are copies of others, and are counted once."] * bool(copies)
    notes += [
        f"Of those, {guessed} have neither `attempt_id` nor `seconds`, and were taken for copies since their "
        "sources agree on every outcome. If they are different attempts, give them other repeats."
    ] * bool(guessed)
    return attempts + _still_missing(sources, slots, related), notes


def _fullest_first(a: AttemptFacts) -> tuple[Any, ...]:
    told = (a.run, a.id, a.seconds, a.method, a.place, a.stages_total)
    return [value is None for value in told], a.identity.count(UNKNOWN), -len(a.findings)


def _evidence(one: AttemptFacts, other: AttemptFacts) -> bool:
    """Whether both have something that two different attempts seldom share."""
    pairs = (one.id, other.id), (one.seconds, other.seconds), (one.started_at, other.started_at)
    return any(None not in pair for pair in pairs)


def _agree(one: AttemptFacts, other: AttemptFacts) -> bool:
    """Whether two attempts at one slot agree on all that both tell."""
    if one.outcome != other.outcome or (one.id != other.id and one.id and other.id):
        return False
    fields = ["seconds", "started_at", "isolation", "slowdown", "task_version"]
    if one.task_version and other.task_version:  # Or a table's exam version is a guess from its columns.
        fields.append("exam_version")
    if not _evidence(one, other):
        fields += ["cost_usd", "tokens", "failed_stage"]
    pairs = ((getattr(one, field), getattr(other, field)) for field in fields)
    if any(ours != theirs and ours is not None and theirs is not None for ours, theirs in pairs):
        return False
    # An older export has only the effort that the calls carried, and not the one that was asked for.
    if one.identity != other.identity and one.carried_effort == other.carried_effort is not None:
        return one.identity._replace(effort=UNKNOWN).may_be(other.identity)
    return one.identity.may_be(other.identity)


def _unrelated(slots: Iterable[_Rivals]) -> set[tuple[int, int, str]]:
    """The pairs of sources, each way and with an agent's name, whose rows without ids are not copies.

    Two runs agree on some outcomes by chance, and even on some `seconds`. So where there are only outcomes,
    one that differs shows two runs. Where there are `seconds`, most must differ.
    """
    balance, unrelated = Counter[tuple[int, int, str]](), set[tuple[int, int, str]]()
    for rivals in slots:
        for index, attempt in rivals if len(rivals) > 1 else ():
            if attempt.id or attempt.outcome == "no_verdict":  # That may have been tried again since.
                continue
            for source in {source for source, _ in rivals} - {index}:
                others = [one for at, one in rivals if at == source and one.outcome != "no_verdict"]
                keys = (index, source, attempt.name), (source, index, attempt.name)
                if any(_agree(attempt, other) for other in others):
                    balance.update(keys)
                elif any(_evidence(attempt, other) for other in others):
                    balance.subtract(keys)
                elif others:
                    unrelated.update(keys)
    return unrelated | {key for key, count in balance.items() if count < 0}


def _still_missing(
    sources: Sequence[AttemptSource], slots: dict[Slot, _Rivals], related: Sequence[set[int]]
) -> list[AttemptFacts]:
    """Those that no copy of the same run holds, each once. Another run's attempt does not stand in."""
    found = []
    for index, source in sorted(enumerate(sources), key=lambda item: not item[1].attempts):
        for attempt in source.missing:
            rivals = slots[attempt.slot]
            if not any(
                (at in related[index] or not source.attempts) and other.identity.may_be(attempt.identity)
                for at, other in rivals
            ):
                rivals.append((index, attempt))
                found.append(attempt)
    return found


def number_repeats(attempts: list[AttemptFacts]) -> list[str]:
    """Sort named attempts, and renumber the repeats of those that have the same one. Returns notes."""
    attempts.sort(
        key=lambda a: (a.task, a.agent, a.setting, a.limits, a.seed, a.repeat, a.started_at or 0, a.outcome)
    )
    shifted, before, last, stored = 0, None, -1, -1
    for attempt in attempts:
        if attempt.outcome != MISSING:
            scene = attempt.task, attempt.agent, attempt.setting, attempt.limits, attempt.seed
            if scene != before:
                before, last, stored = scene, -1, -1
            shifted, stored = shifted + (attempt.repeat == stored), attempt.repeat
            last = attempt.repeat = max(attempt.repeat, last + 1)
    return [f"{shifted} attempts are at a scene that another source has too, and count as repeats."] * bool(
        shifted
    )
