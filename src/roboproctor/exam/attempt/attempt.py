"""One attempt from start to record: a worker hosts the scene, an agent sits it, the world is judged."""

import dataclasses
import os
import time
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from roboproctor import __version__
from roboproctor.client.robot import Message
from roboproctor.errors import HostError
from roboproctor.exam.attempt import workspace
from roboproctor.exam.attempt.agent import FAULTS, Agent, AttemptContext, Exit
from roboproctor.exam.attempt.reasons import reason_for
from roboproctor.exam.attempt.record import BLOW_UP, ReadingRecord, Record, StageRecord
from roboproctor.exam.attempt.stalls import HostWatch, Lost, unfair
from roboproctor.exam.session.brief import write_brief
from roboproctor.exam.session.clocks import Timing, hosts_share
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.versions import EXAM_VERSION
from roboproctor.exam.worker.pool import Worker, WorkerPool, first_ready
from roboproctor.host.scratch import scratch_folder
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry

BRIEF, OUTPUT, WORKSPACE, WORKER_LOG = "TASK.md", "output.txt", "workspace", "worker.log"

STALL = 5.0
"""Seconds within which a sound worker stops the robot.

Time that ran out on a slower one was not the agent's.
"""


@dataclasses.dataclass(frozen=True)
class Attempt:
    """One agent on one scene in one setting, once."""

    entry: Entry
    agent: Agent
    setting: Setting
    seed: int
    repeat: int
    time_limit: float
    slowdown: float
    run: Path

    @property
    def granted(self) -> Setting:
        """Its setting, with what a ceiling gets, or the task allows everywhere."""
        if self.agent.ceiling:
            return self.setting.with_every_switch()
        return Setting.parse(self.setting.name, ["practice"] * self.entry.task.practice)


def unjudged(attempt: Attempt, reason: str) -> Record:
    task, suite, agent = attempt.entry.task, attempt.entry.suite, attempt.agent
    return Record(
        task=task.id,
        robot=task.robot,
        embodiment=task.embodiment,
        agent=agent.name,
        setting=attempt.setting.name,
        seed=attempt.seed,
        repeat=attempt.repeat,
        outcome="no_verdict",
        reason=reason,
        ceiling=agent.ceiling,
        isolation=agent.isolation,
        time_limit=attempt.time_limit,
        slowdown=attempt.slowdown if attempt.setting.realtime else None,
        source=suite.source,
        fingerprint=suite.fingerprint,
        family=task.family_id,
        level=task.level,
        task_version=task.version,
        exam_version=EXAM_VERSION,
        passes_blind=proofs.passes_blind(suite, task.id),
        versions={"roboproctor": __version__},
        started_at=time.time(),
        **agent.facts,
    )


def sit(attempt: Attempt, workers: WorkerPool, folder: Path) -> Record:
    """Carry out an attempt, leaving its files in the empty `folder`. A fault of ours gives `no_verdict`."""
    record = unjudged(attempt, "")
    try:
        with ExitStack() as cleanup:
            record = _examine(attempt, record, workers, folder, cleanup)
    except (HostError, OSError) as fault:
        record = replace(record, reason=str(fault).encode(errors="replace").decode())
    if (log := folder / WORKER_LOG).exists() and not log.stat().st_size:
        log.unlink()
    return record


