"""How an agent controlled the robot, from the log of its calls, or else from a model's stored label."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from roboproctor.exam.analysis.attempts import AttemptFacts, Method, by_entrant
from roboproctor.exam.attempt.attempt import BRIEF, WORKSPACE
from roboproctor.exam.attempt.workspace import texts_in
from roboproctor.exam.gateway.listening import MALFORMED
from roboproctor.exam.gateway.transcript import FILE as TRANSCRIPT
from roboproctor.exam.worker.jobs import CALLS
from roboproctor.host.storage import read_json
from roboproctor.json_types import Json

CHUNKS, OPEN_LOOP, CLOSED_LOOP = "direct action chunks", "open-loop program", "closed-loop program"
SEARCH, POLICY, MIXED, IDLE, UNKNOWN = "search", "trained policy", "mixed", "no action", "unknown"
METHODS = (CHUNKS, OPEN_LOOP, CLOSED_LOOP, SEARCH, POLICY, MIXED)
LABELS, FORMAT = Path("methods", "labels.json"), 1

_QUICK_SECONDS, _LOOP_TURNS, _SEARCH_REWINDS, _MAIN_SHARE = 1.0, 3, 5, 0.8
_PRACTICE = b"ROBOT_PRACTICE"


class CallSummary(msgspec.Struct, gc=False):
    """A line of an attempt's call log. `time` is from the agent's start."""

    time: float
    seconds: float
    connection: int
    verb: str | None
    step: int | None = None
    rows: int = 0
    handle: int | None = None
    cameras: list[str] = []
    refused: str | None = None


class MethodLabel(msgspec.Struct, frozen=True):
    method: str
    reason: str
    model: str
    shares_maker: bool
    started_at: float | None
    """Of the attempt, so that the label of an earlier try in the same place is not used."""


class MethodLabels(msgspec.Struct):
    format: int = FORMAT
    labels: dict[str, MethodLabel] = {}
    """By the attempt's folder, relative to the run."""


_DECODER = msgspec.json.Decoder(CallSummary)


def _content(file: str | Path) -> bytes:
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123 (Making a Path takes longer than the read.)
        return stream.read()


def read_calls(file: str | Path) -> list[CallSummary] | None:
    """None if the log is missing or damaged."""
    with suppress(OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return _DECODER.decode_lines(_content(file))
    return None


def from_calls(calls: Iterable[CallSummary]) -> str:
    """A program is calls on one connection with under a second between them: too quick for a model."""
    programs: list[list[CallSummary]] = []
    latest: dict[int, list[CallSummary]] = {}
    for call in calls:
        if not call.refused:
            own = latest.get(call.connection)
            if not own or call.time - own[-1].time - own[-1].seconds > _QUICK_SECONDS:
                programs.append(own := [])
                latest[call.connection] = own
            own.append(call)
    acting = [program for program in programs if any(call.verb == "act" for call in program)]
    rows: dict[str, int] = defaultdict(int)
    for program in acting:
        verbs = "".join(
            {"act": "a", "observe": "s", "state": "s", "load": "r", "reset": "r"}.get(c.verb or "", "")
            for c in program
        )
        if verbs.count("r") >= _SEARCH_REWINDS:
            return SEARCH
        turns = verbs.lstrip("s").count("sa")
        lone = verbs.count("a") == 1 and len(acting) > 1
        rows[CLOSED_LOOP if turns >= _LOOP_TURNS else CHUNKS if lone else OPEN_LOOP] += sum(
            call.rows for call in program
        )
    if not rows:
        return IDLE
    main = max(rows, key=rows.__getitem__)
    return main if rows[main] >= _MAIN_SHARE * sum(rows.values()) else MIXED


def _practised(folder: str | Path) -> bool:
    """Whether its own files or commands name the practice scene. What it did there left no calls."""
    with suppress(OSError):
        if _PRACTICE not in _content(f"{folder}/{BRIEF}"):
            return False
    if any(_PRACTICE.decode() in text for text in texts_in(Path(folder, WORKSPACE)).values()):
        return True
    with suppress(OSError, msgspec.DecodeError, *MALFORMED):
        steps = msgspec.json.decode(_content(f"{folder}/{TRANSCRIPT}"))["steps"]
        return _PRACTICE in msgspec.json.encode([step.get("tool_calls") for step in steps])
    return False


def derived(folder: str | Path) -> str:
    """The method of the attempt stored in `folder`, or `UNKNOWN` where the log cannot tell."""
    calls = read_calls(f"{folder}/{CALLS}")
    method = UNKNOWN if calls is None else from_calls(calls)
    return UNKNOWN if method not in (SEARCH, IDLE, UNKNOWN) and _practised(folder) else method


def stored_labels(run: str | Path) -> MethodLabels:
    file = Path(run, LABELS)
    return (
        read_json(file, MethodLabels, FORMAT, "Delete it, and run `roboproctor label` again.")
        if file.exists()
        else MethodLabels()
    )


def methods(contestants: Sequence[AttemptFacts]) -> tuple[list[Json], list[Json]]:
    """Counts by agent, setting and method; and each attempt's own.

    `labelled_by` names a model, or is None.
    """
    labels_of = cache(stored_labels)
    counts: list[Json] = []
    each: list[Json] = []
    for keys, group in by_entrant(a for a in contestants if a.run or a.method):
        tried, passed = Counter[Method](), Counter[Method]()
        for attempt in group:
            method = classified(attempt, labels_of)
            tried[method] += 1
            passed[method] += attempt.passed
            each.append(
                {
                    "run": attempt.run,
                    "attempt": attempt.place,
                    "method": method.name,
                    "labelled_by": method.labelled_by,
                }
            )
        counts += [
            keys
            | {
                "method": method.name,
                "labelled_by": method.labelled_by,
                "shares_maker": method.shares_maker,
                "attempts": count,
                "share": count / len(group),
                "passed": passed[method],
            }
            for method, count in tried.most_common()
        ]
    return counts, each


def classified(attempt: AttemptFacts, labels_of: Callable[[str], MethodLabels]) -> Method:
    """An attempt's method, from its run or else from its table. `labels_of` gives a run's stored labels."""
    if not attempt.run:
        return attempt.method or Method(UNKNOWN)
    stored = labels_of(attempt.run).labels.get(attempt.place or "")
    name, label = method_of(f"{attempt.run}/{attempt.place}", stored, attempt.started_at)
    return Method(name, label.model, label.shares_maker) if label else Method(name)


def method_of(
    folder: str | Path, label: MethodLabel | None, started_at: float | None
) -> tuple[str, MethodLabel | None]:
    """With the label that it rests on, where the log cannot tell."""
    method = derived(folder)
    return (
        (label.method, label)
        if method == UNKNOWN and label and label.started_at == started_at
        else (method, None)
    )
