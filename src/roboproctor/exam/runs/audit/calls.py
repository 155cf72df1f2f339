"""Check a record against its call log, and the calls against the rows that were played."""

import zlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.audit import check_fields
from roboproctor.exam.session.server import MAX_LOGGED_CALLS
from roboproctor.exam.session.session import VERBS
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.worker.jobs import ACTIONS, CALLS
from roboproctor.sim.world import Floats
from roboproctor.suites.suite import SHIPPED

SLACK_SECONDS = 2.0
"""Seconds by which a busy runner may be late in noting that the agent began, or ended."""


class LoggedCall(msgspec.Struct, frozen=True):
    """One line of a call log. A call is logged when it ends."""

    time: float
    seconds: float
    verb: str | None
    step: int = 0
    refused: str | None = None
    rows: int = 0
    until: int = 0
    clipped: int = 0
    dropped: int = 0
    checksum: int | None = None
    handle: int = 0
    claim: str | None = None
    ended: str | None = None

    @property
    def first(self) -> int:
        """For an `act`, the step of the first of its rows that was in time."""
        return self.until - (self.rows - self.dropped)


class _ActHistory(NamedTuple):
    """The acts that led to a step, as a linked list, so that saved states share their past."""

    step: int
    act: LoggedCall | None = None
    earlier: "_ActHistory | None" = None


def read_calls(file: Path) -> list[LoggedCall]:
    """Read a call log. Raises `msgspec.DecodeError` if it is damaged."""
    return msgspec.json.Decoder(LoggedCall).decode_lines(file.read_bytes())


def check_calls(record: Record, granted: Setting, calls: list[LoggedCall], rows: Floats) -> Iterator[str]:
    """Yield the ways in which a record contradicts its call log, or the log its actions.

    Args:
        record: The attempt's record.
        granted: The setting that the agent really had, which for a ceiling has every switch.
        calls: The call log.
        rows: The action log, of shape (steps, columns), including the steps of settling.
    """
    answered = [call for call in calls if call.refused is None]
    yield from _check_switches(record, granted, calls)
    if len(calls) == MAX_LOGGED_CALLS < (record.calls or 0):
        return  # The rest were counted, and not written down.
    acts = [call for call in answered if call.verb == "act"]
    yield from check_fields(
        record,
        CALLS,
        calls=len(calls),
        refusals=len(calls) - len(answered),
        resets=sum(call.verb in ("reset", "load") for call in answered),
        clipped=sum(act.clipped for act in acts),
        dropped=sum(act.dropped for act in acts),
    )
    yield from _check_ending(record, answered)
    yield from _check_seconds(record, answered)
    yield from (_check_in_real_time if granted.realtime else _check_paused)(record, answered, rows)


def _check_switches(record: Record, granted: Setting, calls: list[LoggedCall]) -> Iterator[str]:
    for verb, switch in VERBS.items():
        made = [call for call in calls if call.verb == verb] if switch else []
        if switch not in granted.allowed and (count := sum(call.refused is None for call in made)):
            yield f"{CALLS} has {count} calls of {verb} that were answered, which {record.setting} forbids"
        if switch in granted.allowed and any("needs the switch" in (call.refused or "") for call in made):
            yield f"{CALLS} has calls of {verb} that were forbidden, which {record.setting} allows"
    if granted.max_resets and (record.resets or 0) > granted.max_resets:
        yield f"it has {record.resets} resets, and {record.setting} allows {granted.max_resets}"


def _check_ending(record: Record, answered: list[LoggedCall]) -> Iterator[str]:
    finish = next((call for call in answered if call.verb == "finish"), None)
    if finish is None:
        yield from check_fields(record, CALLS, claim=None)
        if record.ended_by == "finish":
            yield f"ended_by is 'finish', and {CALLS} has no such call"
        return
    if finish.ended or record.ended_by != "time_limit" or (record.seconds or 0) < record.time_limit:
        yield from check_fields(record, CALLS, ended_by=finish.ended or "finish")
    if record.exam_version > 1:
        yield from check_fields(record, CALLS, claim=finish.claim)
    elif record.ceiling and record.source in SHIPPED:  # The first exam's logs leave claims out.
        yield from check_fields(record, "what every shipped reference claims", claim="done")


