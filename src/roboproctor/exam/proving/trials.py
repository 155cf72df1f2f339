"""What `check` tries on one task, once its reference and `noop` have sat it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from roboproctor.errors import HostError
from roboproctor.exam.attempt.attempt import OUTPUT
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.folder import place_of
from roboproctor.exam.sandbox.supervisor import last_line
from roboproctor.exam.worker.jobs.checks import (
    BlindOutcomes,
    BreakRules,
    CompareScenes,
    HoldStill,
    HoldStillResult,
    PlayBlind,
    SceneVariation,
    StoredPass,
    UnbrokenRules,
)
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.proofs import TaskCheck, seeds_needed

RECORDINGS = 2
"""How many of the reference's passes are played on the other scenes."""


@dataclass(frozen=True)
class Trials:
    """One task's attempts, and the further trials that make a `TaskCheck` of them.

    Attributes:
        entry: The task.
        run: The folder that holds the attempts.
        references: The reference's attempts, in the order of their seeds. Empty if the task has none.
        noops: Those of `noop`, in the same order.
        replay_problems: Why each replay that differed did so.
    """

    entry: Entry
    run: Path
    references: Sequence[Record]
    noops: Sequence[Record]
    replay_problems: Sequence[str]

    def check(self, workers: WorkerPool) -> TaskCheck:
        """Leave the task idle, vary its seed, play it blind and break its rules. Return the findings."""
        faults = [
            record.reason for record in (*self.references, *self.noops) if record.outcome == "no_verdict"
        ]
        check = TaskCheck(
            task=self.entry.task.id,
            seeds=len(self.noops),
            reference_passed=len(self._passes),
            noop_passed=sum(record.outcome == "passed" for record in self.noops),
            idle_passed=False,
            replay_exact=not self.replay_problems,
            no_verdict=len(faults),
            seeds_needed=seeds_needed(self.entry.task),
            reference_time=self._reference_time(),
        )
        trials = self._hold_still, self._compare_scenes, self._play_blind, self._break_rules
        for trial in trials if not faults else ():
            try:
                check = trial(check, workers)
            except HostError as error:
                faults.append(str(error))
                check = replace(check, no_verdict=len(faults))
                break
        fault_notes = (f"No verdict: {reason}" for reason in dict.fromkeys(faults))
        return replace(check, notes=[*fault_notes, *self._reference_notes(), *self._notes(check)])

    @property
    def _passes(self) -> list[Record]:
        return [record for record in self.references if record.outcome == "passed"]

    def _reference_time(self) -> float | None:
        seconds = [one.steps / one.control_hz for one in self._passes if one.steps and one.control_hz]
        return round(median(seconds), 2) if seconds else None

    def _stored_pass(self, record: Record) -> StoredPass:
        return StoredPass(
            seed=record.seed,
            folder=self.run / place_of(record),
            steps=record.steps or 0,
            stage_steps=sorted(stage.first_step or 0 for stage in record.stages),
        )

    def _hold_still(self, check: TaskCheck, workers: WorkerPool) -> TaskCheck:
        with workers.start(self.entry, HoldStill(seed=self.noops[0].seed)) as worker:
            result = worker.receive(HoldStillResult, patient=True)  # A horizon may be an hour long.
        return replace(check, idle_passed=result.met)

    def _compare_scenes(self, check: TaskCheck, workers: WorkerPool) -> TaskCheck:
        if len({record.scene for record in self.noops if record.scene}) > 1:
            return check
        with workers.start(self.entry, CompareScenes(seed=self.noops[0].seed)) as worker:
            return replace(check, scene_varies=worker.receive(SceneVariation).varies)

    def _play_blind(self, check: TaskCheck, workers: WorkerPool) -> TaskCheck:
        job = PlayBlind(
            seeds=[record.seed for record in self.noops],
            passes=[self._stored_pass(record) for record in self._passes[:RECORDINGS]],
        )
        with workers.start(self.entry, job) as worker:
            scenes = [reply.outcomes for reply in worker.stream(BlindOutcomes, patient=True)]

        def programs_that(outcome: str) -> list[str]:
            return sorted({name for scene in scenes for name in scene if scene[name] == outcome})

        return replace(
            check,
            blind_passed=programs_that("passed"),
            blind_scenes=sum("passed" in scene.values() for scene in scenes),
            blind_blew_up=programs_that("blew up"),
        )

    def _break_rules(self, check: TaskCheck, workers: WorkerPool) -> TaskCheck:
        if not self.entry.task.rules:
            return check
        record = (self._passes or self.noops)[0]
        job = BreakRules(seed=record.seed, along=self._stored_pass(record) if self._passes else None)
        with workers.start(self.entry, job) as worker:
            return replace(check, unbroken_rules=worker.receive(UnbrokenRules).names)

    def _reference_notes(self) -> Iterator[str]:
        if not self.entry.task.reference:
            yield "It has no reference, so nothing shows that it can be passed."
        crashes = Counter(self._crash(record) for record in self.references if record.exit_code)
        for crash, count in crashes.items():
            yield f"The reference crashed on {count} of {len(self.references)} scenes: {crash}"
        for record in self.references:
            if record.outcome == "failed":
                yield f"The reference failed on seed {record.seed}: {record.reason}."

    def _crash(self, record: Record) -> str:
        """Return where and how the reference crashed, from what it printed."""
        printed = (self.run / place_of(record) / OUTPUT).read_bytes()
        return self.entry.suite.where(printed.decode(errors="replace")) + last_line(printed)

    def _notes(self, check: TaskCheck) -> Iterator[str]:
        """Yield a sentence for the task's author on each thing that went wrong, with what to do about it."""
        if passed := [str(record.seed) for record in self.noops if record.outcome == "passed"]:
            yield f"Doing nothing passes it, on seed {', '.join(passed)}. Start further from the goal."
        elif check.idle_passed:
            yield "Holding still until the horizon meets it. Something creeps, or a check reads the time."
        for problem in dict.fromkeys(self.replay_problems):
            yield f"In a replay, {problem}. Draw all that is random from the seed, and keep no other state."
        if not check.scene_varies:
            yield "Every seed gives the same scene. Draw what varies from the seed that `scene` is given."
        for rule in check.unbroken_rules:
            yield (
                f"The rule {rule} never fired, even in scrambled states. Its check must be true while the "
                "rule is broken. If it is right, give the rule an `example` that breaks it."
            )
        if check.blind_passed:
            advice = " Widen the scenes, or reports will mark the task." if check.passes_blind else ""
            yield (
                f"Blind programs passed {check.blind_scenes} of {check.seeds} scenes: "
                f"{', '.join(check.blind_passed)}.{advice}"
            )
        if check.blind_blew_up:
            yield f"Legal rows made the physics blow up: {', '.join(check.blind_blew_up)}."
