"""Account for the attempts that a run planned and has no record of.

An export has no row for a missing attempt. Instead, one row of each agent lists that agent's missing slots in
its `missing_attempts` cell. That row's attempt is their *carrier*, and they are taken to have its conditions.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from typing import Annotated, Any

import msgspec

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts
from roboproctor.exam.analysis.identity import UNKNOWN, Identity
from roboproctor.exam.analysis.shipped import shipped_task
from roboproctor.exam.runs.planned import MAX_ATTEMPTS, Slot

_NonNegative = Annotated[int, msgspec.Meta(ge=0)]


class _SlotBlock(msgspec.Struct):
    """The slots made by every combination of its lists. Seeds and repeats are inclusive ranges."""

    tasks: list[str]
    agents: list[str]
    settings: list[str]
    seeds: list[tuple[_NonNegative, _NonNegative]]
    repeats: list[tuple[_NonNegative, _NonNegative]]


def encode_slots(slots: Iterable[Slot]) -> str:
    """Encode slots as JSON text, which stays short even for a large run that was stopped early."""
    blocks: list[tuple[tuple[Any, ...], ...]] = [tuple((value,) for value in slot) for slot in slots]
    for axis in (3, 4, 0, 2, 1):
        joined: dict[tuple[Any, Any], list[Any]] = defaultdict(list)
        for block in blocks:
            joined[block[:axis], block[axis + 1 :]].extend(block[axis])
        blocks = [(*before, tuple(sorted(values)), *after) for (before, after), values in joined.items()]
    return msgspec.json.encode(
        [
            _SlotBlock(list(tasks), list(agents), list(settings), _ranges(seeds), _ranges(repeats))
            for tasks, agents, settings, seeds, repeats in blocks
        ]
    ).decode()


def _ranges(numbers: Sequence[int]) -> list[tuple[int, int]]:
    present = set(numbers)
    firsts, lasts = ([n for n in numbers if n + step not in present] for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def decode_slots(text: str, most: int = MAX_ATTEMPTS) -> list[Slot]:
    """Decode the text that `encode_slots` wrote.

    Raises:
        ValueError: For any other text, or for more than `most` slots.
    """
    slots: list[Slot] = []
    for block in msgspec.json.decode(text, type=list[_SlotBlock]):
        names, spans = (block.tasks, block.agents, block.settings), (block.seeds, block.repeats)
        sizes = [*map(len, names), *(sum(max(0, b - a + 1) for a, b in ranges) for ranges in spans)]
        if len(slots) + max(prod(sizes), *sizes) > most:
            raise ValueError(f"a table may name {MAX_ATTEMPTS:,} at most")
        numbers = ([n for first, last in ranges for n in range(first, last + 1)] for ranges in spans)
        slots += map(Slot._make, product(*names, *numbers))
    return slots


def assign_to_rows(attempts: Sequence[AttemptFacts], slots: Iterable[Slot]) -> dict[int, list[Slot]]:
    """Choose a carrier for each missing slot: its agent's latest attempt, or else the latest of all.

    Returns:
        The slots of each carrier, by its index in `attempts`, which must not be empty.
    """
    order = sorted(range(len(attempts)), key=lambda at: (attempts[at].started_at or 0, attempts[at].slot))
    latest = {attempts[at].name: at for at in order}
    shares = defaultdict(list)
    for slot in slots:
        shares[latest.get(slot.agent.strip(), order[-1])].append(slot)
    return shares


def facts_for_slots(
    attempts: Sequence[AttemptFacts], shares: Iterable[tuple[AttemptFacts | None, list[Slot]]]
) -> list[AttemptFacts]:
    """Return the facts of missing attempts, each under the conditions of its carrier.

    Args:
        attempts: The stored attempts of the same source, which supply what a carrier cannot.
        shares: Each carrier, or None if there is none, with its slots.
    """
    if not (shares := list(shares)):
        return []
    in_order = sorted(attempts, key=lambda a: (a.started_at or 0, a.slot))
    at_task, in_setting = {a.task: a for a in in_order}, {a.setting: a for a in in_order}
    slowdown = next((a.slowdown for a in reversed(in_order) if a.slowdown), None)
    isolation = next((a.isolation for a in reversed(in_order) if a.isolation), None)
    found = []
    for carrier, slots in shares:
        unknown_agent = Identity(time_limit=carrier.identity.time_limit if carrier else UNKNOWN)
        for task, agent, setting, seed, repeat in slots:
            name, same_task = agent.strip(), at_task.get(task)
            own = carrier if carrier and carrier.name == name else None
            ceiling, task_facts = own.ceiling if own else name == "reference", same_task or shipped_task(task)
            timed = in_setting[setting].slowdown if setting in in_setting else "realtime" in setting
            found.append(
                AttemptFacts(
                    task=task,
                    name=name,
                    agent=name,
                    setting=setting,
                    seed=seed,
                    repeat=repeat,
                    outcome=MISSING,
                    identity=own.identity if own else unknown_agent,
                    isolation=own.isolation if own else None if ceiling else isolation,
                    slowdown=slowdown if timed else None,
                    task_version=same_task.task_version if same_task else None,
                    exam_version=carrier.exam_version if carrier else None,
                    suite=task.partition("/")[0],
                    embodiment=task_facts.embodiment if task_facts else None,
                    ceiling=ceiling,
                )
            )
    return found


def facts_for_run(attempts: Sequence[AttemptFacts], slots: list[Slot]) -> list[AttemptFacts]:
    """Return the facts of a run folder's missing slots, just as reading its export would."""
    if not (slots and attempts):
        return facts_for_slots(attempts, [(None, slots)])
    return facts_for_slots(
        attempts, [(attempts[at], share) for at, share in assign_to_rows(attempts, slots).items()]
    )
