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

_SEARCH = Search(samples=10, rounds=7, elite=3, enough=0.9)
_WIND_UPS = (1.0, 0.8, 0.4)
"""The shares of the usual tilt to wind up by, from try to try. A tall block that leans can bear little."""


def solve(faces: Sequence[int], stages: Sequence[Stage], rules: Sequence[Rule], world: Any) -> Rows:
    """Make the tosses, going back for another try at one that fails, and carry the block over the plate."""
    yield from _carry(world, tossing.STANCE)
    legs = [
        Leg(partial(_toss, world, face), stage, seconds=2.5)
        for face, stage in zip(faces[1:], stages, strict=False)
    ]
    yield from with_retries(world, legs, lambda world: any(rule.check(world) for rule in rules), failures=18)
    yield from _carry(
        world, world.position("pan") + (world.position("plate") - world.position("block")) * (1, 1, 0)
    )
    yield from wait(world, 0.4)


def _inverse(world: Any, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
    return np.asarray(world.chains["arm"].inverse(position, quaternion, joints)[0])


def _carry(world: Any, position: Floats) -> Rows:
    seconds = 0.5 + 2 * float(np.linalg.norm(position - world.position("pan")))
    yield from tossing.glide(world.hold(), _inverse(world, position, tossing.LEVEL, world.hold()), seconds)


def first_guess(world: Any, face: int) -> tuple[tossing.Toss, Floats]:
    """Return the toss that should bring `face` down, and the keys to start a search from."""
    normal = referee.normals_in_pan(world)[face]
    half = normal[2] > 0.7
    towards = tossing.BACK if half else normal * (1, 1, 0) / np.linalg.norm(normal[:2])
    stance = _inverse(world, tossing.STANCE, tossing.LEVEL, world.hold())
    toss = tossing.Toss(partial(_inverse, world), stance, world.position_in("pan", "block"), towards)
    return toss, tossing.half_turn(toss.place[2]) if half else tossing.quarter_turn(towards)


def _toss(world: Any, face: int, seed: int) -> Rows:
    toss, keys = first_guess(world, face)
    axle = np.cross((0, 0, 1), toss.towards)
    side = (referee.normals_in_pan(world) @ axle).argmax()
    normals = referee.normals_in_block(world)
    keys = keys.copy()
    keys[0, -1] *= _WIND_UPS[seed % len(_WIND_UPS)]
    keys, _ = _SEARCH.best(
        world,
        lambda batch: np.array([toss.rows(keys) for keys in batch]),
        partial(_cost, normals[face], normals[side], (axle / np.abs(axle).max()).astype(int)),
        keys,
        tossing.SPREAD,
        np.random.default_rng(seed),
    )
    yield from toss.rows(keys)
    yield from wait(world, 0.5)


def _cost(normal: Floats, side: Floats, axle: Floats, rollouts: Any) -> Floats:
    """Return the cost of each toss, (plans,), which is mostly how far from flat the block lands, in radians.

    A block that ends off the pan's middle or askew costs more, since later tosses are then harder.

    Args:
        normal: Of the face to land on, (3,) in the block's frame.
        side: The normal of the face that it turns about, likewise.
        axle: The axis of the world, (3,), along which that should still point at the end.
    """
    position, quaternion = rollouts.pose("block")
    up = _rotated(rollouts.sensor("pan quat"), np.array([0, 0, 1.0]))
    angle = np.arccos(np.clip(-(_rotated(quaternion, normal) * up).sum(axis=-1), -1, 1))
    offset = position - rollouts.sensor("pan pos")
    down = (rollouts.sensor("block in pan")[..., 0] > 0) | ((offset * up).sum(axis=-1) < 0.015)
    steps = np.arange(down.shape[1])
    top = np.where(down, -np.inf, position[..., 2]).argmax(axis=1)[:, None]
    left = np.where(down & (steps < top), steps, 0).max(axis=1, keepdims=True)
    landed = np.where(down & (steps > top), steps, steps[-1]).min(axis=1, keepdims=True)

    too_short = np.maximum(referee.FLIGHT_STEPS + 3 - (landed - left)[:, 0], 0)
    rolled_first = np.maximum(np.where(steps <= left, np.abs(angle - angle[:, :1]), 0).max(axis=1) - 0.4, 0)
    at_landing = np.take_along_axis(angle, landed, axis=1)[:, 0]
    worst = np.minimum(np.where(steps >= landed, angle, 0).max(axis=1), 1.2)
    off_middle = np.minimum(np.linalg.norm(offset[:, -1, :2], axis=-1), 0.08)
    askew = np.maximum(np.arccos((_rotated(quaternion[:, -1], side) @ axle).clip(-1, 1)) - 0.3, 0)
    return np.asarray(
        0.3 * too_short + 4 * rolled_first + at_landing / 2 + worst + 12 * off_middle + 2 * askew
    )


def _rotated(quaternions: Floats, vector: Floats) -> Floats:
    twice = 2 * np.cross(quaternions[..., 1:], vector)
    return np.asarray(vector + quaternions[..., :1] * twice + np.cross(quaternions[..., 1:], twice))
