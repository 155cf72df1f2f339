"""The lines of text that go with results in the terminal: warnings, an attempt's stages, a run's faults."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from roboproctor.json_types import Json
from roboproctor.reports.names import agent_label

if TYPE_CHECKING:
    from roboproctor.exam.attempt.record import Record
    from roboproctor.exam.runs.verifying import Verification

_MAX_LINES = 5
"""For each kind of warning."""


def summary_warnings(summary: Json, standalone: bool) -> Iterator[str]:
    """Yield the warnings that go under a leaderboard.

    Args:
        summary: What `summarise` or `report` returned.
        standalone: Whether the leaderboard is printed without the rest of the report. Blow-ups and tasks
            that pass blind are then named here, since no table or note will name them.
    """
    for crash in summary["crashes"][:_MAX_LINES]:
        yield (
            f"{crash['agent'][:60]} exited with an error in {crash['attempts']} failed attempts. "
            f"See {crash['output']}"
        )
    if standalone:
        for row in summary["blow_ups"][:_MAX_LINES]:
            yield (
                f"The physics blew up in {row['blew_up']} of {row['of']} attempts at {row['task']}, "
                f"by {agent_label(row)}."
            )
        for row in summary.get("model_endings", [])[:_MAX_LINES]:
            yield (
                f"Of {row['of']} attempts by {agent_label(row)}, a safety filter ended "
                f"{row['safety_filter']}, and a full context {row['context']}. They are in the rate."
            )
        if blind := summary["passes_blind"]:
            yield (
                f"A blind program can pass {len(blind)} of these tasks, which "
                "`roboproctor report RUN --by-task` marks."
            )
    for row in summary["no_verdict"][:_MAX_LINES]:
        yield f"No verdict ({row['attempts']}): {row['reason']}"
    if summary["no_verdict"]:
        yield "Repeat the run's command to try those again."


def report_notes(report: Json) -> Iterator[str]:
    """Yield a report's notes, and then a line for each analysis that it left out."""
    yield from report["notes"]
    for omitted in report["left_out"]:
        yield f"Left out: {omitted['analysis'].replace('_', ' ')}. {omitted['reason']}"


def describe_attempt(record: "Record") -> Iterator[str]:
    """Yield an attempt's outcome, and then a line for each stage."""
    yield f"{record.outcome}: {record.reason}."
    for stage in record.stages:
        if stage.step is not None:
            yield f"  {stage.name}: met at step {stage.step}"
        elif stage.first_step is not None:
            yield f"  {stage.name}: met at step {stage.first_step}, then undone"
        else:
            yield f"  {stage.name}: not met"


def describe_verification(verification: "Verification") -> Iterator[str]:
    """Yield a line for each fault and for each attempt that was not replayed, and then the totals."""
    replays = verification.replays
    for replay in replays:
        for line in replay.faults or filter(None, [replay.problem]):
            yield f"{replay.attempt}: {line}"
    exact, faulty = sum(replay.exact for replay in replays), sum(bool(replay.faults) for replay in replays)
    yield f"{exact} of {verification.judged} attempts with a verdict replay exactly."
    if skipped := len(replays) - exact - faulty:
        yield f"Not replayed, with records that agree with their logs: {skipped}."
    if faulty:
        yield f"Attempts or files with faults: {faulty}."
