"""The job that hosts an attempt's scene: it serves the examinee, and then judges the world.

The runner and the worker go through these steps:

    runner                      worker
    HostAttempt      ------>    builds the scene, and opens the examinee's socket
                     <------    SessionReady
    StartTiming      ------>    (the runner now starts the agent)
    EndAttempt       ------>    stops the robot
                     <------    AttemptEnded, which comes unasked if the session ends first
    JudgeAttempt     ------>    (the runner has stopped the agent) lets the world settle, and writes the logs
                     <------    AttemptResult
"""

import os
import platform
import sys
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from roboproctor.exam.session.clocks import Timing
from roboproctor.exam.session.description import SceneDescription
from roboproctor.exam.session.server import Server
from roboproctor.exam.session.session import Session, SessionCounts
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker.channel import Channel, WorkerMessage
from roboproctor.exam.worker.jobs import ACTIONS, CALLS, TRACK, Job
from roboproctor.exam.worker.jobs.judgement import Judgement
from roboproctor.host.this_process import peak_memory_mb
from roboproctor.sim.task import Task


@dataclass(frozen=True, kw_only=True)
class SessionReady(WorkerMessage):
    """The examinee's socket is open. `pid` is the worker's process id."""

    pid: int
    scene: SceneDescription


@dataclass(frozen=True)
class StartTiming(WorkerMessage):
    """The agent is about to start. The call log counts from `epoch`, on the machine's monotonic clock."""

    epoch: float


@dataclass(frozen=True)
class EndAttempt(WorkerMessage):
    """Stop the robot for this `cause`, unless the session has ended already."""

    cause: str


@dataclass(frozen=True)
class AttemptEnded(WorkerMessage):
    """The robot has stopped for good. `cause` is the first one that applied, such as "finish"."""

    cause: str
    at: float
    """On the monotonic clock."""


@dataclass(frozen=True)
class JudgeAttempt(WorkerMessage):
    """The agent has been stopped, so no more calls can come."""


@dataclass(frozen=True, kw_only=True)
class AttemptResult(WorkerMessage):
    """All that the worker knows of a finished attempt.

    Attributes:
        judgement: The verdict on the settled world.
        counts: What the session counted.
        steps: The step at which the attempt ended, before the world settled.
        claim: What the examinee passed to `finish`.
        calls: How many calls the examinee made.
        refusals: How many of them were refused.
        timing: `Clock.timing`.
        late: `Clock.late`.
        blocked: `Clock.blocked`.
        clock_started: `Clock.started`.
        worker_peak_mb: The worker's peak memory.
        versions: Of the worker's Python and of the packages that were asked for, by name.
    """

    judgement: Judgement
    counts: SessionCounts
    steps: int
    claim: str | None
    calls: int
    refusals: int
    timing: Timing | None
    late: list[tuple[float, float]]
    blocked: list[tuple[float, float, float]]
    clock_started: float | None
    worker_peak_mb: int
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class HostAttempt(Job):
    """Host one attempt, through the steps that this module's docstring lists.

    Attributes:
        seed: The scene.
        setting: A `Setting.name`.
        slowdown: In real time, wall-clock seconds per simulated second.
        socket: Where to serve the examinee.
        folder: Where to write the logs.
        practice: The folder for the examinee's own copy of the scene, if it may have one.
        warm_cameras: In real time, whether to start the renderer before the clock can run.
        packages: The packages whose versions are reported.
    """

    seed: int
    setting: str
    slowdown: float
    socket: Path
    folder: Path
    practice: Path | None
    warm_cameras: bool
    packages: list[str]

    def run(self, task: Task, channel: Channel) -> AttemptResult:
        session = Session(
            Timeline(task, self.seed),
            Setting.parse(self.setting),
            self.slowdown,
            on_end=lambda cause: channel.send(AttemptEnded(cause, time.monotonic())),
        )
        if session.setting.realtime:
            sys.setswitchinterval(0.0005)  # The default lets a busy thread hold up a tick for 5 ms at a time.
            if self.warm_cameras:
                session.warm_cameras()
        server = Server(session, self.socket, (self.folder / CALLS).open("w"))
        channel.send(SessionReady(pid=os.getpid(), scene=SceneDescription.of(session, self.practice)))

        server.start_timing(channel.receive(StartTiming).epoch)
        session.end(channel.receive(EndAttempt).cause)
        channel.receive(JudgeAttempt)

        server.close_log()
        if session.fault:
            raise session.fault
        return self._judge(session, server)

    def _judge(self, session: Session, server: Server) -> AttemptResult:
        steps = session.settle()
        rows, poses = session.timeline.path()
        np.save(self.folder / ACTIONS, rows)
        np.savez_compressed(self.folder / TRACK, poses=poses)
        return AttemptResult(
            judgement=Judgement.of(session.timeline),
            counts=session.counts,
            steps=steps,
            claim=session.claim,
            calls=server.calls,
            refusals=server.refusals,
            timing=session.clock.timing,
            late=list(session.clock.late),
            blocked=list(session.clock.blocked),
            clock_started=session.clock.started,
            worker_peak_mb=peak_memory_mb(),
            versions={"python": platform.python_version()}
            | {name: metadata.version(name) for name in self.packages},
        )
