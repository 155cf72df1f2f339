"""The jobs with which a worker tries a task for `check`."""

import socket
from collections.abc import Callable
from pathlib import Path

import numpy as np

from roboproctor.client.robot import Message, pack
from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker import behaviour, blind, rule_search
from roboproctor.exam.worker.jobs import ACTIONS
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats

OTHER_SEEDS = 10


def idle(task: Task, channel: socket.socket, *, seed: int) -> Message:
    """Hold still until the horizon, and say whether the task was ever met: things creep and sag."""
    timeline = Timeline(task, seed)
    while timeline.step < timeline.horizon and not (timeline.met or timeline.diverged):
        timeline.advance(timeline.world.hold())
    return {"met": timeline.met}


def vary(task: Task, channel: socket.socket, *, seed: int) -> Message:
    """Say whether any of the next seeds gives another scene."""
    first, others = Timeline(task, seed).scene, range(seed + 1, seed + 1 + OTHER_SEEDS)
    return {"varies": any(Timeline(task, other).scene != first for other in others)}


def play_blind(task: Task, channel: socket.socket, *, seeds: list[int], recordings: list[Message]) -> Message:
    """Send the outcomes of the blind programs, one message for each of `seeds`."""
    loaded = [blind.Recording(one["seed"], _rows(one), one["stage_steps"]) for one in recordings]
    for outcomes in blind.play_all(task, seeds, loaded):
        channel.sendall(pack({"outcomes": outcomes}))
    return {}


def break_rules(task: Task, channel: socket.socket, *, seed: int, recording: Message | None) -> Message:
    """Name the rules that could not be made to fire, from the start or along a recording of this scene."""
    rows = _rows(recording) if recording else np.empty((0, 0))
    return {"unbroken": rule_search.unbroken_rules(task, seed, rows)}


def digest(task: Task, channel: socket.socket, *, seed: int) -> Message:
    """Send the digest of the task's world, and then return that of its reference, which takes longer."""
    channel.sendall(pack({"digest": behaviour.of_world(task, seed)}))
    return {"digest": behaviour.of_reference(task, seed) if task.reference else None}


def _rows(recording: Message) -> Floats:
    return np.asarray(np.load(Path(recording["folder"], ACTIONS))[: recording["steps"]])


JOBS: dict[str, Callable[..., Message]] = {
    job.__name__: job for job in (idle, vary, play_blind, break_rules, digest)
}