def _check_seconds(record: Record, answered: list[LoggedCall]) -> Iterator[str]:
    """Check the attempt's duration against the times of its calls.

    The log counts from before the agent's sandbox starts, and `seconds` from after, so only bounds are known.
    """
    seconds, stalled = record.seconds or 0.0, record.stalled_seconds or 0.0
    began = min((call.time for call in answered), default=0.0)
    least, most = max((call.time for call in answered), default=0.0) - began, record.time_limit
    if record.timing and record.slowdown and record.control_hz:
        least = max(least, ((record.simulated_steps or 0) - 1) * record.slowdown / record.control_hz)
    if record.ended_by == "time_limit":
        least = record.time_limit - began - stalled if answered else 0.0
        if record.exam_version == 1:  # A frozen host made it overrun.
            most = max(most, seconds)
    elif record.ended_by == "finish" or (record.ended_by in ("horizon", "diverged") and not record.timing):
        most = max((call.time + call.seconds for call in answered), default=0.0)
    if (
        seconds < 0
        or not min(least, record.time_limit) - SLACK_SECONDS <= seconds <= most + stalled + SLACK_SECONDS
    ):
        yield f"seconds is {seconds:g} in the record, and from {least:.1f} to {most:.1f} by {CALLS}"


def _check_paused(record: Record, answered: list[LoggedCall], rows: Floats) -> Iterator[str]:
    """Check the steps and rows where the world moves only in calls, so that the calls determine both."""
    steps, history, simulated = record.steps or 0, _ActHistory(0), 0
    saved: dict[int, _ActHistory] = {}
    moves = [call for call in answered if call.verb in ("act", "reset", "save", "load", "finish")]
    for call in moves:
        if call.step != history.step or (call.verb == "load" and call.handle not in saved):
            yield f"the {call.verb} at {call.time:g} s in {CALLS} does not follow from the calls before it"
            return
        if call.verb == "act":
            # An end that did not come from the agent's own call can cut the last one short.
            cut = call is moves[-1] and record.ended_by not in ("finish", "horizon")
            reached = min(max(steps, call.step), call.until) if cut else call.until
            simulated, history = simulated + reached - call.step, _ActHistory(reached, call, history)
        elif call.verb == "save":
            saved[call.handle] = history
        elif call.verb != "finish":
            history = saved[call.handle] if call.verb == "load" else _ActHistory(0)
    yield from check_fields(record, CALLS, steps=history.step, simulated_steps=simulated)
    acts, at = [], history
    while at.act and at.earlier:
        acts.append(at.act)
        at = at.earlier
    yield from _check_rows(acts[::-1], rows[:steps])


def _check_in_real_time(record: Record, answered: list[LoggedCall], rows: Floats) -> Iterator[str]:
    """Check the steps and rows in real time, where a later call can replace the rest of an act."""
    steps, simulated = record.steps or 0, record.simulated_steps or 0
    if record.timing and not simulated <= record.timing.ticks <= simulated + 1:
        yield from check_fields(record, "its timing", simulated_steps=record.timing.ticks)
    if simulated < steps or (simulated > steps and not record.resets):
        yield from check_fields(record, "its steps", simulated_steps=steps)
    if simulated and not any(call.verb == "act" for call in answered):
        yield f"steps were played, and {CALLS} has no act to start the clock"
    if not record.resets and (latest := max((call.step for call in answered), default=0)) > steps:
        yield f"steps is {steps} in the record, and {CALLS} has a call at step {latest}"
    moves = sorted(
        (call for call in answered if call.verb in ("act", "reset", "load")), key=lambda c: -c.time
    )
    played_whole, replaced_from = [], steps
    for _, group in groupby(moves, lambda call: call.time):
        together = list(group)  # The order of calls with the same time is not known.
        if any(call.verb != "act" for call in together):
            break
        played_whole += [call for call in together if len(together) == 1 and call.until <= replaced_from]
        replaced_from = min(replaced_from, *(call.first for call in together))
    yield from _check_rows(played_whole[::-1], rows[:steps])


def _check_rows(acts: list[LoggedCall], rows: Floats) -> Iterator[str]:
    for act in acts:
        played = rows[act.first : act.until].tobytes()
        if act.checksum is not None and act.until <= len(rows) and zlib.crc32(played) != act.checksum:
            yield f"{ACTIONS} does not hold the rows of the act at step {act.step} in {CALLS}"
            return
