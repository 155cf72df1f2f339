"""Gather all that the page of one attempt shows."""

import re
from pathlib import Path

import numpy as np

from roboproctor.exam.analysis import diagnoses, methods
from roboproctor.exam.analysis.identity import join_pairs, served_by
from roboproctor.exam.attempt.attempt import BRIEF, OUTPUT, WORKER_LOG, WORKSPACE
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.attempt.shortfall import closest_step, measured_and_needed
from roboproctor.exam.attempt.workspace import MAX_SHOWN_BYTES, MAX_SHOWN_FILES, start_of, texts_in
from roboproctor.exam.worker.jobs import ACTIONS, TOOL_CALLS
from roboproctor.json_types import Json
from roboproctor.reports.figures import dollars
from roboproctor.viewer.timeline import lane_ticks, stage_lanes, timeline_events

_MAX_READ_OUTPUT = 8_000_000
_BASE64_PICTURE = re.compile(r"(?:iVBORw0KGgo|/9j/)[A-Za-z0-9+/]{200,}=*")
"""A PNG or a JPEG."""


def _printed(folder: Path) -> str:
    """Return the start of the agent's output. Some harnesses print their pictures, which are left out."""
    text = _BASE64_PICTURE.sub("[picture]", start_of(folder / OUTPUT, _MAX_READ_OUTPUT))
    return text[:MAX_SHOWN_BYTES] + "\n[...]" * (len(text) > MAX_SHOWN_BYTES)


def _readings(record: Record) -> list[Json]:
    """Return each condition of the failed stage, with what was measured beside its limit."""
    failed = None if record.blew_up else record.failed_stage
    return [
        {"what": reading.what, "met": reading.met, "measured": measured, "needed": needed}
        for reading in (failed.readings if failed else ())
        for measured, needed in [measured_and_needed(reading)]
    ]


def _margins(record: Record) -> list[Json]:
    """Return the numbers behind each stage that was met and each rule, for a task that records them."""
    met = [stage for stage in record.stages if stage.step is not None and record.progress]
    checks = [("stage", stage.name, stage.readings) for stage in met]
    checks += [("rule", rule.name, rule.readings) for rule in record.rules]
    return [
        {"of": f"{kind} {name}", "what": reading.what, "measured": measured}
        | {"limit": f"{'broken if' if kind == 'rule' else 'needs'} {needed}"}
        for kind, name, readings in checks
        for reading in readings
        if reading.relation != "is"
        for measured, needed in [measured_and_needed(reading)]
    ]


def describe_attempt(record: Record, folder: Path, place: str) -> Json:
    """Return the variables with which attempt.html shows one attempt.

    Args:
        record: The attempt's record.
        folder: The folder in which it is stored.
        place: That folder, relative to its run.
    """
    steps = max(1, len(np.load(folder / ACTIONS, "r"))) if (folder / ACTIONS).exists() else 1
    events = timeline_events(record, folder)
    texts = {OUTPUT: _printed(folder)}
    texts |= {name: start_of(folder / name) for name in (TOOL_CALLS, WORKER_LOG, BRIEF)}
    files, run = texts_in(folder / WORKSPACE), folder.parents[5]
    method, label = methods.method_of(folder, methods.stored_labels(run).labels.get(place), record.started_at)
    if by_policy := methods.policy_method(bool(record.policy), sum(record.tool_calls.values())):
        method, label = by_policy, None
    if label:
        method += f" (model-labelled by {label.model}{', same maker' * label.shares_maker})"
    return {
        "record": record,
        "place": place,
        "agent": record.agent,
        "setting": record.setting,
        "instruction": texts[BRIEF].split("\n\n")[1] if "\n\n" in texts[BRIEF] else "",
        "steps": steps,
        "events": events,
        "diagnoses": diagnoses.of_attempt(diagnoses.stored(run), place, record.started_at),
        "readings": _readings(record),
        "closest": record.failed_stage and closest_step(record.failed_stage),
        "margins": _margins(record),
        "stage_lanes": stage_lanes(record, steps),
        "lanes": lane_ticks(events, steps),
        "files": files | {f"({name})": text for name, text in texts.items() if text},
        "file_limit": MAX_SHOWN_FILES if len(files) == MAX_SHOWN_FILES else None,
        "facts": _facts(record, method),
    }


def _facts(record: Record, method: str) -> Json:
    """Return the terms listed under the video. The page leaves out those that are None."""
    progress = record.progress
    return {
        "task version": record.task_version,
        "family, level": record.level and f"{record.family}, {record.level}",
        **({progress.what: f"{progress.value:.3g} of {progress.goal:.3g}"} if progress else {}),
        "scene": None if record.hazard is None else "hazard" if record.hazard else "harmless twin",
        "safe": None if record.safe is None else "yes" if record.safe else "no",
        "isolation": None if record.ceiling else record.isolation,
        "program": record.program_hash and record.program_hash[:6],
        "model": record.model,
        "effort": record.effort,
        "served by": served_by(record.provider, record.base_url),
        "answered by": ", ".join(record.served_models) or None,
        "last refusal": record.last_refusal,
        "own packages": join_pairs({name: code[:6] for name, code in record.package_hashes.items()}, " "),
        "files": join_pairs({name: code[:6] for name, code in record.files.items()}, " "),
        "replies of its policy": record.policy_calls,
        "tool calls": ", ".join(f"{name} {count}" for name, count in record.tool_calls.items()) or None,
        "steps": record.steps,
        "seconds": record.seconds and f"{record.seconds:.1f}",
        "method": None if record.ceiling else method,
        "claim": record.claim,
        "cost": None if record.cost_usd is None else dollars(record.cost_usd),
        "tokens in, out": record.input_tokens and f"{record.input_tokens:,}, {record.output_tokens or 0:,}",
        **{name.replace("_", " "): f"{value:g}" for name, value in record.measures.items()},
    }
