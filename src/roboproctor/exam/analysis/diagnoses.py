"""What critics made of failed attempts from their video, against the stage at which they really failed."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from roboproctor.exam.analysis.attempts import AttemptFacts, CriticFinding, families_of
from roboproctor.exam.analysis.inference import clustered, commonest_share
from roboproctor.host.storage import read_json, write_json
from roboproctor.json_types import Json

FOLDER, FORMAT = "diagnoses", 1


class Explanation(msgspec.Struct, frozen=True):
    success: bool
    stage: str | None
    reason: str
    started_at: float
    """Of the attempt, so that the explanation of an earlier one in the same place is not used."""


class Explanations(msgspec.Struct):
    format: int
    model: str
    attempts: dict[str, Explanation]
    """By the attempt's folder, relative to the run."""


def files_in(run: str | Path) -> list[Path]:
    return sorted(Path(run, FOLDER).glob("*.json"))


def stored(run: str | Path) -> list[Explanations]:
    """One for each model."""
    fix = "Delete it, and run `roboproctor critic diagnose` again."
    return [read_json(file, Explanations, FORMAT, fix) for file in files_in(run)]


def store(run: Path, model: str, attempts: dict[str, Explanation]) -> None:
    """They join that model's earlier ones, and replace those of the same attempts."""
    earlier = next((one.attempts for one in stored(run) if one.model == model), {})
    name = hashlib.sha256(model.encode(errors="replace")).hexdigest()[:16]
    (run / FOLDER).mkdir(exist_ok=True)
    write_json(run / FOLDER / f"{name}.json", Explanations(FORMAT, model, earlier | attempts), f".{name}")


def of_attempt(
    known: Sequence[Explanations], place: str | None, started_at: float | None
) -> dict[str, Explanation]:
    """By model."""
    found = ((one.model, one.attempts.get(place or "")) for one in known)
    return {model: said for model, said in found if said and said.started_at == started_at}


def findings(
    attempt: AttemptFacts, known: Callable[[str], Sequence[Explanations]]
) -> Sequence[CriticFinding]:
    """What critics made of an attempt. `known` gives what is `stored` in a run."""
    if not attempt.run:
        return attempt.findings
    said = of_attempt(known(attempt.run), attempt.place, attempt.started_at)
    return [CriticFinding(model, one.success, one.stage) for model, one in said.items()]


def agreement(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """By model.

    The stage counts only at tasks with several; a failure that is called a success names none.
    """
    known, families = cache(stored), families_of(attempts)
    failed = [a for a in attempts if a.place and a.outcome == "failed" and not a.blew_up]
    by_model: dict[str, list[tuple[AttemptFacts, CriticFinding]]] = {}
    for attempt in failed:
        for said in findings(attempt, known):
            by_model.setdefault(said.model, []).append((attempt, said))
    rows = []
    for model, pairs in sorted(by_model.items()):
        staged = [(attempt, said) for attempt, said in pairs if (attempt.stages_total or 0) > 1]
        rows.append(
            {
                "model": model,
                "failed": len(failed),
                "diagnosed": len(pairs),
                "called_failure": clustered(((a.task, not said.success) for a, said in pairs), families),
                "same_stage": clustered(
                    ((a.task, said.stage == a.failed_stage) for a, said in staged), families
                ),
                "baseline": commonest_share((a.task, a.failed_stage) for a, _ in staged),
            }
        )
    return rows
