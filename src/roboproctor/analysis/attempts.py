"""What the analyses read: one small fact sheet per attempt, from run folders or from tables of rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from roboproctor.exam.record import Record

K = TypeVar("K", bound=Hashable)
WORLD_LIMITS = ("time_limit", "slowdown")
AGENT_LIMITS = ("attempt_budget", "harness_version", "packages", "gpu")


class StageKind(NamedTuple):
    name: str
    category: str
    precise: bool


class Attempt(Struct, kw_only=True, gc=False):
    """None is unknown. `agent` and `limits` tell apart what must not be pooled, once `set_apart` has run."""

    task: str
    agent: str
    setting: str
    seed: int
    repeat: int
    outcome: str
    limits: str = ""
    suite: str
    embodiment: str | None = None
    reason: str | None = None
    ceiling: bool = False
    stages: tuple[StageKind, ...] | None = None
    stages_total: int | None = None
    failed_stage: str | None = None
    failed_at: int | None = None
    """The failed stage's index, from 0."""
    progressed: bool | None = None
    """Whether any stage was ever met."""
    touched_target: bool | None = None
    broken_rule: str | None = None
    claim: str | None = None
    exit_code: int | None = None
    cost_usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    harness: str | None = None
    model: str | None = None
    time_limit: float | None = None
    slowdown: float | None = None
    attempt_budget: float | None = None
    harness_version: str | None = None
    packages: str | None = None
    gpu: str | None = None
    fingerprint: str | None = None
    started_at: float | None = None
    run: str | None = None
    place: str | None = None
    """Its folder, relative to `run`."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def scene(self) -> tuple[str, int]:
        return self.task, self.seed

    @property
    def condition(self) -> tuple[str, str]:
        return self.setting, self.limits


@cache
def shared(stages: tuple[StageKind, ...]) -> tuple[StageKind, ...]:
    """One copy for all the attempts at a task."""
    return stages


def of_record(record: Record, run: str | None = None, place: str | None = None) -> Attempt:
    failed, tokens = record.failed_stage, (record.input_tokens, record.output_tokens)
    copied: tuple[str, ...] = (
        *WORLD_LIMITS,
        "attempt_budget",
        "harness_version",
        "gpu",
        "harness",
        "model",
        "seed",
        "repeat",
    )
    copied += ("ceiling", "broken_rule", "claim", "exit_code", "cost_usd", "seconds", "started_at")
    texts = ("task", "agent", "setting", "outcome", "embodiment", "reason", "fingerprint")
    return Attempt(
        **{name: getattr(record, name) for name in copied},
        **{name: sys.intern(getattr(record, name)) for name in texts},  # type: ignore[arg-type]
        suite=sys.intern(record.task.partition("/")[0]),
        stages=shared(tuple(StageKind(s.name, s.category, s.precise) for s in record.stages)) or None,
        stages_total=len(record.stages) or None,
        failed_stage=failed.name if failed else None,
        failed_at=record.stages.index(failed) if failed else None,
        progressed=any(stage.first_step is not None for stage in record.stages),
        touched_target=failed.touched if failed else None,
        tokens=None if None in tokens else sum(filter(None, tokens)),
        packages=" ".join(f"{name}=={version}" for name, version in record.packages.items()) or None,
        run=run,
        place=place,
    )


def grouped(attempts: Iterable[Attempt], key: Callable[[Attempt], K]) -> dict[K, list[Attempt]]:
    """In the order of the keys."""
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return dict(sorted(groups.items(), key=lambda item: item[0]))  # type: ignore[arg-type,return-value]


def by_entrant(attempts: Iterable[Attempt]) -> Iterator[tuple[dict[str, str], list[Attempt]]]:
    """By setting, limits and agent, with each group's keys as JSON. A ceiling follows the contestants."""
    for (setting, limits, _, agent), group in grouped(
        attempts, lambda a: (*a.condition, a.ceiling, a.agent)
    ).items():
        yield {"agent": agent, "setting": setting, "limits": limits}, group


def in_order_of_settings(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """From the fewest privileges to the most, and otherwise as they are."""
    return sorted(rows, key=lambda row: (row["setting"].startswith("privileged"), row["setting"].count("+")))


def judged(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.outcome != "no_verdict"]


def set_apart(attempts: Sequence[Attempt]) -> list[str]:
    """Label attempts whose limits differ, so that no analysis pools them.

    Returns a note on each difference.
    """

    def differing(group: Sequence[Attempt], fields: Sequence[str]) -> list[str]:
        return [field for field in fields if len({getattr(attempt, field) for attempt in group}) > 1]

    def label(attempt: Attempt, fields: Sequence[str]) -> str:
        values = ((field.replace("_", " "), getattr(attempt, field)) for field in fields)
        return ", ".join(f"{name} {f'{v:g}' if isinstance(v, float) else v or 'none'}" for name, v in values)

    notes = []
    timed = differing(attempts, ["time_limit"])
    slowed = differing([a for a in attempts if a.slowdown is not None], ["slowdown"])
    if timed or slowed:
        for attempt in attempts:
            attempt.limits = sys.intern(label(attempt, timed + slowed * (attempt.slowdown is not None)))
        notes.append(f"Attempts differ in {' and '.join(timed + slowed)}, and are shown apart.")
    for agent, group in grouped(attempts, lambda a: a.agent).items():
        if fields := differing(group, AGENT_LIMITS):
            for attempt in group:
                attempt.agent = sys.intern(f"{agent} [{label(attempt, fields)}]")
            notes.append(f"The attempts of {agent} differ in {' and '.join(fields)}, and are shown apart.")
    for suite, group in grouped((a for a in attempts if a.fingerprint), lambda a: a.suite).items():
        if any(differing(same, ["fingerprint"]) for same in grouped(group, lambda a: a.task).values()):
            notes.append(
                f"Tasks of {suite} were sat in different versions, which are pooled. Check that this is fair."
            )
    return notes
