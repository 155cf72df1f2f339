"""What the analyses read: one small fact sheet per attempt, from run folders or from tables of rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from msgspec import Struct

from roboproctor.exam.analysis.identity import Identity, attempt_id, completed, identity_of
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.manifest import Manifest
from roboproctor.exam.runs.planned import Slot
from roboproctor.json_types import Json

K = TypeVar("K", bound=Hashable)
MISSING = "missing"
"""The outcome of an attempt that its run planned, and has no record of."""


class StageKind(NamedTuple):
    name: str
    category: str
    precise: bool


class Method(NamedTuple):
    """How an agent controlled the robot. `labelled_by` names a model, or is None for the call log."""

    name: str
    labelled_by: str | None = None
    shares_maker: bool = False


class CriticFinding(NamedTuple):
    """What a critic made of a failed attempt."""

    model: str
    success: bool
    stage: str | None


class AttemptFacts(Struct, kw_only=True, gc=False):
    """None is unknown. `agent` and `limits` tell apart what must not be pooled, once `set_apart` has run."""

    task: str
    name: str
    """The agent's name as it is stored, which different agents may share."""
    agent: str
    setting: str
    seed: int
    repeat: int
    outcome: str
    id: str | None = None
    identity: Identity = Identity()
    carried_effort: str | None = None
    """The effort that most of its calls carried, asked for or not."""
    isolation: str | None = None
    """None for a ceiling too, which never runs in a sandbox."""
    slowdown: float | None = None
    task_version: int | None = None
    exam_version: int | None = None
    limits: str = ""
    edition: str = ""
    """The end of `limits` that names the versions."""
    suite: str
    family: str | None = None
    passes_blind: bool = False
    embodiment: str | None = None
    reason: str | None = None
    ceiling: bool = False
    stages: tuple[StageKind, ...] | None = None
    stages_total: int | None = None
    blew_up: bool = False
    failed_stage: str | None = None
    """None after a blow-up, which is no stage's failure."""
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
    fingerprint: str | None = None
    """Of the task's code."""
    started_at: float | None = None
    run: str | None = None
    place: str | None = None
    """Its folder, relative to its run."""
    method: Method | None = None
    findings: tuple[CriticFinding, ...] = ()
    """This and `method` are given by a table. With a `run`, they are read from there."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def scene(self) -> tuple[str, int]:
        return self.task, self.seed

    @property
    def condition(self) -> tuple[str, str]:
        return self.setting, self.limits

    @property
    def slot(self) -> Slot:
        return Slot(self.task, self.name, self.setting, self.seed, self.repeat)


@cache
def shared(stages: tuple[tuple[str, str, bool], ...]) -> tuple[StageKind, ...]:
    """One copy for all the attempts at a task."""
    return tuple(StageKind(*stage) for stage in stages)


def of_record(
    record: Record, run: str | None = None, place: str | None = None, manifest: Manifest | None = None
) -> AttemptFacts:
    """The fact sheet of a record. Its run's `manifest` tells what an older record does not."""
    r = completed(record, manifest) if manifest else record
    failed, name = None if r.blew_up else r.failed_stage, sys.intern(r.agent.strip())
    return AttemptFacts(
        task=sys.intern(r.task),
        name=name,
        agent=name,
        setting=sys.intern(r.setting),
        seed=r.seed,
        repeat=r.repeat,
        outcome=sys.intern(r.outcome),
        id=attempt_id(r),
        identity=identity_of(r, manifest),
        carried_effort=r.effort,
        isolation=None if r.ceiling else sys.intern(r.isolation),
        slowdown=r.slowdown,
        task_version=r.task_version,
        exam_version=r.exam_version,
        suite=sys.intern(r.task.partition("/")[0]),
        family=r.family and sys.intern(r.family),
        passes_blind=r.passes_blind,
        embodiment=sys.intern(r.embodiment),
        reason=sys.intern(r.reason.strip()),
        ceiling=r.ceiling,
        stages=shared(tuple((s.name, s.category, s.precise) for s in r.stages)) or None,
        stages_total=len(r.stages) or None,
        blew_up=r.blew_up,
        failed_stage=failed.name if failed else None,
        failed_at=r.stages.index(failed) if failed else None,
        progressed=any(stage.first_step is not None for stage in r.stages),
        touched_target=failed.touched if failed else None,
        broken_rule=r.broken_rule,
        claim=r.claim,
        exit_code=r.exit_code,
        cost_usd=r.cost_usd,
        tokens=None
        if r.input_tokens is None or r.output_tokens is None
        else r.input_tokens + r.output_tokens,
        seconds=r.seconds,
        fingerprint=sys.intern(r.fingerprint),
        started_at=r.started_at,
        run=run,
        place=place,
    )


def grouped(
    attempts: Iterable[AttemptFacts], key: Callable[[AttemptFacts], K]
) -> dict[K, list[AttemptFacts]]:
    """In the order of the keys."""
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return dict(sorted(groups.items(), key=lambda item: item[0]))  # type: ignore[arg-type,return-value]


def by_entrant(attempts: Iterable[AttemptFacts]) -> Iterator[tuple[dict[str, str], list[AttemptFacts]]]:
    """By setting, limits and agent, with each group's keys as JSON. A ceiling follows the contestants."""
    for (setting, limits, _, agent), group in grouped(
        attempts, lambda a: (a.setting, a.limits, a.ceiling, a.agent)
    ).items():
        yield {"agent": agent, "setting": setting, "limits": limits}, group


def in_order_of_settings(rows: Iterable[Json]) -> list[Json]:
    """From the fewest privileges to the most, and otherwise as they are."""
    return sorted(rows, key=lambda row: (row["setting"].startswith("privileged"), row["setting"].count("+")))


def judged(attempts: Iterable[AttemptFacts]) -> list[AttemptFacts]:
    return [attempt for attempt in attempts if attempt.outcome in ("passed", "failed")]


def families_of(attempts: Iterable[AttemptFacts]) -> dict[str, str]:
    """Each task's family, for `clustered`."""
    return {attempt.task: attempt.family or attempt.task for attempt in attempts}
