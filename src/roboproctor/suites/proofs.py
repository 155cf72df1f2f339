"""Stored results of `check`, each with digests of the behaviour that was checked.

A proof also names the source text that it was made with. While that text is unchanged, so is the behaviour.
Otherwise `exam.proving.confirming` measures the behaviour again.
"""

import hashlib
import json
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

from roboproctor.errors import BadInput
from roboproctor.sim.task import Task
from roboproctor.suites.suite import Suite

FORMAT = 2
SEEDS_FOR_PROOF = 10
SEEDS_FOR_SLOW_PROOF = 5

_SHARED_CODE = (
    "sim/**/*.py",
    "client/robot.py",
    "exam/worker/behaviour.py",
    *(f"exam/session/{name}.py" for name in ("clocks", "session", "timeline", "versions")),
)


@dataclass(frozen=True)
class TaskCheck:
    """What `check` found of one task.

    Attributes:
        task: The task's id.
        seeds: On how many scenes it was tried.
        reference_passed: How many of them its reference solution passed.
        noop_passed: How many were passed by doing nothing.
        replay_exact: Whether every attempt that was replayed came out the same to the bit.
        no_verdict: How many attempts or trials had no verdict.
        scene_varies: Whether the seed changes the scene.
    """

    task: str
    seeds: int
    reference_passed: int
    noop_passed: int
    idle_passed: bool
    """Whether holding still until the horizon met the task at any time, on the first scene."""
    replay_exact: bool
    no_verdict: int
    blind_passed: list[str] = field(default_factory=list, hash=False)
    """The names of the blind programs that passed on any scene."""
    blind_scenes: int = 0
    """On how many scenes any of them passed."""
    blind_blew_up: list[str] = field(default_factory=list, hash=False)
    """The names of the blind programs that made the physics blow up on any scene."""
    scene_varies: bool = True
    unbroken_rules: list[str] = field(default_factory=list, hash=False)
    """The rules that could not be made to fire."""
    notes: list[str] = field(default_factory=list, compare=False)
    """For the task's author: each thing that went wrong, in a sentence. They are not stored."""
    seeds_needed: int = SEEDS_FOR_PROOF
    """How many seeds a proof of this task takes."""
    reference_time: float | None = field(default=None, compare=False)
    """The median of the simulated seconds that the reference's passes took."""

    @property
    def sound(self) -> bool:
        """Whether the task can be proven.

        The reference passes four scenes in five, doing nothing passes none, replays are exact, the seed
        changes the scene, and every rule can fire.
        """
        faults = self.noop_passed or self.idle_passed or self.no_verdict or self.unbroken_rules
        solved = 5 * self.reference_passed >= 4 * self.seeds
        return solved and self.replay_exact and self.scene_varies and not faults

    @property
    def proves(self) -> bool:
        """Whether the task is sound, on enough seeds for a proof."""
        return self.sound and self.seeds >= self.seeds_needed

    @property
    def passes_blind(self) -> bool:
        """Whether blind programs passed more than one scene in ten."""
        return 10 * self.blind_scenes > self.seeds


@dataclass(frozen=True)
class Behaviour:
    """Digests of what a task does on the scene of `seed`, from `exam.worker.behaviour`.

    Attributes:
        reference: None if the task has no reference, or one that plays differently each time.
    """

    seed: int
    world: str
    reference: str | None


@dataclass(frozen=True)
class Proof:
    """A stored check, and what it was a check of.

    Attributes:
        source: The suite's `source_digest` when the behaviour was last measured.
        behaviour: None in format 1, whose proofs stand until the suite's own files change.
    """

    check: TaskCheck
    version: int
    source: str
    behaviour: Behaviour | None


def seeds_needed(task: Task) -> int:
    """Return how many seeds a proof of the task takes."""
    return SEEDS_FOR_SLOW_PROOF if task.slow_reference else SEEDS_FOR_PROOF


def source_digest(suite: Suite) -> str:
    """Digest the suite's files, and the shared code that steps and judges its scenes."""
    return hashlib.sha256(suite.fingerprint.encode() + _shared_digest()).hexdigest()[:16]


