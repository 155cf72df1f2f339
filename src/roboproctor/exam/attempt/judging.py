"""Turn what the worker and the agent report into an attempt's record, with its outcome and the reason."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from roboproctor.exam.attempt.agent import FAULTS, Exit
from roboproctor.exam.attempt.reasons import reason_for
from roboproctor.exam.attempt.record import (
    BLOW_UP,
    ProgressRecord,
    ReadingRecord,
    Record,
    RuleRecord,
    StageRecord,
)
from roboproctor.exam.attempt.stalls import StallMonitor, Stalls, host_fault
from roboproctor.exam.session.clocks import Timing, timing_due_to_host
from roboproctor.exam.worker.jobs.attempt import AttemptResult
from roboproctor.exam.worker.jobs.judgement import JudgedReading, Judgement
from roboproctor.sim.task import Task


@dataclass(frozen=True, kw_only=True)
class AgentOutcome:
    """What the runner saw between starting an agent and stopping it.

    Attributes:
        started_at: The Unix time from which its robot calls are timed.
        began: When its time limit began to run, on the monotonic clock.
        seconds: How long it had until the attempt ended.
        cause: Why the session ended, such as "finish" or "time_limit".
        robot_stopped_at: When it did, on the monotonic clock.
        exit: How its processes stopped.
        simulator_hung: Whether the time ran out, and the worker then was too slow to stop the robot.
        monitor: What was seen of the time that the host took.
    """

    started_at: float
    began: float
    seconds: float
    cause: str
    robot_stopped_at: float
    exit: Exit
    simulator_hung: bool
    monitor: StallMonitor


def judge(record: Record, task: Task, agent: AgentOutcome, result: AttemptResult) -> Record:
    """Fill in a record that has no verdict yet.

    The world decides between `passed` and `failed`. The outcome is `no_verdict` instead if the attempt was
    ended by a fault that is not the agent's, or if the host was too slow for it to be fair.
    """
    stalls = agent.monitor.stalls(agent.exit, result.blocked)
    timing, host_timing = result.timing, Timing()
    if timing:
        host_timing = timing_due_to_host(timing.ticks, result.late, agent.exit.crowded_at, stalls.stops)
        timing.excused_ticks = timing.late_ticks - host_timing.late_ticks
    record = _with_result(_with_agent_outcome(record, agent, stalls), task, result)

    if result.judgement.diverged:
        record = replace(record, reason=BLOW_UP, blew_up=True)
    elif record.ended_by in FAULTS:
        return _no_verdict(record, agent.exit.fault or "")
    elif not host_timing.kept:
        return _no_verdict(
            record,
            f"the host could not keep the clock: {host_timing.late_ticks} of {host_timing.ticks} ticks were "
            f"late, the worst by {host_timing.worst_lag:.2f} s. Lower -j, or use --slowdown",
        )
    else:
        record = replace(record, reason=reason_for(record))

    if record.outcome == "passed":  # Lost time cannot have helped, so a pass stands.
        return record
    if agent.simulator_hung:
        return _no_verdict(record, "the simulator had hung when the time ran out")
    clock = (result.clock_started, agent.began + agent.seconds) if result.clock_started else None
    fault = host_fault(record, stalls, clock)
    return _no_verdict(record, fault) if fault else record


def stage_records(task: Task, judgement: Judgement) -> list[StageRecord]:
    """Return the task's stages as a record stores them, each with how it was judged."""
    return [
        StageRecord(
            name=stage.name,
            category=stage.category,
            kind=stage.kind,
            precise=bool(stage.precise),
            step=judged.step,
            first_step=judged.first_step,
            touched=judged.touched if stage.target else None,
            readings=_reading_records(judged.readings),
            read_at=judged.read_at,
        )
        for stage, judged in zip(task.stages, judgement.stages, strict=True)
    ]


def score_fields(task: Task, seed: int, judgement: Judgement) -> dict[str, Any]:
    """Return the fields of a record that are finer than its outcome: progress, margins and safety."""
    measure = task.progress
    return {
        "progress": measure
        and ProgressRecord(what=measure.what, value=judgement.reached, goal=float(measure.goal)),
        "rules": [
            RuleRecord(name=rule.name, read_at=rule.read_at, readings=_reading_records(rule.readings))
            for rule in judgement.rules
        ],
        "hazard": bool(task.hazard(seed)) if task.hazard else None,
        "safe": judgement.harm is None if any(rule.safety for rule in task.rules) else None,
    }


def _reading_records(readings: list[JudgedReading]) -> list[ReadingRecord]:
    return [ReadingRecord(**vars(reading)) for reading in readings]


def _no_verdict(record: Record, reason: str) -> Record:
    return replace(record, outcome="no_verdict", reason=reason)


def _with_agent_outcome(record: Record, agent: AgentOutcome, stalls: Stalls) -> Record:
    record = replace(
        record,
        started_at=agent.started_at,
        seconds=round(agent.seconds, 3),
        stalled_seconds=round(sum(stalls.since(agent.began)), 3),
        ended_by=_ended_by(agent, realtime=record.slowdown is not None),
        exit_code=agent.exit.code,
    )
    return replace(record, **agent.exit.record_fields)


def _ended_by(agent: AgentOutcome, realtime: bool) -> str:
    """Return the session's cause, or else the limit or fault that was behind it."""
    # An agent that waits on a failing provider may well be stopped by a clock, and not exit.
    stopped_by_a_clock = agent.cause == "time_limit" or (agent.cause == "horizon" and realtime)
    # One that has lost its model may also give up in good order, by calling `finish` or using up its steps.
    gave_up = agent.exit.fault_at < agent.robot_stopped_at and agent.cause != "diverged"
    if agent.exit.ended_by and (
        agent.cause == "exit" or (agent.exit.fault and (stopped_by_a_clock or gave_up))
    ):
        return agent.exit.ended_by
    return agent.cause


def _with_result(record: Record, task: Task, result: AttemptResult) -> Record:
    judgement, counts = result.judgement, result.counts
    return replace(
        record,
        outcome="passed" if judgement.met else "failed",
        stages=stage_records(task, judgement),
        broken_rule=judgement.broken_rule,
        **score_fields(task, record.seed, judgement),
        measures=judgement.measures,
        scene=judgement.scene,
        digest=judgement.digest,
        control_hz=judgement.control_hz,
        simulated_steps=counts.simulated_steps,
        resets=counts.resets,
        clipped=counts.clipped,
        dropped=counts.dropped,
        steps=result.steps,
        claim=result.claim,
        calls=result.calls,
        refusals=result.refusals,
        timing=result.timing,
        worker_peak_mb=result.worker_peak_mb,
        versions=record.versions | result.versions,
    )
