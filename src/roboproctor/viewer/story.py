"""One attempt on one timeline: its stages, its calls and its conversation, each at a step of its video."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from roboproctor.exam.analysis import diagnoses, methods
from roboproctor.exam.analysis.identity import listed, served_by
from roboproctor.exam.analysis.methods import CallSummary
from roboproctor.exam.attempt.attempt import BRIEF, OUTPUT, WORKER_LOG, WORKSPACE
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.attempt.shortfall import measured_and_needed
from roboproctor.exam.attempt.workspace import start_of, texts_in
from roboproctor.exam.gateway.transcript import FILE as TRANSCRIPT
from roboproctor.exam.worker.jobs import ACTIONS, CALLS
from roboproctor.json_types import Json
from roboproctor.reports.figures import dollars

MAX_CALL_ROWS, MAX_MESSAGES, MAX_TEXT, TICKS = 150, 2000, 20_000, 300


@dataclass
class Event:
    kind: str
    title: str
    time: float | None = None
    step: int = 0
    text: str = ""
    folded: bool = False
    images: list[str] = field(default_factory=list)
    undone: bool = False
    """Whether a later reset or load left it off the path that the video shows."""


def undone_calls(calls: Sequence[CallSummary]) -> list[bool]:
    """For each call, whether it is on a branch that was abandoned."""
    before: list[int] = []
    saved: dict[int | None, int] = {}
    last = -1
    for index, call in enumerate(calls):
        if not call.refused and call.verb in ("reset", "load"):
            last = saved.get(call.handle, -1) if call.verb == "load" else -1
        elif not call.refused and call.verb == "save":
            saved[call.handle] = index
        before.append(last)
        last = index
    undone = [True] * len(calls)
    while last >= 0:
        undone[last], last = False, before[last]
    return undone


def _messages(folder: Path) -> Iterator[Event]:
    def event(kind: str, title: str, content: Any, when: Json, folded: bool) -> Event:
        parts: list[Any] = [{"text": content}] if isinstance(content, str) else content
        # A reply is noted just after it has gone, when the agent may have acted on it already.
        time = (when["extra"]["time"] + when["extra"].get("asked_at", when["extra"]["time"])) / 2
        images = [Path(part["source"]["path"]).name for part in parts if "source" in part]
        text = "\n".join(part["text"] for part in parts if "text" in part)[:MAX_TEXT]
        return Event(kind, title, time, text=text, folded=folded and len(text) > 200, images=images)

    steps = json.loads((folder / TRANSCRIPT).read_bytes())["steps"] if (folder / TRANSCRIPT).exists() else []
    for step in steps[:MAX_MESSAGES]:
        if step.get("reasoning_content"):
            yield event("message", "reasoning", step["reasoning_content"], step, True)
        if step["message"]:
            yield event("message", step["source"], step["message"], step, step["source"] != "agent")
        for call in step.get("tool_calls", ()):
            code = "\n".join(v if isinstance(v, str) else json.dumps(v) for v in call["arguments"].values())
            yield event("code", call["function_name"], code, step, False)
        for result in step.get("observation", {}).get("results", ()):
            yield event("code", "result", result["content"], result, True)


def _call_rows(
    calls: Sequence[CallSummary], undone: Sequence[bool], breaks: Sequence[float], marks: Sequence[int]
) -> Iterator[Event]:
    """Neighbouring calls share a row, but not across a time in `breaks` or a step in `marks`."""
    size = -(-len(calls) // MAX_CALL_ROWS)

    def row(index: int) -> tuple[int, ...]:
        stage = 0 if undone[index] else bisect_right(marks, calls[index].step or 0)
        return index // size, bisect_right(breaks, calls[index].time), undone[index], stage

    for _, indices in groupby(range(len(calls)), row):
        first, *rest = indices
        group = calls[first : first + 1 + len(rest)]
        verbs = Counter(f"{call.verb or 'garbled'}{' refused' * bool(call.refused)}" for call in group)
        title = ", ".join(verb + f" ×{count}" * (count > 1) for verb, count in verbs.items())
        if rows := sum(call.rows for call in group):
            title += f" ({rows} rows)"
        refusal = next((call.refused for call in group if call.refused), "")
        yield Event("calls", title, group[0].time, group[0].step or 0, refusal, undone=undone[first])


def _events(record: Record, folder: Path) -> list[Event]:
    calls = methods.read_calls(folder / CALLS) or []
    undone, messages = undone_calls(calls), sorted(_messages(folder), key=lambda event: event.time or 0)
    times = [call.time for call in calls]
    for message in messages:  # The robot stood where the next call found it.
        following = bisect_right(times, message.time or 0)
        message.step = (calls[following].step if following < len(calls) else record.steps) or 0
        message.undone = following < len(calls) and undone[following]
    stages = [
        Event("stage passed", f"✓ {s.name}", step=s.first_step)
        for s in record.stages
        if s.first_step is not None
    ]
    rows = _call_rows(calls, undone, [m.time or 0 for m in messages], sorted(stage.step for stage in stages))
    events = sorted([*messages, *rows], key=lambda event: event.time or 0)
    for stage in stages:
        later = (
            at
            for at, event in enumerate(events)
            if not event.undone and event.step >= stage.step and event not in stages
        )
        events.insert(next(later, len(events)), stage)
    if record.blew_up:
        events.append(Event("stage failed", "× the physics blew up", step=record.steps or 0))
    elif failed := record.failed_stage:
        why = "undone by the end" if failed.first_step is not None else "not met"
        events.append(Event("stage failed", f"× {failed.name}: {why}", step=record.steps or 0))
    return events


def _spans(record: Record, steps: int) -> Iterator[Json]:
    """Each stage runs from the one before it was first met, and the failed one to the end."""
    start = 0.0
    for end, stage in sorted(
        ((s.first_step, s) for s in record.stages if s.first_step is not None), key=lambda met: met[0]
    ):
        yield {
            "name": stage.name,
            "start": start,
            "end": end / steps,
            "state": "failed" if stage.step is None else "passed",
        }
        start = end / steps
    if (failed := record.failed_stage) and failed.first_step is None:
        yield {"name": failed.name, "start": start, "end": 1, "state": "failed"}


def _readings(record: Record) -> list[Json]:
    """Each condition of the failed stage, with what was measured beside its limit."""
    failed = None if record.blew_up else record.failed_stage
    return [
        {"what": reading.what, "met": reading.met, "measured": measured, "needed": needed}
        for reading in (failed.readings if failed else ())
        for measured, needed in [measured_and_needed(reading)]
    ]


def story(record: Record, folder: Path, place: str) -> Json:
    """What the page of the attempt stored in `folder` shows."""
    steps = max(1, len(np.load(folder / ACTIONS, "r"))) if (folder / ACTIONS).exists() else 1
    events, own = (
        _events(record, folder),
        {name: start_of(folder / name) for name in (OUTPUT, WORKER_LOG, BRIEF)},
    )
    run = folder.parents[5]
    method, label = methods.method_of(folder, methods.stored_labels(run).labels.get(place), record.started_at)
    if label:
        method += f" (model-labelled by {label.model}{', same maker' * label.shares_maker})"
    lanes = {"calls": "calls", "model": "message", "code": "code"}
    return {
        "record": record,
        "place": place,
        "agent": record.agent,
        "setting": record.setting,
        "instruction": own[BRIEF].split("\n\n")[1] if "\n\n" in own[BRIEF] else "",
        "steps": steps,
        "events": events,
        "diagnoses": diagnoses.of_attempt(diagnoses.stored(run), place, record.started_at),
        "readings": _readings(record),
        "spans": list(_spans(record, steps)),
        "lanes": {
            lane: sorted(
                {
                    round(TICKS * min(e.step / steps, 1)) / TICKS
                    for e in events
                    if e.kind == kind and not e.undone
                }
            )
            for lane, kind in lanes.items()
        },
        "files": texts_in(folder / WORKSPACE) | {f"({name})": text for name, text in own.items() if text},
        "facts": {
            "task version": record.task_version,
            "family, level": record.level and f"{record.family}, {record.level}",
            "isolation": None if record.ceiling else record.isolation,
            "program": record.program_hash and record.program_hash[:6],
            "model": record.model,
            "effort": record.effort,
            "served by": served_by(record.provider, record.base_url),
            "own packages": listed({name: code[:6] for name, code in record.package_hashes.items()}, " "),
            "steps": record.steps,
            "seconds": record.seconds and f"{record.seconds:.1f}",
            "method": None if record.ceiling else method,
            "claim": record.claim,
            "cost": None if record.cost_usd is None else dollars(record.cost_usd),
            "tokens in, out": record.input_tokens
            and f"{record.input_tokens:,}, {record.output_tokens or 0:,}",
            **{name.replace("_", " "): f"{value:g}" for name, value in record.measures.items()},
        },
    }
