"""Merge sources so that each attempt counts once, whatever their order and number.

docs/analysis.md gives the rule by which two rows are copies.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.exam.runs.planned import Slot

_Candidates = list[tuple[int, AttemptFacts]]
"""The attempts at one slot, each with the index of its source."""


class AttemptSource(NamedTuple):
    """What one run folder or table holds: its attempts, those that it lacks, and notes on it."""

    attempts: list[AttemptFacts]
    missing: list[AttemptFacts]
    notes: Sequence[str] = ()


def merge(sources: Sequence[AttemptSource]) -> tuple[list[AttemptFacts], list[str]]:
    """Return each attempt of the sources once, followed by the missing ones, and notes on the copies."""
    slots: dict[Slot, _Candidates] = defaultdict(list)
    for index, source in enumerate(sources):
        for attempt in source.attempts:
            slots[attempt.slot].append((index, attempt))
    unrelated = _unrelated_sources(slots.values())
    related = [{index} for index in range(len(sources))]
    attempts, copies, guessed = [], 0, 0
    for candidates in slots.values():
        if len(candidates) == 1:
            attempts.append(candidates[0][1])
            continue
        kept: list[tuple[AttemptFacts, set[int]]] = []
        for index, attempt in sorted(candidates, key=lambda candidate: _most_complete_first(candidate[1])):
            for original, found_in in kept:
                if _agree(original, attempt) and (
                    (original.id and attempt.id)
                    or not any(one == index or (one, index, attempt.name) in unrelated for one in found_in)
                ):
                    found_in.add(index)
                    copies, guessed = copies + 1, guessed + (not _have_unique_field(original, attempt))
                    break
            else:
                kept.append((attempt, {index}))
        for attempt, found_in in kept:
            attempts.append(attempt)
            for index in found_in:
                related[index] |= found_in
    notes = [f"{copies} attempts are copies of others, and are counted once."] * bool(copies)
    notes += [
        f"Of those, {guessed} have neither `attempt_id` nor `seconds`, and were taken for copies since their "
        "sources agree on every outcome. If they are different attempts, give them other repeats."
    ] * bool(guessed)
    return attempts + _still_missing(sources, slots, related), notes


def _most_complete_first(a: AttemptFacts) -> tuple[Any, ...]:
    stated = (a.run, a.id, a.seconds, a.method, a.place, a.stages_total)
    return [value is None for value in stated], a.identity.count(UNKNOWN), -len(a.findings)


def _have_unique_field(one: AttemptFacts, other: AttemptFacts) -> bool:
    """Return whether both state an id, a duration or a start, which two attempts seldom share."""
    pairs = (one.id, other.id), (one.seconds, other.seconds), (one.started_at, other.started_at)
    return any(None not in pair for pair in pairs)


def _agree(one: AttemptFacts, other: AttemptFacts) -> bool:
    """Return whether two attempts at one slot agree on everything that both state."""
    if one.outcome != other.outcome or (one.id != other.id and one.id and other.id):
        return False
    fields = ["seconds", "started_at", "isolation", "slowdown", "task_version"]
    if one.task_version and other.task_version:  # Otherwise the exam version may be only a guess.
        fields.append("exam_version")
    if not _have_unique_field(one, other):
        fields += ["cost_usd", "tokens", "failed_stage"]
    pairs = ((getattr(one, field), getattr(other, field)) for field in fields)
    if any(ours != theirs and ours is not None and theirs is not None for ours, theirs in pairs):
        return False
    # An export of exam version 1 has only the effort that was sent, and not the one that was asked for.
    if one.identity != other.identity and one.sent_effort == other.sent_effort is not None:
        return one.identity._replace(effort=UNKNOWN).matches(other.identity)
    return one.identity.matches(other.identity)


def _unrelated_sources(slots: Iterable[_Candidates]) -> set[tuple[int, int, str]]:
    """Find the pairs of sources in which an agent's rows without ids are not copies of each other.

    Two runs agree on some outcomes by chance, and even on some `seconds`. So if the sources have only
    outcomes, a single one that differs shows that they are two runs. If they have `seconds`, most must
    differ.

    Returns:
        The indices of two sources and an agent's name, for both orders of the sources.
    """
    balance, unrelated = Counter[tuple[int, int, str]](), set[tuple[int, int, str]]()
    for candidates in slots:
        for index, attempt in candidates if len(candidates) > 1 else ():
            if attempt.id or attempt.outcome == "no_verdict":  # It may have been sat again since.
                continue
            for source in {source for source, _ in candidates} - {index}:
                others = [one for at, one in candidates if at == source and one.outcome != "no_verdict"]
                keys = (index, source, attempt.name), (source, index, attempt.name)
                if any(_agree(attempt, other) for other in others):
                    balance.update(keys)
                elif any(_have_unique_field(attempt, other) for other in others):
                    balance.subtract(keys)
                elif others:
                    unrelated.update(keys)
    return unrelated | {key for key, count in balance.items() if count < 0}


def _still_missing(
    sources: Sequence[AttemptSource], slots: dict[Slot, _Candidates], related: Sequence[set[int]]
) -> list[AttemptFacts]:
    """Return the missing attempts that no copy of their own run holds, each once."""
    found = []
    for index, source in sorted(enumerate(sources), key=lambda item: not item[1].attempts):
        for attempt in source.missing:
            candidates = slots[attempt.slot]
            if not any(
                (at in related[index] or not source.attempts) and other.identity.matches(attempt.identity)
                for at, other in candidates
            ):
                candidates.append((index, attempt))
                found.append(attempt)
    return found


def number_repeats(attempts: list[AttemptFacts]) -> list[str]:
    """Sort attempts in place, and renumber repeats so that no two at a scene have the same number.

    Call `label_differences` first, so that different agents are numbered apart.

    Returns:
        A note, if any attempts had the same number.
    """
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
