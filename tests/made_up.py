"""Run folders of made-up attempts, stored as a real run stores them, and their exports."""

import csv
import json
from itertools import count
from pathlib import Path

import roboproctor
from roboproctor.exam.analysis.rows import encode
from roboproctor.exam.runs.folder import place

STORED = Path(__file__).with_name("stored") / "run-1"
MODEL = STORED / place("metaworld/reach", "reference", "standard", 0, 0)
REQUIRED = ("task", "agent", "setting", "seed", "repeat", "outcome")
_OLD = json.loads((MODEL / "record.json").read_text())
_CLOCK = count(1)


def stage(name="reach", first=None, step=None, **rest):
    """Return a stored stage that was `first` met at one step, and held from `step` to the end."""
    return _OLD["stages"][0] | {"name": name, "first_step": first, "step": step} | rest


def old(passed, seed=0, **fields):
    """Return a record of exam version 1. `passed` is 1, 0, or None for no verdict. Each has its own start."""
    tick = next(_CLOCK)
    own = {"agent": "agent.py", "ceiling": False, "isolation": "bwrap", "seed": seed, "claim": None}
    own |= {"started_at": 1.8e9 + tick / 7, "seconds": round(1 + tick / 1000, 3)}
    if passed is None:
        own |= {"outcome": "no_verdict", "reason": "the host failed", "stages": []}
        own |= {"seconds": None, "ended_by": None}
    elif not passed:
        own |= {"outcome": "failed", "reason": "reach was not met", "stages": [stage()]}
    return _OLD | own | fields


def new(passed, seed=0, **fields):
    """Return a record like `old`, but of exam version 2 and at the task lab/reach."""
    own = {"task": "lab/reach", "exam_version": 2, "program_hash": "a" * 16}
    record = old(passed, seed, **(own | {"memory_limit": 4096, "process_limit": 512} | fields))
    return {"family": record["task"]} | record


def store(run, records, **manifest):
    """Write the records as a run folder, with `manifest` overriding fields of its run.json."""
    run.mkdir()
    (run / "run.json").write_text(json.dumps(json.loads((STORED / "run.json").read_text()) | manifest))
    for record in records:
        (folder := run / place(*(record[key] for key in REQUIRED[:5]))).mkdir(parents=True)
        (folder / "record.json").write_text(json.dumps(record))
        (folder / "calls.jsonl").write_bytes((MODEL / "calls.jsonl").read_bytes())
    return run


def partly_unlistable(run, monkeypatch):
    """Store a run whose folder attempts/shut cannot be listed. Permissions would not stop root."""
    iterdir = Path.iterdir

    def refuse(folder):
        if folder.name == "shut":
            raise PermissionError(13, "Permission denied", str(folder))
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    return store(run, [new(1), new(0, task="shut/reach")])


def exported(run, format="csv"):
    """Export a run to a file beside it, and return that file."""
    (file := run.with_suffix(f".{format}")).write_bytes(encode(roboproctor.export(run), format))
    return file


def cut(run, name, columns=REQUIRED):
    """Export only some columns of a run to a CSV file beside it, and return that file."""
    with (file := run.with_name(name)).open("w", newline="") as stream:
        table = csv.DictWriter(stream, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(roboproctor.export(run))
    return file


def first_export(run):
    """Export a run as release 0.1.0 did, whose last column was `workspace`."""
    columns = list(roboproctor.export(run)[0])
    return cut(run, f"{run.name}-first.csv", columns[: columns.index("workspace") + 1])


def board(*sources):
    """Return the leaderboard of the sources, as (agent, limits, passed, failed)."""
    return [(r["agent"], r["limits"], r["passed"], r["failed"]) for r in roboproctor.report(sources)["rates"]]
