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
    """Return the names of the rules that could not be made to fire.

    Each is tried in its own `example`, in randomly scrambled states, and while the robot holds still.

    Args:
        task: Whose rules to try.
        seed: The scene.
        rows: A way through the scene, (steps, columns). The states along it are the ones to scramble.
    """
    world = task.scene(seed)
    states = [world.save()]
    for part in np.array_split(rows, _STATES):
        for row in part:
            world.step(row)
        states.append(world.save())
    unbroken = []
    for rule in task.rules:
        if rule.example:
            world.load(states[0])
            rule.example(world)
        if not (rule.example and rule.check(world)):
            unbroken.append(rule)
    for _ in (
        chain(_scrambled_states(world, states), _idle_states(world, states[0], task.horizon))
        if unbroken
        else ()
    ):
        for rule in list(unbroken):
            with suppress(Exception):  # A check need not make sense of a state that cannot arise.
                if rule.check(world):
                    unbroken.remove(rule)
        if not unbroken:
            break
    return [rule.name for rule in unbroken]


def _scrambled_states(world: World, states: list[Floats]) -> Iterator[None]:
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


def _idle_states(world: World, start: Floats, seconds: float) -> Iterator[None]:
    """Hold still from the start, one step at a time."""
    world.load(start)
    with suppress(Diverged):
        for _ in range(round(seconds * world.control_hz)):
            world.step(world.hold())
            yield
