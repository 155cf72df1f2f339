"""Sit attempts on the nodes of a Ray cluster. The driver alone keeps the run folder and the budget."""

import io
import logging
import os
import tarfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from roboproctor.errors import HostError
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.attempt.attempt import Attempt, unjudged
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.host import Host, need_cameras, seats
from roboproctor.exam.runs.node import Node, Order, Ticket
from roboproctor.host.paths import user_path
from roboproctor.suites.suite import Suite

log = logging.getLogger(__name__)

TRIES = 3
"""On how many nodes an attempt is tried, since it may be what kills them."""
PATIENCE = 120.0


@dataclass
class _NodeState:
    """The driver's view of one node."""

    name: str
    cores: float
    actor: Any
    busy: int = 0
    fault: str | None = None
    unable: dict[Suite, str] = field(default_factory=dict)


class Cluster(Host):
    """`agents` are as they follow -a, and `jobs` is for each node."""

    def __init__(self, address: str, agents: Sequence[str], conditions: Conditions, jobs: int | None) -> None:
        assert conditions.run_budget
        self._address, self._agents, self._conditions, self._jobs = address, agents, conditions, jobs
        self._run_budget = conditions.run_budget
        self._nodes: list[_NodeState] = []
        self._changed = threading.Condition()
        self._connected = False

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        order, variables = self._order(attempts)
        if not ray.is_initialized():
            try:
                ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise HostError(
                    f"Ray at {self._address} cannot be used ({error}). Try `ray status`."
                ) from None
            self._connected = True
        for node in ray.nodes():
            if node["Alive"] and (cores := node["Resources"].get("CPU")):
                actor = ray.remote(Node).options(
                    num_cpus=0,
                    max_concurrency=seats(cores, self._jobs, None) + 2,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
                )
                self._nodes.append(
                    _NodeState(f"{node['NodeManagerHostname']} {node['NodeID'][:6]}", cores, actor.remote())
                )
        # The keys go in a call, and not in Ray's runtime environment, which Ray writes to its logs.
        for seat, opening in [(seat, seat.actor.open.remote(order, variables)) for seat in self._nodes]:
            try:
                ray.get(opening, timeout=PATIENCE)
            except RayError as error:
                self._retire(seat, error)
            else:
                threading.Thread(target=self._keep_accounts, args=[seat], name="purse", daemon=True).start()
        if not any(seat.fault is None for seat in self._nodes):
            raise HostError(
                "No node of the cluster can sit attempts: "
                f"{self._nodes[0].fault if self._nodes else 'none has a CPU'}."
            )

    def _order(self, attempts: Sequence[Attempt]) -> tuple[Order, dict[str, str]]:
        agents, suites = {a.agent for a in attempts}, {a.entry.suite for a in attempts}
        files = {suite.source: suite.files[Path(suite.source)] for suite in suites if not suite.folder}
        files |= {
            spec: user_path(spec).read_bytes()
            for spec in self._agents
            if spec.endswith(".py") and not spec.startswith("cmd:")
        }
        variables: dict[str, str] = {}
        for endpoint in (one.endpoint for agent in agents if (one := getattr(agent, "connection", None))):
            endpoint.require_key()
            names = (*endpoint.provider.key_variables, endpoint.provider.url_variable)
            variables |= {name: os.environ.get(name, "") for name in names}
        # Every node must use the walls that the run folder records, and not the strongest that it has.
        sandbox = next((agent.isolation for agent in agents if not agent.shipped), self._conditions.isolation)
        order = Order(
            agents=list(self._agents),
            conditions=replace(self._conditions, run_budget=None, isolation=sandbox),
            budget=self._run_budget.limit,
            files=files,
            fingerprints={a.name: a.fingerprint for a in agents} | {s.source: s.fingerprint for s in suites},
            cameras=need_cameras(attempts),
        )
        return order, variables

    def _keep_accounts(self, seat: _NodeState) -> None:
        try:
            while not self.closed:
                self._run_budget.make_room()
                if payment := ray.get(seat.actor.exchange.remote(self._run_budget.shortfall)):
                    self._run_budget.pay(payment)
        except (RayError, OSError) as error:
            self._retire(seat, error)

    def _retire(self, seat: _NodeState, error: Exception) -> None:
        with self._changed:
            if seat.fault is None and not self.closed:
                seat.fault = _cause(error)
                log.warning("Going on without the node %s: %s.", seat.name, seat.fault)
                ray.kill(seat.actor)
            self._changed.notify_all()

    def seats(self, slowdown: float | None) -> int:
        return max(1, sum(seats(seat.cores, self._jobs, slowdown) for seat in self._nodes if not seat.fault))

    def _take_seat(self, attempt: Attempt) -> _NodeState | None:
        """On the node with the most room. None if no node is left that can sit it."""
        slowdown = attempt.slowdown if attempt.setting.realtime else None
        with self._changed:
            while not self.closed and (
                able := [s for s in self._nodes if not (s.fault or attempt.entry.suite in s.unable)]
            ):
                seat = min(able, key=lambda seat: seat.busy / seats(seat.cores, self._jobs, slowdown))
                if seat.busy < seats(seat.cores, self._jobs, slowdown):
                    seat.busy += 1
                    return seat
                self._changed.wait()
        return None

    def sit(self, attempt: Attempt, draft: Path) -> Record:
        suite, deaths = attempt.entry.suite, 0
        while deaths < TRIES and (seat := self._take_seat(attempt)):
            try:
                record, files = ray.get(seat.actor.sit.remote(Ticket.of(attempt)))
            except RayTaskError as error:  # It lives, and cannot build or run this suite.
                if seat.unable.setdefault(suite, cause := _cause(error)) is cause:
                    log.warning("The node %s cannot sit %s: %s", seat.name, suite.source, cause)
            except RayError as error:
                deaths += 1
                self._retire(seat, error)
            else:
                with tarfile.open(fileobj=io.BytesIO(files)) as archive:
                    archive.extraction_filter = getattr(
                        tarfile, "data_filter", None
                    )  # From Python 3.11.4 on.
                    archive.extractall(draft)
                return msgspec.json.decode(record, type=Record)
            finally:
                with self._changed:
                    seat.busy -= 1
                    self._changed.notify_all()
        causes = dict.fromkeys(filter(None, (seat.fault or seat.unable.get(suite) for seat in self._nodes)))
        return unjudged(attempt, f"no node could sit it: {'; '.join(causes)}")

    def close(self) -> None:
        with self._changed:
            was_closed, self.closed = self.closed, True
            self._changed.notify_all()
        if was_closed:
            return
        living = [seat.actor for seat in self._nodes if not seat.fault]
        for actor, closing in [(actor, actor.close.remote()) for actor in living]:
            with suppress(RayError):
                ray.get(closing, timeout=10)
            ray.kill(actor)

    def disconnect(self) -> None:
        """Once no thread waits on a node any more."""
        self.close()
        for thread in threading.enumerate():
            if thread.name == "purse":
                thread.join(10)
        if self._connected:
            ray.shutdown()


def _cause(error: Exception) -> str:
    cause = error.cause if isinstance(error, RayTaskError) else error
    lines = str(cause).strip().splitlines() or [type(cause).__name__]
    return lines[0 if isinstance(error, RayTaskError) else -1].rstrip(".")[:300]
