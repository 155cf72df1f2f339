"""Cross a row of platforms: walk to each edge, and jump."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.quadruped import terrain
from roboproctor.suites.frontier.controllers.quadruped.backtracking import Move, backtrack
from roboproctor.suites.frontier.controllers.quadruped.balance import level_axes, stand
from roboproctor.suites.frontier.controllers.quadruped.body import FOOT_RADIUS, exact_body
from roboproctor.suites.frontier.controllers.quadruped.jumping import JumpStyle, jump
from roboproctor.suites.frontier.controllers.quadruped.odometry import Odometer
from roboproctor.suites.frontier.controllers.quadruped.stepping import stance, stop_at, walk

_STANCE = 0.28
"""From the rear feet to the front ones in a jump, in metres. The shorter it is, the shorter the jump."""
_SPREAD = JumpStyle(
    crouch=0.008,
    lean=0.025,
    flight=0.025,
    nose_up=0.25,
    reach=0.03,
    overshoot=0.05,
    touchdown=0.02,
    tuck=0.02,
)
"""The standard deviations of the styles that are tried when the usual one fails."""
_PICTURE, _SIGHT = (320, 200), 2.6


@dataclass(frozen=True)
class PlatformTop:
    """The rectangular top of a platform, as it is with nothing on it.

    Attributes:
        middle: (3,), in metres.
        heading: Of its length, in radians.
        length: In metres.
    """

    middle: Floats
    heading: float
    length: float

    def stance_at(self, end: int, margin: float) -> Floats:
        """Return four feet, (4, 3), that are `margin` metres from the far edge (1) or the near one (-1)."""
        along = end * ((self.length - _STANCE) / 2 - margin)
        return stance(self.middle + polar(along, self.heading, FOOT_RADIUS), self.heading, _STANCE)


def rehearse(world: Any, platforms: Sequence[str], rules: Sequence[Rule], pause: int) -> Rows:
    """Cross from exact state. Each jump is tried in new styles until it leads on to the next edge.

    Args:
        platforms: The names of their bodies and boxes, in order.
        pause: As for `Step`.
    """
    sense, random = partial(exact_body, world, world.loose_bodies()), np.random.default_rng(0)

    slabs = {
        name: PlatformTop(world.position(name), world.heading(name), 2 * world.model.geom(name).size[0])
        for name in platforms
    }

    def walk_on(name: str) -> Rows:
        if name == platforms[-1]:
            yield from stop_at(sense, world.position("goal"), pause)
        else:
            yield from walk(sense, slabs[name].stance_at(1, 0.035), pause)
            yield from stand(sense, 6)

    def leap(name: str, tries: int) -> Rows:
        style = JumpStyle(
            *random.normal(astuple(JumpStyle()), np.multiply(astuple(_SPREAD), min(tries / 3, 1)))
        )
        yield from jump(sense, slabs[name].stance_at(-1, 0.045), style)
        if is_on(name):
            yield from walk_on(name)

    def is_on(name: str) -> bool:
        heights = np.array([world.position_in(name, foot)[2] for foot in sense().feet])
        return bool(world.touches(name) and np.abs(heights - FOOT_RADIUS).max() < 0.02)

    def lost() -> bool:
        return any(rule.check(world) for rule in rules)

    def is_ready(name: str) -> bool:
        return is_on(name) and math.hypot(*sense().velocity) < 0.3

    yield from walk_on(platforms[0])
    moves = [Move(partial(leap, name), partial(is_ready, name)) for name in platforms[1:]]
    yield from backtrack(world, moves, lost, patience=25, budget=800)


def cross_by_sight(robot: Robot, gaps: int) -> None:
    """Cross fixed platforms with the sensors alone, looking once from each of them."""
    odometer = Odometer(robot)
    sense, here, goal = odometer.sense, None, None
    for _ in range(gaps):
        cloud, colours = odometer.look(_PICTURE, _SIGHT)
        tops = terrain.tops(cloud, cell=0.04, least=40)
        tops.sort(key=lambda top: np.linalg.norm(top - sense().centre, axis=1).min())
        # After a jump, a sight of the edge ahead is better than dead reckoning. It may be under the chin.
        if tops and (here is None or math.dist(tops[0].mean(axis=0), here.middle) < here.length / 2 + 0.15):
            here = _fit_slab(tops.pop(0), here.heading if here else None)
        if here is None or not tops:
            return
        odometer.play(walk(sense, here.stance_at(1, 0.05)))
        here, goal = _fit_slab(tops[0]), terrain.green_disc(cloud, colours)
        odometer.play(jump(sense, here.stance_at(-1, 0.06), JumpStyle()))
    if goal is None or math.dist(goal[:2], sense().centre[:2]) > 0.5:
        goal = terrain.green_disc(*odometer.look(_PICTURE, _SIGHT))
    if goal is not None:
        odometer.play(stop_at(sense, goal))


def _fit_slab(top: Floats, heading: float | None = None) -> PlatformTop:
    """Return the smallest rectangle round points, (n, 3), that has this heading, or any."""
    if heading is None:
        outward = bearing(top.mean(axis=0))
        heading = min(outward + np.arange(-0.75, 0.75, 0.015), key=partial(_area, top))
    axes = level_axes(heading)
    low, high = np.quantile(top @ axes, (0.001, 0.999), axis=0)
    middle = axes @ np.append((low + high)[:2] / 2, np.median(top[:, 2]))
    return PlatformTop(middle, heading, high[0] - low[0])


def _area(top: Floats, heading: float) -> float:
    return float(np.ptp(top @ level_axes(heading)[:, :2], axis=0).prod())
