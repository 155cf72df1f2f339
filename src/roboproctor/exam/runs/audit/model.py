"""Check a record's model, tokens and cost against the transcript and the run's spending."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.run_budget import LEDGER
from roboproctor.exam.gateway.server import MAX_IN_FLIGHT
from roboproctor.exam.gateway.transcript import FILE
from roboproctor.exam.runs.audit import compare, differs

_UNANSWERED = ("the provider's reply failed", "the provider's reply broke off")
"""How the gateway's note begins after a reply that does not count as a call."""


class _Extra(Struct):
    gateway: bool = False
    cut_short: bool = False
    cache_creation_input_tokens: int = 0


class _Metrics(Struct):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float | None = None
    extra: _Extra = field(default_factory=_Extra)


class _Step(Struct):
    source: str
    message: object = None
    reasoning_effort: str | None = None
    metrics: _Metrics | None = None
    extra: _Extra = field(default_factory=_Extra)


class _Agent(Struct):
    name: str
    version: str
    model_name: str


class _Totals(Struct):
    total_cost_usd: float | None
    total_steps: int


class StoredTranscript(Struct):
    """What the record is checked against, of an attempt's ATIF file."""

    agent: _Agent
    steps: list[_Step]
    final_metrics: _Totals
    notes: str | None = None


class _Payment(Struct):
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


def read_transcript(file: Path) -> StoredTranscript:
    return msgspec.json.decode(file.read_bytes(), type=StoredTranscript)


def check_transcript(record: Record, transcript: StoredTranscript) -> Iterator[str]:
    agent = transcript.agent
    if "[key]" not in agent.model_name + agent.name:  # Anything that looks like the key is struck out.
        yield from compare(record, FILE, model=agent.model_name)
        yield from differs("harness", record.harness or record.agent, agent.name, FILE)
    yield from differs("harness_version", record.harness_version or "unknown", agent.version, FILE)
    if transcript.final_metrics.total_steps != len(transcript.steps):
        yield f"{FILE} has lost or gained steps"
    replies = [step for step in transcript.steps if step.source == "agent"]
    metered = [step.metrics for step in replies if step.metrics]
    known = bool(metered) or not record.unmetered_calls
    sums = {
        "input_tokens": sum(used.prompt_tokens for used in metered),
        "output_tokens": sum(used.completion_tokens for used in metered),
        "cached_tokens": sum(used.cached_tokens for used in metered),
        "cache_write_tokens": sum(used.extra.cache_creation_input_tokens for used in metered),
    }
    yield from compare(record, FILE, **{name: total if known else None for name, total in sums.items()})
    costs = [used.cost_usd for used in metered if used.cost_usd is not None]
    priced = bool(costs) or transcript.final_metrics.total_cost_usd is not None
    yield from compare(record, FILE, cost_usd=float(sum(costs)) if priced else None)

    # Calls that the end cut off before any reply are counted, and leave no step.
    least = sum(not (step.metrics or step.extra.cut_short) for step in replies)
    most = len(replies) - len(metered) + MAX_IN_FLIGHT
    if record.unmetered_calls is None or not least <= record.unmetered_calls <= most:
        yield from compare(record, FILE, unmetered_calls=least)
    if not transcript.notes:  # A transcript that is full takes no more notes.
        notes = (str(step.message) for step in transcript.steps if step.extra.gateway)
        failed = sum(note.startswith(_UNANSWERED) for note in notes)
        yield from compare(record, FILE, model_calls=len(replies) - failed)
    efforts = [step.reasoning_effort and step.reasoning_effort[:20] for step in replies]
    if record.model_calls and efforts and record.effort not in efforts:
        yield from compare(record, FILE, effort=efforts[0])


def check_spending(run: Path, records: Sequence[Record]) -> Iterator[str]:
    """The run paid for all that its records count, and perhaps for attempts that were lost."""
    paid = []
    for line in (run / LEDGER).read_bytes().splitlines() if (run / LEDGER).is_file() else ():
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            paid.append(msgspec.json.decode(line, type=_Payment))
    for name in _Payment.__struct_fields__:
        counted, spent = (
            sum(min(abs(getattr(one, name) or 0), 1e300) for one in some) for some in (records, paid)
        )
        if counted > spent * (1 + 1e-9):
            yield f"the records have {counted:g} in {name}, and {LEDGER} only {spent:g}"