def _examine(
    attempt: Attempt, record: Record, workers: WorkerPool, folder: Path, cleanup: ExitStack
) -> Record:
    agent = attempt.agent
    worker, simulator, context = _lay_out(attempt, workers, folder, cleanup)
    own_workspace = os.open(context.workspace, os.O_RDONLY)  # Now, since the agent may move or replace it.
    cleanup.callback(os.close, own_workspace)

    started_at, epoch = time.time(), time.monotonic()  # Robot calls and the transcript count from one moment.
    worker.send(begin=epoch)
    running = agent.start(dataclasses.replace(context, started_at=started_at))
    if running.workspace is not None:
        cleanup.callback(os.close, running.workspace)
    began = time.monotonic()
    try:
        watch = HostWatch(simulator, running, attempt.time_limit, attempt.setting.realtime)
        ready = watch.first_ready([worker, running], attempt.time_limit)
        seconds = time.monotonic() - began
        worker.send(end="exit" if ready is running else "time_limit")
        ended_by = worker.receive()["ended"]
        hung = ended_by == "time_limit" and time.monotonic() - began - seconds > STALL
        if ended_by != "time_limit":
            first_ready([running], agent.grace)
    finally:
        exit_ = running.stop()
    worker.send(judge=True)
    result = worker.receive()
    left_out = workspace.keep(running.workspace or own_workspace, folder / WORKSPACE)

    # An agent that waits on a failing provider may well be stopped by a clock, and not exit.
    waited = ended_by == "time_limit" or (ended_by == "horizon" and attempt.setting.realtime)
    if exit_.broke and (ended_by == "exit" or (waited and exit_.fault)):
        ended_by = exit_.broke
    lost = watch.lost(exit_, result.pop("blocked"))
    facts = {
        "stalled_seconds": round(sum(lost.since(began)), 3),
        "ended_by": ended_by,
        "exit_code": exit_.code,
        "seconds": round(seconds, 3),
        "left_out": left_out,
        **exit_.facts,
    }
    clock_started = result.pop("clock_started")
    record = _judge(attempt, replace(record, started_at=started_at, **facts), result, exit_, lost)
    if record.outcome == "failed":  # Lost time cannot have helped, so a pass stands.
        clock = (clock_started, began + seconds) if clock_started else None
        if why := "the simulator had hung when the time ran out" if hung else unfair(record, lost, clock):
            return replace(record, outcome="no_verdict", reason=why)
    return record


def _lay_out(
    attempt: Attempt, workers: WorkerPool, folder: Path, cleanup: ExitStack
) -> tuple[Worker, int, AttemptContext]:
    """Start the scene's worker, and write the brief. Returns the worker, its process id and the desk."""
    entry, agent, setting = attempt.entry, attempt.agent, attempt.granted
    scratch = cleanup.enter_context(scratch_folder())
    # A reference lives in the suite's environment, where it has the scene already.
    practice = scratch / "practice" if "practice" in setting.allowed and not agent.ceiling else None
    context = AttemptContext(
        entry,
        attempt.seed,
        workers,
        attempt.run,
        scratch / WORKSPACE,
        scratch / "robot.sock",
        practice,
        folder / OUTPUT,
        attempt.time_limit,
    )
    for made in filter(None, [context.workspace, practice]):
        made.mkdir()
    worker = workers.start(
        entry,
        "session",
        folder / WORKER_LOG,
        seed=attempt.seed,
        setting=setting.name,
        slowdown=attempt.slowdown,
        path=str(context.socket),
        folder=str(folder),
        practice=practice and str(practice),
        warm_cameras=agent.looks,
        packages=entry.suite.recorded_packages,
    )
    cleanup.enter_context(worker)
    facts = worker.receive()
    brief = write_brief(entry.task, setting, facts, attempt.time_limit, agent.limits_note)
    for place in (context.workspace, folder):
        (place / BRIEF).write_text(brief, encoding="utf-8")
    return worker, facts["pid"], context


def _judge(attempt: Attempt, record: Record, result: Message, exit_: Exit, lost: Lost) -> Record:
    met, diverged = result.pop("met"), result.pop("diverged")
    stages = [
        StageRecord(
            name=stage.name,
            category=stage.category,
            kind=stage.kind,
            precise=bool(stage.precise),
            step=standing["step"],
            first_step=standing["first_step"],
            touched=standing["touched"] if stage.target else None,
            readings=[ReadingRecord(**reading) for reading in standing["readings"]],
            read_at=standing["read_at"],
        )
        for stage, standing in zip(attempt.entry.task.stages, result.pop("standings"), strict=True)
    ]
    timing = result["timing"] = result["timing"] and Timing(**result["timing"])
    late = result.pop("late")
    hosts = timing and hosts_share(timing.ticks, late, exit_.crowded_at, lost.stops)
    if timing:
        timing.excused_ticks = timing.late_ticks - hosts.late_ticks
    result["versions"] = record.versions | result["versions"]
    record = replace(record, outcome="passed" if met else "failed", stages=stages, **result)

    if diverged:
        return replace(record, reason=BLOW_UP, blew_up=True)
    if record.ended_by in FAULTS:
        return replace(record, outcome="no_verdict", reason=exit_.fault or "")
    if hosts and not hosts.kept:
        reason = (
            f"the host could not keep the clock: {hosts.late_ticks} of {hosts.ticks} ticks were late, "
            f"the worst by {hosts.worst_lag:.2f} s. Lower -j, or use --slowdown"
        )
        return replace(record, outcome="no_verdict", reason=reason)
    return replace(record, reason=reason_for(record))
