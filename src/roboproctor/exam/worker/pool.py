"""The runner's handle on workers: start one for a job, talk to it, and be sure that it dies."""

import os
import selectors
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any, Self

from roboproctor.client.robot import Message, pack, receive
from roboproctor.errors import HostError
from roboproctor.exam.session.versions import EXAM_VERSION, arithmetic
from roboproctor.exam.worker.fork_server import ORDER_BYTES
from roboproctor.host import graphics
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.environments import python_for
from roboproctor.suites.suite import Suite

PATIENCE = 300.0
"""Seconds for which a worker may be silent when an answer is due."""


class JobFailed(HostError):
    """The worker ran, and its job raised an error."""


class Worker:
    """A process that does one job. Closing this kills it."""

    def __init__(self, channel: socket.socket, lifeline: int) -> None:
        self._channel = channel
        self._lifeline = os.fdopen(lifeline, "wb")

    def fileno(self) -> int:
        return self._channel.fileno()

    def send(self, **message: Any) -> None:
        try:
            self._channel.sendall(pack(message))
        except OSError:
            raise HostError("the simulator's worker died") from None

    def receive(self, patient: bool = False) -> Message:
        """With `patient`, it waits however long it takes."""
        patience = None if patient else PATIENCE
        self._channel.settimeout(patience)
        try:
            message = receive(self._channel)
        except TimeoutError:
            raise HostError(f"the simulator's worker gave no answer in {patience:g} s") from None
        except (OSError, EOFError):
            raise HostError("the simulator's worker died") from None
        if "error" in message:
            raise JobFailed(f"the simulator's worker failed: {message['error']}")
        return message

    def close(self) -> None:
        self._lifeline.close()
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class WorkerPool:
    """Starts workers from one warm process per suite. Threads may share it; closing it kills them all.

    Args:
        cameras: Whether any job will render. If none will, OpenGL is not needed.
    """

    def __init__(self, *, cameras: bool) -> None:
        self.cameras = cameras
        self.closed = False
        self.unusable: dict[Suite, str] = {}
        """Why, for each suite that is not to be tried again."""
        self._fork_servers: dict[tuple[Suite, int], tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._lock = threading.Lock()

    def backend(self, suite: Suite) -> str:
        """The suite's value for MUJOCO_GL."""
        renders = self.cameras and suite.on_mujoco
        return graphics.working_backend(*python_for(suite)) if renders else "disable"

    def prepare(self, suite: Suite) -> None:
        """Build the suite's environment and import its simulator now, so that a fault shows at once."""
        with self._lock:
            self._orders(suite, EXAM_VERSION)

    def start(self, entry: Entry, job: str, output: Path | None = None, /, **arguments: Any) -> Worker:
        """Start `job`, a function of `jobs`. What the worker prints goes to the file `output`."""
        task_version, exam_version = entry.stored or (entry.task.version, EXAM_VERSION)
        ours, theirs = socket.socketpair()
        watched, lifeline = os.pipe()
        worker = Worker(ours, lifeline)
        try:
            with theirs, os.fdopen(watched, "rb"), Path(output or os.devnull).open("ab") as sink, self._lock:
                order = entry.task.id.encode().ljust(ORDER_BYTES)
                orders = self._orders(entry.suite, exam_version)
                socket.send_fds(orders, [order], [theirs.fileno(), sink.fileno(), watched])
            worker.send(job=job, task_version=task_version, **arguments)
        except BaseException:
            worker.close()
            raise
        return worker

    def _orders(self, suite: Suite, exam_version: int) -> socket.socket:
        if self.closed:
            raise HostError("the run was stopped")
        if suite in self.unusable:
            raise HostError(self.unusable[suite])
        key = suite, exam_version
        if key in self._fork_servers and self._fork_servers[key][0].poll() is not None:
            self._fork_servers.pop(key)[1].close()
        if key not in self._fork_servers:
            self._fork_servers[key] = self._start_fork_server(*key)
        return self._fork_servers[key][1]

    def _start_fork_server(
        self, suite: Suite, exam_version: int
    ) -> tuple[subprocess.Popen[bytes], socket.socket]:
        boot = Path(__file__).with_name("boot.py")
        whereabouts = [suite.source, *([str(suite.folder)] if suite.folder and not suite.shipped else [])]
        variables = graphics.variables(self.backend(suite)) | arithmetic(exam_version)
        ours, theirs = socket.socketpair()
        with tempfile.TemporaryFile() as output:
            with theirs:
                process = subprocess.Popen(
                    [*python_for(suite), str(boot), str(theirs.fileno()), *whereabouts],
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for the runner, which then stops things in order.
                )
            ours.settimeout(PATIENCE)
            ready = False
            try:
                ready = bool(ours.recv(1))
            except TimeoutError:
                pass
            finally:
                if not ready:
                    _stop(process, ours)
            if not ready:
                output.seek(0)
                last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise HostError(f"The simulator of {suite.source} did not start: {last_line or 'no answer'}")
        return process, ours

    def close(self) -> None:
        self.closed = True
        with self._lock:
            while self._fork_servers:
                _stop(*self._fork_servers.popitem()[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stop(fork_server: subprocess.Popen[bytes], orders: socket.socket) -> None:
    orders.close()
    fork_server.kill()
    fork_server.wait()


def first_ready(watched: list[Any], seconds: float) -> Any:
    """Wait until one of `watched`, which have a `fileno`, can be read, and return it. None on time-out."""
    with selectors.DefaultSelector() as selector:
        for one in watched:
            selector.register(one, selectors.EVENT_READ)
        return next((key.fileobj for key, _ in selector.select(seconds)), None)
