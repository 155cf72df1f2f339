"""What differs when the source of a diagnosis is a run: which episodes are asked, and where answers go."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from roboproctor.critic.episodes.sources import Source
from roboproctor.critic.store.verdicts import Diagnosis
from roboproctor.errors import BadInput


@runtime_checkable
class StoresDiagnoses(Protocol):
    """A reader whose source keeps a copy of the diagnoses, as a run folder does for its report."""

    def store_diagnoses(self, path: Path, model: str, verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
        """Store the verdicts of `model` in the source at `path`, and return entries for the summary."""


def episodes_to_diagnose(source: Source, passed_too: bool) -> Source:
    """Narrow a run to its failed attempts, unless `passed_too`. Any other source is returned whole."""
    if not isinstance(source.reader, StoresDiagnoses):
        if passed_too:
            raise BadInput("--all applies only to a run folder. Of any other source, all are asked about.")
        return source
    if not (wanted := [e for e in source.episodes if passed_too or e.label == "failure"]):
        raise BadInput(f"No attempt in {source.name} failed. To ask about those that passed, add --all.")
    return replace(source, episodes=wanted)


def store_in_source(source: Source, model: str, verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
    """Hand the verdicts to the source's reader, if it keeps them, and return entries for the summary."""
    if source.path and isinstance(source.reader, StoresDiagnoses):
        return source.reader.store_diagnoses(source.path, model, verdicts)
    return {}
