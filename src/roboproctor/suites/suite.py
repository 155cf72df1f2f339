"""A suite: tasks that come from one place and run in one environment."""

import hashlib
import importlib
import runpy
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from roboproctor.errors import BadInput
from roboproctor.sim.task import Task

SHIPPED = ("metaworld",)


@dataclass(frozen=True)
class Suite:
    """`source` is the name of a shipped suite, or the absolute path of a task file.

    Either defines `TASKS` or `TASK`, and may define `warm()` for a worker to call once before any attempt.
    """

    source: str

    @property
    def shipped(self) -> bool:
        return self.source in SHIPPED

    @cached_property
    def _names(self) -> Mapping[str, Any]:
        if self.shipped:
            return vars(importlib.import_module(f"roboproctor.suites.{self.source}"))
        return _run_task_file(Path(self.source))

    @cached_property
    def tasks(self) -> dict[str, Task]:
        found = self._names.get("TASKS", [self._names.get("TASK")])
        if not isinstance(found, list | tuple) or not found or not all(isinstance(t, Task) for t in found):
            raise BadInput(f"{self.source} must define TASK, a roboproctor.Task, or TASKS, a list of them.")
        for task in found:
            if not self.shipped and task.suite in SHIPPED:
                raise BadInput(
                    f"{self.source}: the suite name of {task.id} is taken. Choose one of your own."
                )
            if sum(other.id == task.id for other in found) > 1:
                raise BadInput(f"{self.source} defines {task.id} twice. Give each task its own id.")
        return {task.id: task for task in found}

    @property
    def _package(self) -> Path:
        return Path(__file__).with_name(self.source)

    @property
    def requirements(self) -> list[str]:
        """Exact pins. A task file has none, and runs in the Python that runs roboproctor."""
        return (self._package / "requirements.txt").read_text().split() if self.shipped else []

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the suite's code or pins do."""
        files = sorted(self._package.glob("*.py")) if self.shipped else [Path(self.source)]
        content = b"".join(file.read_bytes() for file in files) + " ".join(self.requirements).encode()
        return hashlib.sha256(content).hexdigest()[:16]

    @property
    def proofs_file(self) -> Path:
        return (
            self._package / "proofs.json" if self.shipped else Path(self.source).with_suffix(".proofs.json")
        )

    def warm(self) -> None:
        if "warm" in self._names:
            self._names["warm"]()


@cache
def shipped_suites() -> tuple[Suite, ...]:
    return tuple(Suite(name) for name in SHIPPED)


def _run_task_file(path: Path) -> Mapping[str, Any]:
    if path.suffix != ".py" or not path.is_file():
        raise BadInput(f"There is no task file {path}. A task file is a Python file that defines TASK.")
    printed, sys.stdout = sys.stdout, sys.stderr  # What the file prints must not get into --json output.
    try:
        return runpy.run_path(str(path), run_name="roboproctor_task")
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise BadInput(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.stdout = printed
