"""One process for each suite, which imports the simulator once and forks a fresh worker for each job.

It never runs a job itself, so no attempt can affect the next. Each `ForkWorker` order brings three file
descriptors: the worker's channel, its output file, and its *lifeline*, a pipe whose other end the runner
holds. A worker is killed when its lifeline closes, and all are killed when the socket of orders closes.
The kernel closes both if the runner dies, so even `kill -9` leaves no process behind.
"""

import os
import selectors
import signal
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from roboproctor.exam.worker.channel import Channel, JobError, WorkerMessage
from roboproctor.exam.worker.jobs import (
    Job,
    attempt,
    checks,
    demonstration,
    environment,
    probe,
    reference,
    replay,
    video,
)
from roboproctor.host.this_process import die_with_parent
from roboproctor.suites.suite import Suite

WARM_AFTER = 3
"""After this many orders in a row for one task, more are likely, so its model is compiled before the fork."""

JOBS: tuple[type[Job], ...] = (
    attempt.HostAttempt,
    checks.BreakRules,
    checks.CompareScenes,
    checks.DigestBehaviour,
    checks.HoldStill,
    checks.PlayBlind,
    demonstration.RecordDemonstration,
    environment.ServeEnv,
    probe.FilmPerturbations,
    reference.PlayReference,
    replay.ReplayActions,
    video.RenderTrack,
)
"""Every job that a worker accepts."""


@dataclass(frozen=True)
class ForkServerReady(WorkerMessage):
    """The suite's simulator has been imported, and orders may come."""


@dataclass(frozen=True, kw_only=True)
class ForkWorker(WorkerMessage):
    """The order to fork a worker, which builds the scenes of that version of that task."""

    task_id: str
    task_version: int


def main(descriptor: int, source: str, plug_in: str | None = None) -> NoReturn:
    """Serve orders until the runner closes their socket.

    Args:
        descriptor: The socket of orders.
        source: `Suite.source`.
        plug_in: The folder of the suite's package, if it is a plug-in.
    """
    orders = Channel(socket.socket(fileno=descriptor))
    suite = Suite(source, Path(plug_in) if plug_in else None)
    suite.warm()
    watched = selectors.DefaultSelector()
    watched.register(descriptor, selectors.EVENT_READ)
    orders.send(ForkServerReady())
    streak, last_task = 0, ""
    while True:
        for key, _ in watched.select():
            if worker := key.data:  # Its lifeline has closed.
                os.kill(worker, signal.SIGKILL)
                os.waitpid(worker, 0)
                watched.unregister(key.fd)
                os.close(key.fd)
                continue
            try:
                order, (channel, output, lifeline) = orders.receive_with_descriptors(ForkWorker, 3)
            except EOFError:
                os._exit(0)  # The workers die with their parent.
            streak = streak + 1 if order.task_id == last_task else 1
            last_task = order.task_id
            suite.warm_robot(order.task_id, again=streak == WARM_AFTER)
            fork_server = os.getpid()
            if (worker := os.fork()) == 0:
                for inherited in [lifeline, *(other.fd for other in watched.get_map().values())]:
                    os.close(inherited)
                _work(suite, order, Channel(socket.socket(fileno=channel)), output, fork_server)
            os.close(channel)
            os.close(output)
            watched.register(lifeline, selectors.EVENT_READ, worker)


def _work(suite: Suite, order: ForkWorker, channel: Channel, output: int, fork_server: int) -> NoReturn:
    """Be a worker: receive one job, run it, send its last reply or its error, and exit."""
    try:
        if die_with_parent(fork_server):
            os.dup2(output, sys.stdout.fileno())
            os.dup2(output, sys.stderr.fileno())
            job = channel.receive(*JOBS)
            reply = job.run(suite.task(order.task_id).with_scenes_of(order.task_version), channel)
            sys.stdout.flush()
            channel.send(reply)
    except BaseException as error:
        with suppress(OSError, ValueError):  # What the task printed may show why it failed.
            sys.stdout.flush()
        traceback.print_exc()
        where = suite.where(traceback.format_exc())
        channel.send(JobError(f"{where}{type(error).__name__}: {error}"))
    finally:
        os._exit(0)
