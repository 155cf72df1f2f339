"""Look for a state that breaks each of a task's rules, since a rule that cannot fire guards nothing."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from roboproctor.sim.task import Task
from roboproctor.sim.world import Diverged, Floats, World

TRIES = 1000
_STATES = 8


def unbroken_rules(task: Task, seed: int, rows: Floats) -> list[str]:
    """The names of the rules that did not fire in their own examples, in scrambled states, or with time.

    Args:
        rows: (steps, columns), a way through the scene. The states along it are the ones to scramble.
    """
    world = task.scene(seed)
    states = [world.save()]
    for part in np.array_split(rows, _STATES):
        for row in part:
            world.step(row)
        states.append(world.save())
    left = []
    for rule in task.rules:
        if rule.example:
            world.load(states[0])
            rule.example(world)
        if not (rule.example and rule.check(world)):
            left.append(rule)
    for _ in chain(_scrambles(world, states), _waits(world, states[0], task.horizon)) if left else ():
        for rule in list(left):
            with suppress(Exception):  # A check need not make sense of a state that cannot arise.
                if rule.check(world):
                    left.remove(rule)
        if not left:
            break
    return [rule.name for rule in left]


def _scrambles(world: World, states: list[Floats]) -> Iterator[None]:
    """Leave the world in one disturbed state after another, and one step after each."""
    rng = np.random.default_rng(0)
    for _ in range(TRIES):
        state = states[rng.integers(len(states))]
        share, size = 10 ** rng.uniform(-1.5, 0), 10 ** rng.uniform(-1.5, 0.5)
        with suppress(Exception), np.errstate(all="ignore"):
            world.load(state + (rng.random(len(state)) < share) * rng.normal(0, size, len(state)))
            yield
            world.step(world.hold())
            yield


def _waits(world: World, start: Floats, seconds: float) -> Iterator[None]:
    """Hold still from the start, one step at a time."""
    world.load(start)
    with suppress(Diverged):
        for _ in range(round(seconds * world.control_hz)):
            world.step(world.hold())
            yield
