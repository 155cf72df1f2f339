"""Attempts as flat rows, and those rows as files."""

import csv
import io
import json
import os
from collections.abc import Sequence
from typing import Any, get_args

import msgspec

from roboproctor.errors import BadInput
from roboproctor.exam.attempt import WORKSPACE
from roboproctor.exam.record import Record
from roboproctor.runs.folder import RunFolder, place_of

FORMATS = ("jsonl", "csv", "parquet")


class Row(msgspec.Struct, kw_only=True):
    """One attempt. What was not measured is None: with no verdict, that is every score."""

    task: str
    suite: str
    embodiment: str
    agent: str
    setting: str
    seed: int
    repeat: int
    outcome: str
    reason: str
    stages_total: int | None
    stages_met: int | None
    failed_stage: str | None
    failed_stage_index: int | None
    touched_target: bool | None
    broken_rule: str | None
    measures: str | None
    steps: int | None
    seconds: float | None
    ended_by: str | None
    claim: str | None
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    model_calls: int | None
    harness: str | None
    harness_version: str | None
    model: str | None
    effort: str | None
    attempt_budget: float | None
    packages: str | None
    gpu: str | None
    ceiling: bool
    isolation: str
    time_limit: float
    slowdown: float | None
    workspace: str


def flatten(record: Record) -> dict[str, Any]:
    judged, failed = record.outcome != "no_verdict", record.failed_stage
    derived = {
        "suite": record.task.partition("/")[0],
        "stages_total": len(record.stages) or None,
        "stages_met": sum(stage.step is not None for stage in record.stages) if judged else None,
        "failed_stage": failed and failed.name,
        "failed_stage_index": record.stages.index(failed) if failed else None,
        "touched_target": failed and failed.touched,
        "broken_rule": record.broken_rule if judged else None,
        "measures": json.dumps(record.measures) if judged and record.measures else None,
        "steps": record.steps if judged else None,
        "packages": " ".join(f"{name}=={version}" for name, version in record.packages.items()) or None,
        "workspace": str(place_of(record) / WORKSPACE),
    }
    return {
        name: derived[name] if name in derived else getattr(record, name) for name in Row.__struct_fields__
    }


def export(run: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """One flat row per attempt of the run folder, ready for `pandas.DataFrame`."""
    return [flatten(record) for record in RunFolder(run).records()]


def encode(rows: Sequence[dict[str, Any]], format: str) -> bytes:
    match format:
        case "jsonl":
            return "".join(json.dumps(row) + "\n" for row in rows).encode()
        case "csv":
            text = io.StringIO()
            table = csv.writer(text)
            table.writerow(Row.__struct_fields__)
            table.writerows([defused(value) for value in row.values()] for row in rows)
            return text.getvalue().encode()
        case "parquet":
            return _parquet(rows)
    raise BadInput(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")


def defused(value: Any) -> Any:
    """A spreadsheet would run an agent's text as a formula; an apostrophe keeps it text."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def _parquet(rows: Sequence[dict[str, Any]]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Stated, since a column of nulls would otherwise get a type that differs from run to run.
    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema(
        (f.name, types[(get_args(f.type) or [f.type])[0]]) for f in msgspec.structs.fields(Row)
    )
    file = io.BytesIO()
    try:
        pq.write_table(pa.Table.from_pylist(rows, schema), file)
    except (OverflowError, pa.ArrowInvalid) as error:
        raise BadInput(f"A record has a number that Parquet cannot hold ({error}). Export as CSV.") from None
    return file.getvalue()
