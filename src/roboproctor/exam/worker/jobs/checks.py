"""The jobs with which `roboproctor check` tests a task, each after the messages that it replies with."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker import behaviour, blind, rule_search
from roboproctor.exam.worker.channel import Channel, Done, WorkerMessage
from roboproctor.exam.worker.jobs import ACTIONS, Job
from roboproctor.sim.task import Task

OTHER_SEEDS = 10
"""How many further seeds `CompareScenes` tries."""


@dataclass(frozen=True, kw_only=True)
class StoredPass:
    """A stored attempt in which the reference passed.

    Attributes:
        seed: Its scene.
        folder: Where it is stored.
        steps: After how many rows it ended.
        stage_steps: The steps at which it first met its stages, in rising order.
    """

    seed: int
    folder: Path
    steps: int
    stage_steps: list[int]

    def load(self) -> blind.Recording:
        """Read its rows, without those that were played while the world settled."""
        return blind.Recording(self.seed, np.load(self.folder / ACTIONS)[: self.steps], self.stage_steps)


@dataclass(frozen=True)
class HoldStillResult(WorkerMessage):
    """Whether holding still met the task at any time."""

    met: bool


@dataclass(frozen=True, kw_only=True)
class HoldStill(Job):
    """Hold still until the horizon, since things that creep or sag may meet the task by themselves."""

    seed: int

    def run(self, task: Task, channel: Channel) -> HoldStillResult:
        timeline = Timeline(task, self.seed)
        while timeline.step < timeline.horizon and not (timeline.met or timeline.diverged):
            timeline.advance(timeline.world.hold())
        return HoldStillResult(timeline.met)


@dataclass(frozen=True)
class SceneVariation(WorkerMessage):
    """Whether any other seed that was tried gave a different scene."""

    varies: bool


@dataclass(frozen=True, kw_only=True)
class CompareScenes(Job):
    """Compare the scene of `seed` with those of the seeds that follow it."""

    seed: int

    def run(self, task: Task, channel: Channel) -> SceneVariation:
        first = Timeline(task, self.seed).scene
        others = range(self.seed + 1, self.seed + 1 + OTHER_SEEDS)
        return SceneVariation(any(Timeline(task, other).scene != first for other in others))


@dataclass(frozen=True)
class BlindOutcomes(WorkerMessage):
    """By the name of each blind program that was played on one scene: "passed", "failed" or "blew up"."""

    outcomes: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class PlayBlind(Job):
    """Play the blind programs, `passes` among them. The worker replies once for each seed, then `Done`."""

    seeds: list[int]
    passes: list[StoredPass]

    def run(self, task: Task, channel: Channel) -> Done:
        for outcomes in blind.play_all(task, self.seeds, [stored.load() for stored in self.passes]):
            channel.send(BlindOutcomes(outcomes))
        return Done()


@dataclass(frozen=True)
class UnbrokenRules(WorkerMessage):
    """The names of the rules that could not be made to fire."""

    names: list[str]


@dataclass(frozen=True, kw_only=True)
class BreakRules(Job):
    """Try to break each rule, from the start of the scene and from states `along` a pass of that scene."""

    seed: int
    along: StoredPass | None

    def run(self, task: Task, channel: Channel) -> UnbrokenRules:
        rows = self.along.load().rows if self.along else np.empty((0, 0))
        return UnbrokenRules(rule_search.unbroken_rules(task, self.seed, rows))


@dataclass(frozen=True)
class WorldDigest(WorkerMessage):
    """What `behaviour.of_world` gave."""

    digest: str


@dataclass(frozen=True)
class ReferenceDigest(WorkerMessage):
    """What `behaviour.of_reference` gave, or None if the task has no reference."""

    digest: str | None


@dataclass(frozen=True, kw_only=True)
class DigestBehaviour(Job):
    """Digest what the task does on one scene. `WorldDigest` comes first, since it takes far less time."""

    seed: int

    def run(self, task: Task, channel: Channel) -> ReferenceDigest:
        channel.send(WorldDigest(behaviour.of_world(task, self.seed)))
        return ReferenceDigest(behaviour.of_reference(task, self.seed) if task.reference else None)
