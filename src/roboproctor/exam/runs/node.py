"""One node of a cluster. It shares no files with the driver, so it is sent all that it needs."""

import io
import os
import queue
import tarfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from roboproctor import __version__
from roboproctor.errors import HostError
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.registry import find_agents
from roboproctor.exam.attempt.attempt import Attempt
from roboproctor.exam.gateway.run_budget import Payment, RunBudget
from roboproctor.exam.runs.host import ThisMachine
from roboproctor.exam.session.settings import Setting
from roboproctor.host.scratch import scratch_folder
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.suite import Suite

HEARTBEAT, PATIENCE = 0.25, 60.0
"""Seconds for which the driver's call waits for a payment, and a payment for the driver."""


@dataclass(frozen=True)
class Order:
    """What all attempts of a run share. A user's files are in `files`, by their path on the driver."""

    agents: list[str]
    """As they follow -a."""
    conditions: Conditions
    budget: float | None
    files: dict[str, bytes]
    fingerprints: dict[str, str]
    """Of each agent by name, and each suite by source."""
    cameras: bool
    version: str = __version__


class Ticket(NamedTuple):
    """One attempt, by names."""

    source: str
    task: str
    agent: str
    setting: str
    seed: int
    repeat: int
    time_limit: float
    slowdown: float

    @classmethod
    def of(cls, a: Attempt) -> "Ticket":
        names = a.entry.suite.source, a.entry.task.id, a.agent.name, a.setting.name
        return cls(*names, a.seed, a.repeat, a.time_limit, a.slowdown)


class _RelayedBudget(RunBudget):
    """A payment waits until the driver has written it down, so that a node's death loses none."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        self._shortfall: str | None = None
        self._owed: queue.SimpleQueue[tuple[Payment, threading.Event]] = queue.SimpleQueue()
        self._handed_over: threading.Event | None = None

    @property
    def shortfall(self) -> str | None:
        return self._shortfall

    def make_room(self) -> None:
        """The ledger is the driver's."""

    def pay(self, payment: Payment) -> None:
        self._owed.put((payment, written := threading.Event()))
        if not written.wait(PATIENCE):
            raise HostError("the driver did not write down a payment")

    def exchange(self, shortfall: str | None) -> Payment | None:
        self._shortfall = shortfall
        if self._handed_over:
            self._handed_over.set()
        with suppress(queue.Empty):
            payment, self._handed_over = self._owed.get(timeout=HEARTBEAT)
            return payment
        return None


class Node:
    """Its methods are called from the driver, in several threads."""

    def open(self, order: Order, variables: dict[str, str]) -> None:
        """`variables` hold the keys. They stay in this process's memory, and no agent inherits them."""
        if order.version != __version__:
            raise HostError(f"it has roboproctor {__version__}, and the driver has {order.version}")
        os.environ.update(variables)
        self._cleanup, self._order = ExitStack(), order
        self._folder = self._cleanup.enter_context(scratch_folder())
        self._places = {path: self._folder / str(at) / Path(path).name for at, path in enumerate(order.files)}
        for path, place in self._places.items():
            place.parent.mkdir()
            place.write_bytes(order.files[path])
        self._run_budget = _RelayedBudget(order.budget)
        specs = (self._places.get(spec, spec) for spec in order.agents)
        self._agents = {
            a.name: a for a in find_agents(specs, replace(order.conditions, run_budget=self._run_budget))
        }
        self._machine = ThisMachine(None, order.cameras)
        self._cleanup.callback(self._machine.close)
        self._suites: dict[str, Suite] = {}
        self._prepared: set[tuple[str, ...]] = set()
        self._preparing = threading.Lock()

    def exchange(self, shortfall: str | None) -> Payment | None:
        """Hear whether the budget is used up, and that the last payment is written down. Give the next."""
        return self._run_budget.exchange(shortfall)

    def sit(self, ticket: Ticket) -> tuple[bytes, bytes]:
        """The record as JSON, and the attempt's files as a tar archive."""
        attempt = self._prepare(ticket)
        with scratch_folder() as draft:
            record = msgspec.structs.replace(self._machine.sit(attempt, draft), source=ticket.source)
            with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
                for file in draft.iterdir():
                    archive.add(file, file.name)
        return msgspec.json.encode(record), packed.getvalue()

    def _prepare(self, ticket: Ticket) -> Attempt:
        source, task, name, setting, *numbers = ticket
        with self._preparing:
            suite = self._suites.setdefault(source, Suite(str(self._places.get(source, source))))
            for what, found in ((source, suite), (name, self._agents[name])):
                if found.fingerprint != self._order.fingerprints[what]:
                    raise HostError(f"its {what} is not the same version as the driver's")
            entry = Entry(suite.tasks[task], suite)
            attempt = Attempt(entry, self._agents[name], Setting.parse(setting), *numbers, self._folder)  # type: ignore[arg-type,call-arg]
            if ticket[:4] not in self._prepared:
                self._machine.prepare([attempt])
                self._prepared.add(ticket[:4])
        return attempt

    def close(self) -> None:
        self._cleanup.close()
