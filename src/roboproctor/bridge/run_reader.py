"""The reader through which the critic opens a run folder.

It is asked about every source, so it imports the exam only once it has recognised a run.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roboproctor.critic.episodes.episode import Episode
from roboproctor.critic.episodes.reader import Reader
from roboproctor.critic.store.verdicts import Diagnosis


class RunReader(Reader):
    """Reads a run's attempts as episodes, and stores a critic's diagnoses of them in the run."""

    def recognises(self, path: Path) -> bool:
        return (path / "run.json").is_file()

    def read(self, path: Path, task: str | None) -> list[Episode]:
        from roboproctor.bridge.run_episodes import read_run

        return read_run(path)

    def store_diagnoses(self, path: Path, model: str, verdicts: Sequence[Diagnosis]) -> dict[str, Any]:
        """Store the answers in the run at `path`, and return their `agreement` with the true stages."""
        from roboproctor.bridge.diagnosing import store_diagnoses

        return store_diagnoses(path, model, verdicts)
