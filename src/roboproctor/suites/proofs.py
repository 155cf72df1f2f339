"""Stored results of `check`. A task is proven only while it is the one that was checked."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.sim.task import Task
from roboproctor.suites.suite import PINS, Suite

FORMAT = 1
SEEDS_FOR_PROOF = 10

_IMPORT = re.compile(rb"^ *(?:from \S+ )?import (?:\([^)]*\)|.*)", re.MULTILINE)


@dataclass(frozen=True)
class Check:
    """How one task did on `seeds` scenes."""

    task: str
    seeds: int
    reference_passed: int
    noop_passed: int
    idle_passed: bool
    """Whether holding still until the horizon met the task at any time, on the first scene."""
    replay_exact: bool
    no_verdict: int

    @property
    def sound(self) -> bool:
        """The reference passes four scenes in five, doing nothing passes none, and replays are exact."""
        faults = self.noop_passed or self.idle_passed or self.no_verdict or not self.replay_exact
        return not faults and 5 * self.reference_passed >= 4 * self.seeds


def stored(suite: Suite) -> dict[str, Check]:
    """The results that still apply to the suite's tasks as they are now, by task id."""
    if not suite.proofs_file.exists():
        return {}
    current = fingerprints(suite)
    try:
        rows = json.loads(suite.proofs_file.read_bytes())["checks"]
        return {
            row["task"]: Check(**row) for row in rows if row.pop("fingerprint") == current.get(row["task"])
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{suite.proofs_file} cannot be read ({error!r}). Delete it, and run `roboproctor check --save`."
        ) from None


def proven(suite: Suite) -> set[str]:
    return {task for task, check in stored(suite).items() if check.sound and check.seeds >= SEEDS_FOR_PROOF}


def store(suite: Suite, checks: Iterable[Check]) -> None:
    merged, current = stored(suite) | {check.task: check for check in checks}, fingerprints(suite)
    rows = ",\n".join(json.dumps(asdict(merged[id]) | {"fingerprint": current[id]}) for id in sorted(merged))
    draft = suite.proofs_file.with_suffix(".draft")
    draft.write_text(f'{{"format": {FORMAT}, "checks": [\n{rows}\n]}}\n')
    draft.replace(suite.proofs_file)


def fingerprints(suite: Suite) -> dict[str, str]:
    """By task id: of its terms, the pins, and the suite's files that it stands on.

    So a change to one family of tasks leaves the proofs of the others standing.
    """
    homes = families(suite)
    code = {home: _digest(suite, home) for home in set(homes.values())}
    return {
        id: hashlib.sha256(f"{code[homes[id]]}{_terms(task)}".encode()).hexdigest()[:16]
        for id, task in suite.tasks.items()
    }


def families(suite: Suite) -> dict[str, Path | None]:
    """By task id, the module of a shipped suite that lists it in a `TASKS` of its own, if any does."""
    homes: dict[str, Path | None] = dict.fromkeys(suite.tasks)
    for file in suite.files if suite.shipped else ():
        module = sys.modules.get(f"roboproctor.suites.{file.parent.name}.{file.stem}")
        homes |= {task.id: file for task in getattr(module, "TASKS", ()) if task.id in homes}
    return homes


def _digest(suite: Suite, home: Path | None) -> str:
    """Of `home`, the modules that it imports, and the data files that any of those name."""
    if home is None:
        return suite.fingerprint
    files = {file.name: content for file, content in suite.files.items()}
    used = [home.name, PINS]
    for name in used:
        if name.endswith(".py"):
            used += [other for other in _needs(files[name], tuple(files)) if other not in used]
    return hashlib.sha256(b"".join(files[name] for name in sorted(used))).hexdigest()


@cache
def _needs(code: bytes, names: tuple[str, ...]) -> list[str]:
    imported = re.findall(rb"\w+", b" ".join(line for line in _IMPORT.findall(code) if b".suites." in line))
    modules = {f"{word.decode()}.py" for word in imported}
    return [name for name in names if (name in modules if name.endswith(".py") else name.encode() in code)]


def _terms(task: Task) -> str:
    stages = [(stage.name, stage.kind, stage.terms, *(stage.after or ())) for stage in task.stages]
    rules = [(rule.name, rule.condition) for rule in task.rules]
    return json.dumps([task.instruction, stages, task.horizon, task.settle, *rules])
