"""The task's own solutions, as agents."""

from contextlib import ExitStack

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.agent import Agent, AttemptContext, Exit, RunningAgent
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.worker.jobs.reference import PlayReference, ReferenceExited, ReferenceStarted
from roboproctor.exam.worker.pool import Worker
from roboproctor.host.waiting import first_ready
from roboproctor.suites.catalogue import Entry


class Reference(Agent):
    """The agent that plays a task's reference solution.

    It runs in a worker of its own, in the suite's environment, and reaches the scene only by the socket.
    """

    name = "reference"
    shipped = True
    ceiling = True
    uses_cameras = False

    def prepare(self, entry: Entry, setting: Setting) -> None:
        if entry.task.reference is None:
            fix = "Select `core`, or other tasks," if entry.suite.shipped else "Give it one,"
            raise BadInput(f"{entry.task.id} has no reference solution. {fix} or leave that agent out.")

    def start(self, context: AttemptContext) -> RunningAgent:
        job = PlayReference(seed=context.seed, socket=context.socket, from_sensors=not self.ceiling)
        with ExitStack() as on_failure:
            worker = on_failure.enter_context(context.workers.start(context.entry, job, context.output))
            running = _RunningReference(worker, worker.receive(ReferenceStarted).pid)
            on_failure.pop_all()
        return running


class SensorReference(Reference):
    """The agent that plays a task's `sensor_reference`. It gets no more than the setting allows."""

    name = "sensor-reference"
    ceiling = False
    uses_cameras = True

    def prepare(self, entry: Entry, setting: Setting) -> None:
        if entry.task.sensor_reference is None:
            raise BadInput(
                f"{entry.task.id} has no solution from sensors alone. Select tasks that "
                "`roboproctor tasks --json` lists with `sensor_reference`, or leave that agent out."
            )


class _RunningReference(RunningAgent):
    def __init__(self, worker: Worker, pid: int) -> None:
        self._worker, self.pid = worker, pid

    def fileno(self) -> int:
        return self._worker.fileno()

    def stop(self) -> Exit:
        with self._worker:
            return Exit(code=self._worker.receive(ReferenceExited).code) if first_ready([self], 0) else Exit()
