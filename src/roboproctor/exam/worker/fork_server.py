"""One process per suite that imports the simulator once, and forks a fresh worker for each job.

It never runs a job itself, so no attempt can affect the next. Each order names a task, and brings three
descriptors: the worker's channel, its output, and a lifeline. A worker is killed when its lifeline closes,
and all are when the orders do. The kernel closes both if the runner dies, so `kill -9` leaves no process.
"""

import ctypes
import os
import selectors
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from roboproctor.client.robot import pack, receive
from roboproctor.exam.worker import check_jobs, jobs
from roboproctor.suites.suite import Suite

PR_SET_PDEATHSIG = 1
ORDER_BYTES = 256
WARM_AFTER = 3
"""After this many orders in a row for one task, more are likely, so its model is compiled before the fork."""
JOBS = jobs.JOBS | check_jobs.JOBS


def main(descriptor: int, source: str, plug_in: str | None = None) -> None:
    orders = socket.socket(fileno=descriptor)
    suite = Suite(source, Path(plug_in) if plug_in else None)
    suite.warm()
    watched = selectors.DefaultSelector()
    watched.register(orders, selectors.EVENT_READ)
    orders.sendall(b"!")
    streak, last_task = 0, ""
    while True:
        for key, _ in watched.select():
            if key.data:
                os.kill(key.data, signal.SIGKILL)
                os.waitpid(key.data, 0)
                watched.unregister(key.fd)
                os.close(key.fd)
                continue
            order, descriptors, _, _ = socket.recv_fds(orders, ORDER_BYTES, 3)
            if not order:
                os._exit(0)  # The workers follow, by their parent-death signal.
            channel, output, lifeline = descriptors
            task = order.decode().strip()
            streak, last_task = streak + 1 if task == last_task else 1, task
            suite.warm_robot(task, again=streak == WARM_AFTER)
            fork_server = os.getpid()
            if (worker := os.fork()) == 0:
                for inherited in [lifeline, *watched.get_map()]:
                    os.close(inherited if isinstance(inherited, int) else inherited.fileno())
                _work(suite, task, socket.socket(fileno=channel), output, fork_server)
            os.close(channel)
            os.close(output)
            watched.register(lifeline, selectors.EVENT_READ, worker)


def _work(suite: Suite, task: str, channel: socket.socket, output: int, fork_server: int) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == fork_server:
            os.dup2(output, sys.stdout.fileno())
            os.dup2(output, sys.stderr.fileno())
            job = receive(channel)
            scenes = suite.tasks[task].with_scenes_of(job.pop("task_version"))
            result = JOBS[job.pop("job")](scenes, channel, **job)
            sys.stdout.flush()
            channel.sendall(pack(result))
    except BaseException as error:
        traceback.print_exc()
        where = suite.where(traceback.format_exc())
        channel.sendall(pack({"error": f"{where}{type(error).__name__}: {error}"}))
    finally:
        os._exit(0)
