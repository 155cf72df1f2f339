"""Check a record's model, tokens and cost against the transcript and the run's spending."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.gateway.run_budget import LEDGER
from roboproctor.exam.gateway.server import MAX_IN_FLIGHT
from roboproctor.exam.gateway.transcript import FILE
from roboproctor.exam.runs.audit import check_fields, check_value

_UNANSWERED = ("the provider's reply failed", "the provider's reply broke off")
"""How the gateway's note begins after a reply that counts as no call, where it lacks `voids_reply`."""


class _TranscriptExtra(Struct):
    gateway: bool = False
    cut_short: bool = False
    voids_reply: bool = False
    cache_creation_input_tokens: int = 0


class _TranscriptMetrics(Struct):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cost_usd: float | None = None
    extra: _TranscriptExtra = field(default_factory=_TranscriptExtra)


class _TranscriptStep(Struct):
    source: str
    message: object = None
    reasoning_effort: str | None = None
    model_name: str | None = None
    metrics: _TranscriptMetrics | None = None
    extra: _TranscriptExtra = field(default_factory=_TranscriptExtra)


class _TranscriptAgent(Struct):
    name: str
    version: str
    model_name: str


class _TranscriptTotals(Struct):
    total_cost_usd: float | None
    total_steps: int


class StoredTranscript(Struct):
    """The parts of an attempt's ATIF transcript that its record is checked against."""

    agent: _TranscriptAgent
    steps: list[_TranscriptStep]
    final_metrics: _TranscriptTotals
    notes: str | None = None


class _SpendingLine(Struct):
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


def read_transcript(file: Path) -> StoredTranscript:
    """Read a transcript. Raises `msgspec.DecodeError` if it is damaged."""
    return msgspec.json.decode(file.read_bytes(), type=StoredTranscript)


def check_transcript(record: Record, transcript: StoredTranscript) -> Iterator[str]:
    """Yield the ways in which a record's model, calls, tokens and cost contradict its transcript."""
    agent = transcript.agent
    if "[key]" not in agent.model_name + agent.name:  # Anything that looks like the key is struck out.
        yield from check_fields(record, FILE, model=agent.model_name)
        yield from check_value("harness", record.harness or record.agent, agent.name, FILE)
    yield from check_value("harness_version", record.harness_version or "unknown", agent.version, FILE)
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
    yield from check_fields(record, FILE, **{name: total if known else None for name, total in sums.items()})
    costs = [used.cost_usd for used in metered if used.cost_usd is not None]
    priced = len(costs) == len(metered) > 0 or transcript.final_metrics.total_cost_usd is not None
    yield from check_fields(record, FILE, cost_usd=float(sum(costs)) if priced else None)

    # Calls that the end cut off before any reply are counted, and leave no step.
    least = sum(not (step.metrics or step.extra.cut_short) for step in replies)
    most = len(replies) - len(metered) + MAX_IN_FLIGHT
    if record.unmetered_calls is None or not least <= record.unmetered_calls <= most:
        yield from check_fields(record, FILE, unmetered_calls=least)
    if not transcript.notes:  # A transcript that is full takes no more notes.
        notes = (step for step in transcript.steps if step.extra.gateway)
        failed = sum(note.extra.voids_reply or str(note.message).startswith(_UNANSWERED) for note in notes)
        yield from check_fields(record, FILE, model_calls=len(replies) - failed)
    named = Counter(step.model_name for step in replies)
    if unheard := [model for model, calls in record.served_models.items() if calls > named[model]]:
        yield f"served_models has more calls of {unheard[0][:100]!r} than {FILE}"
    efforts = [step.reasoning_effort and step.reasoning_effort[:20] for step in replies]
    if record.model_calls and efforts and record.effort not in efforts:
        yield from check_fields(record, FILE, effort=efforts[0])


def check_spending(run: Path, records: Sequence[Record]) -> Iterator[str]:
    """Yield a fault if the records count more tokens or dollars than the run paid for.

    The run may have paid for more, since an attempt that was lost leaves no record.
    """
    paid = []
    for line in (run / LEDGER).read_bytes().splitlines() if (run / LEDGER).is_file() else ():
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            paid.append(msgspec.json.decode(line, type=_SpendingLine))
    for name in _SpendingLine.__struct_fields__:
        counted, spent = (
            sum(min(abs(getattr(one, name) or 0), 1e300) for one in some) for some in (records, paid)
        )
        if counted > spent * (1 + 1e-9):
            yield f"the records have {counted:g} in {name}, and {LEDGER} only {spent:g}"