@cache
def _shared_digest() -> bytes:
    package = Path(__file__).parents[1]
    files = (file for pattern in _SHARED_CODE for file in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def read(suite: Suite) -> dict[str, Proof]:
    """Read the stored proofs of today's task versions by task id, whether or not they still stand."""
    if not suite.proofs_file.exists():
        return {}
    try:
        content = json.loads(suite.proofs_file.read_bytes())
        if content["format"] > FORMAT:
            raise BadInput(f"{suite.proofs_file} was written by a later release. Upgrade roboproctor.")
        found = (_from_row(suite, row) for row in content["checks"] if suite.find(row["task"]))
        return {p.check.task: p for p in found if p and p.version == suite.task(p.check.task).version}
    except BadInput:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{suite.proofs_file} cannot be read ({error!r}). "
            f"Delete it, and run `roboproctor check {shlex.quote(suite.source)} --save`."
        ) from None


def stored(suite: Suite) -> dict[str, TaskCheck]:
    """Return, by task id, the checks that were made or confirmed with exactly this source text."""
    source = source_digest(suite)
    return {id: proof.check for id, proof in read(suite).items() if proof.source == source}


def proven(suite: Suite) -> set[str]:
    """Return the ids of the tasks whose stored checks are current, and prove them."""
    return {id for id, check in stored(suite).items() if check.proves}


def passes_blind(suite: Suite, id: str) -> bool:
    """Return whether the last stored check of the task's present version found that it passes blind."""
    with suppress(BadInput, OSError):  # Damaged proofs do not stop a run. `tasks` and `check` name them.
        return (proof := read(suite).get(id)) is not None and proof.check.passes_blind
    return False


def store(suite: Suite, new: Iterable[Proof]) -> None:
    """Add proofs to the suite's file, in place of earlier ones of the same tasks."""
    merged = read(suite) | {proof.check.task: proof for proof in new}
    rows = ",\n".join(json.dumps(_to_row(suite, merged[id])) for id in sorted(merged))
    draft = suite.proofs_file.with_suffix(".draft")
    draft.write_text(f'{{"format": {FORMAT}, "checks": [\n{rows}\n]}}\n')
    draft.replace(suite.proofs_file)


def _to_row(suite: Suite, proof: Proof) -> dict[str, Any]:
    row = {name: value for name, value in asdict(proof.check).items() if name != "notes"}
    if row["seeds_needed"] == SEEDS_FOR_PROOF:
        del row["seeds_needed"]
    if row["reference_time"] is None:
        del row["reference_time"]
    if proof.behaviour is None:
        return row | {"fingerprint": _format_1_fingerprint(suite, suite.task(proof.check.task))}
    return row | {"version": proof.version, "source": proof.source, "behaviour": asdict(proof.behaviour)}


def _from_row(suite: Suite, row: dict[str, Any]) -> Proof | None:
    check = TaskCheck(**{one.name: row[one.name] for one in fields(TaskCheck) if one.name in row})
    if "behaviour" in row:
        return Proof(check, row["version"], row["source"], Behaviour(**row["behaviour"]))
    stands = row["fingerprint"] == _format_1_fingerprint(suite, suite.task(check.task))
    return Proof(check, 1, source_digest(suite), None) if stands else None


def _format_1_fingerprint(suite: Suite, task: Task) -> str:
    stages = [(stage.name, stage.kind, stage.terms, *(stage.after or ())) for stage in task.stages]
    rules = [(rule.name, rule.condition) for rule in task.rules]
    terms = json.dumps([task.instruction, stages, task.horizon, task.settle, *rules])
    return hashlib.sha256(f"{suite.fingerprint}{terms}".encode()).hexdigest()[:16]


def module_name(file: Path) -> str:
    """Return the dotted name of a shipped suite's source file."""
    return ".".join(file.relative_to(Path(__file__).parents[2]).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def families(suite: Suite) -> dict[str, Path | None]:
    """Return, by task id, the file of a shipped suite whose `TASKS` or `FAMILY` has it, or None."""
    homes: dict[str, Path | None] = dict.fromkeys(suite.tasks)
    for file in suite.files if suite.shipped else ():
        if file.parent == suite.folder and file.stem == "__init__":
            continue
        module = sys.modules.get(module_name(file))
        homes |= {task.id: file for task in getattr(module, "TASKS", ()) if task.id in homes}
        if family := getattr(module, "FAMILY", None):
            homes |= {id: file for id in homes if family.level_of(id)}
    return homes
