"""Diagnosing a run folder: which attempts are asked about, and what the run keeps of the answers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from roboproctor.critic.episodes.episode import Source
from roboproctor.critic.store.verdicts import Diagnosis
from roboproctor.errors import BadInput
from roboproctor.exam.analysis import diagnoses
from roboproctor.exam.analysis.sources import read_attempts
from roboproctor.exam.runs.folder import ATTEMPTS

log = logging.getLogger(__name__)


def to_explain(source: Source, passed_too: bool) -> Source:
    if source.kind != "run":
        if passed_too:
            raise BadInput("--all applies only to a run folder. Of any other source, all are asked about.")
        return source
    if not (wanted := [e for e in source.episodes if passed_too or e.label == "failure"]):
        raise BadInput(f"No attempt in {source.name} failed. To ask about those that passed, add --all.")
    return replace(source, episodes=wanted)


def file_with_run(run: Path, model: str, verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
    """Leave the answers where the run's report and viewer find them.

    Returns their `agreement` with the truth.
    """
    attempts = read_attempts(run)[0]
    started = {attempt.place: attempt.started_at or 0.0 for attempt in attempts}
    answers = {
        place: diagnoses.Explanation(bool(verdict.success), verdict.stage, verdict.reason, started[place])
        for verdict in verdicts
        if verdict.outcome == "answered" and not verdict.first_frames
        if (place := f"{ATTEMPTS}/{verdict.episode}") in started
    }
    try:
        diagnoses.store(run, model, answers)
    except OSError as error:
        log.warning("The run's report and viewer will not show these, since it cannot be written: %s", error)
    return {"agreement": next((row for row in diagnoses.agreement(attempts) if row["model"] == model), None)}
