"""Store a critic's diagnoses in the run whose attempts they explain."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roboproctor.critic.store.verdicts import Diagnosis
from roboproctor.exam.analysis import diagnoses
from roboproctor.exam.analysis.sources import read_attempts
from roboproctor.exam.runs.folder import ATTEMPTS

log = logging.getLogger(__name__)


def store_diagnoses(run: Path, model: str, verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
    """Store the answers where the run's report and viewer find them.

    Returns:
        Their `agreement` with the true outcomes and stages, as an entry for the critic's summary.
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
