"""The reference for toss-catch, which refines each toss by search on its copy of the scene."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers import tossing
from roboproctor.suites.frontier.controllers.planner import Search
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.tasks.toss_catch import referee

_SEARCH = Search(samples=14, rounds=8, elite=4, enough=0.85)


def solve(faces: Sequence[int], stages: Sequence[Stage], rules: Sequence[Rule], world: Any) -> Rows:
    """Make the tosses, going back for another try at one that fails, and carry the block over the plate."""
    yield from _carry(world, tossing.STANCE)
    legs = [
        Leg(partial(_toss, world, face), stage, seconds=2.5)
        for face, stage in zip(faces[1:], stages, strict=False)
    ]
    yield from with_retries(world, legs, lambda world: any(rule.check(world) for rule in rules), failures=9)
    yield from _carry(
        world, world.position("pan") + (world.position("plate") - world.position("block")) * (1, 1, 0)
    )
    yield from wait(world, 0.4)


def _inverse(world: Any, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
    return np.asarray(world.chains["arm"].inverse(position, quaternion, joints)[0])


def _carry(world: Any, position: Floats) -> Rows:
    yield from tossing.glide(world.hold(), _inverse(world, position, tossing.LEVEL, world.hold()), 1.0)


def first_guess(world: Any, face: int) -> tuple[tossing.Toss, Floats]:
    """Return the toss that should bring `face` down, and the keys to start a search from."""
    normal = referee.normals_in_pan(world)[face]
    half = normal[2] > 0.7
    towards = tossing.BACK if half else normal * (1, 1, 0) / np.linalg.norm(normal[:2])
    stance = _inverse(world, tossing.STANCE, tossing.LEVEL, world.hold())
    toss = tossing.Toss(partial(_inverse, world), stance, world.position_in("pan", "block"), towards)
    return toss, tossing.HALF_TURN if half else tossing.quarter_turn(towards)


def _toss(world: Any, face: int, seed: int) -> Rows:
    toss, keys = first_guess(world, face)
    keys, _ = _SEARCH.best(
        world,
        lambda batch: np.array([toss.rows(keys) for keys in batch]),
        partial(cost, referee.normals_in_block(world)[face]),
        keys,
        tossing.SPREAD,
        np.random.default_rng(seed),
    )
    yield from toss.rows(keys)
    yield from wait(world, 0.5)


def cost(normal: Floats, rollouts: Any) -> Floats:
    """Return the cost of each toss, (plans,), for a face whose `normal` is given in the block's frame.

    It is mostly the face's greatest angle from the pan's floor after the landing, in radians.
    """
    position, quaternion = rollouts.pose("block")
    up = _rotated(rollouts.sensor("pan quat"), np.array([0, 0, 1.0]))
    angle = np.arccos(np.clip(-(_rotated(quaternion, normal) * up).sum(axis=-1), -1, 1))
    touching = rollouts.sensor("block in pan")[..., 0] > 0
    steps = np.arange(touching.shape[1])
    top = np.where(touching, -np.inf, position[..., 2]).argmax(axis=1)[:, None]
    left = np.where(touching & (steps < top), steps, 0).max(axis=1)
    landed = np.where(touching & (steps > top), steps, steps[-1]).min(axis=1)
    too_short = np.maximum(referee.FLIGHT_STEPS + 3 - (landed - left), 0)
    worst = np.where(steps >= landed[:, None], angle, 0).max(axis=1)
    at_landing = np.take_along_axis(angle, landed[:, None], axis=1)[:, 0]
    offset = position[:, -1] - rollouts.sensor("pan pos")[:, -1]
    off_middle = np.minimum(np.linalg.norm(offset[:, :2], axis=-1) + np.maximum(-offset[:, 2], 0), 0.3)
    return np.asarray((worst + at_landing) / 2 + angle[:, -1] + 10 * off_middle + 0.3 * too_short)


def _rotated(quaternions: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternions[..., 1:], vector)
    return np.asarray(vector + quaternions[..., :1] * twice + np.cross(quaternions[..., 1:], twice))
