"""Store critics' diagnoses of failed attempts, and score them against the stages that really failed."""

import hashlib
import shlex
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
    """One critic's diagnosis of one attempt."""

    success: bool
    stage: str | None
    reason: str
    started_at: float
    """When the attempt started. If it is sat again, this no longer matches, and the diagnosis is ignored."""


class Explanations(msgspec.Struct):
    """The file in a run that holds all of one model's diagnoses."""

    format: int
    model: str
    attempts: dict[str, Explanation]
    """By the attempt's folder, relative to the run."""


def files_in(run: str | Path) -> list[Path]:
    """Return the paths of a run's files of diagnoses."""
    return sorted(Path(run, FOLDER).glob("*.json"))


def stored(run: str | Path) -> list[Explanations]:
    """Read a run's diagnoses, which are one file for each model."""
    fix = f"Delete it, and run `roboproctor critic diagnose {shlex.quote(str(run))} -m MODEL` again."
    return [read_json(file, Explanations, FORMAT, fix) for file in files_in(run)]


def store(run: Path, model: str, attempts: dict[str, Explanation]) -> None:
    """Add a model's diagnoses to a run. They replace its earlier ones of the same attempts."""
    earlier = next((one.attempts for one in stored(run) if one.model == model), {})
    name = hashlib.sha256(model.encode(errors="replace")).hexdigest()[:16]
    (run / FOLDER).mkdir(exist_ok=True)
    write_json(run / FOLDER / f"{name}.json", Explanations(FORMAT, model, earlier | attempts), f".{name}")


def of_attempt(
    explanations: Sequence[Explanations], place: str | None, started_at: float | None
) -> dict[str, Explanation]:
    """Return each model's diagnosis of the attempt in the folder `place` that began at `started_at`."""
    found = ((one.model, one.attempts.get(place or "")) for one in explanations)
    return {
        model: explanation
        for model, explanation in found
        if explanation and explanation.started_at == started_at
    }


def findings(
    attempt: AttemptFacts, stored_in: Callable[[str], Sequence[Explanations]]
) -> Sequence[CriticFinding]:
    """Return what critics concluded about an attempt, from its run or else from its table.

    Args:
        attempt: The attempt.
        stored_in: `stored`, or a cache of it.
    """
    if not attempt.run:
        return attempt.findings
    finding = of_attempt(stored_in(attempt.run), attempt.place, attempt.started_at)
    return [CriticFinding(model, one.success, one.stage) for model, one in finding.items()]


def agreement(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """Return how often each critic called a failed attempt a failure, and named its failed stage.

    The stage is scored only at tasks with several stages. A failure that the critic called a success has no
    stage, so it counts as wrong.
    """
    stored_in, families = cache(stored), families_of(attempts)
    failed = [a for a in attempts if a.place and a.outcome == "failed" and not a.blew_up]
    by_model: dict[str, list[tuple[AttemptFacts, CriticFinding]]] = {}
    for attempt in failed:
        for finding in findings(attempt, stored_in):
            by_model.setdefault(finding.model, []).append((attempt, finding))
    rows = []
    for model, pairs in sorted(by_model.items()):
        with_stages = [(attempt, finding) for attempt, finding in pairs if (attempt.stages_total or 0) > 1]
        rows.append(
            {
                "model": model,
                "failed": len(failed),
                "diagnosed": len(pairs),
                "called_failure": clustered(
                    ((a.task, not finding.success) for a, finding in pairs), families
                ),
                "same_stage": clustered(
                    ((a.task, finding.stage == a.failed_stage) for a, finding in with_stages), families
                ),
                "baseline": commonest_share((a.task, a.failed_stage) for a, _ in with_stages),
            }
        )
    return rows
