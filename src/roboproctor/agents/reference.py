"""The task's own solution, as an agent."""

from contextlib import ExitStack

from roboproctor.errors import BadInput
from roboproctor.exam.agent import Agent, Desk, Exit, Running
from roboproctor.exam.settings import Setting
from roboproctor.exam.workers import Worker, first_ready
from roboproctor.suites.catalogue import Entry


class Reference(Agent):
    """Runs in a process of its own in the suite's environment, and reaches the scene only by the socket."""

    name = "reference"
    shipped = True
    ceiling = True
    looks = False

    def prepare(self, entry: Entry, setting: Setting) -> None:
        if entry.task.reference is None:
            fix = "Select `core`, or other tasks," if entry.suite.shipped else "Give it one,"
            raise BadInput(f"{entry.task.id} has no reference solution. {fix} or leave that agent out.")

    def start(self, desk: Desk) -> Running:
        order = {"path": str(desk.socket), "seed": desk.seed}
        with ExitStack() as on_failure:
            worker = on_failure.enter_context(
                desk.workers.start(desk.entry, "reference", desk.output, **order)
            )
            playing = _Playing(worker)
            playing.pid = worker.receive()["pid"]
            on_failure.pop_all()
        return playing


class _Playing(Running):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def fileno(self) -> int:
        return self._worker.fileno()

    def stop(self) -> Exit:
        with self._worker:
            return Exit(code=self._worker.receive()["code"]) if first_ready([self], 0) else Exit()
