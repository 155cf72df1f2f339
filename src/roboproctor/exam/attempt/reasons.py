"""A verdict's reason in words. It follows from the rest of the record, so `verify` can check it."""

from roboproctor.exam.attempt.record import BLOW_UP, Record
from roboproctor.exam.attempt.shortfall import shortfall

ENDINGS = {
    "finish": "the agent finished",
    "exit": "the agent exited",
    "horizon": "the steps ran out",
    "time_limit": "the time ran out",
    "budget": "the attempt's budget ran out",
    "context": "the model's context was full",
    "safety_filter": "the provider's safety filter stopped the model",
    "memory_limit": "the agent went over its memory limit",
    "process_limit": "the agent went over its process limit",
}
"""The words for each `Record.ended_by` with which an attempt can pass or fail, but for a blow-up."""


def reason_for(record: Record) -> str:
    """Return the reason for the outcome of an attempt that passed or failed."""
    if record.blew_up:
        return BLOW_UP
    ending = ENDINGS[record.ended_by or "exit"]
    if record.ended_by == "exit" and record.exit_code:
        ending += f" with status {record.exit_code}"
    if record.timing and not record.timing.kept:
        ending += f", after its own load had made {record.timing.excused_ticks} ticks late"
    if not (failed := record.failed_stage):
        return f"every stage was met when {ending}"
    if record.broken_rule:
        return f"{failed.name} was not met, since the rule {record.broken_rule} was broken"
    return f"{failed.name} was not met when {ending}{shortfall(failed)}"
