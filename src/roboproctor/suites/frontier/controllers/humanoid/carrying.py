"""Carry a load along a route, from the world's exact state or from the robot's sensors."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot, points
from roboproctor.sim import rotations
from roboproctor.sim.conditions import Predicate
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.gait import Footing, Gait, StepStyle, WalkingRoute
from roboproctor.suites.frontier.controllers.humanoid.odometry import Odometry
from roboproctor.suites.frontier.controllers.humanoid.survey import survey
from roboproctor.suites.frontier.controllers.humanoid.whole_body import PERIOD, UPRIGHT, Memory, WholeBody

_STUMBLE = 0.25
"""A step is given up once the pelvis has turned by this many radians."""
_MOST_FAILURES = 300
_TYPICAL_AGE = 3
"""Of a picture, in control steps."""
_PICTURE, _STEPS_A_PICTURE = 240, 22


@dataclass(frozen=True)
class _BetweenSteps:
    """A moment between two steps, and the rows that led to it from the one before."""

    world: Floats
    footing: Footing
    memory: Memory
    rows: list[Floats]


def carry(
    world: Any, route: WalkingRoute, stride: float, lost: Predicate, arrived: Predicate
) -> list[Floats]:
    """Return rows that walk the route, from the exact state. The world is left as it was.

    After a stumble it goes back a few steps, and takes them again in styles drawn at random.

    Args:
        lost: Whether a rule is being broken.
        arrived: Whether the robot is standing where it should.
    """
    body, random = WholeBody(world.hold()), np.random.default_rng(0)
    low, high = np.array([(column.low, column.high) for column in world.columns]).T

    def sense() -> None:
        body.set_state(world.data.qpos[: body.model.nq], world.data.qvel[: body.model.nv])
        body.look_ahead(world.drivetrain.delay * world.model.opt.timestep)

    def mark(rows: list[Floats]) -> _BetweenSteps:
        return _BetweenSteps(world.save(), gait.footing, deepcopy(body.memory), rows)

    def play(start: _BetweenSteps, style: StepStyle) -> _BetweenSteps | None:
        """Take a step, or after the last one come to rest. Return where that led, unless it failed."""
        world.load(start.world)
        gait.footing, body.memory = start.footing, deepcopy(start.memory)
        sense()
        rows, walking = [], bool(gait.ahead())
        for row in gait.step(style) if walking else gait.rest():
            rows.append(np.clip(row, low, high))
            world.step(rows[-1])
            if lost(world) or rotations.angle_between(world.orientation("pelvis"), UPRIGHT) > _STUMBLE:
                return None
            sense()
        return mark(rows) if walking or arrived(world) else None

    sense()
    body.weigh_load(np.asarray(world.proprio()["joint_torque"]))
    gait = Gait(body, route, stride)
    path, steps, furthest, stuck, failures = [mark([])], len(gait.ahead()) + 1, 0, 0, 0
    while len(path) <= steps and failures < _MOST_FAILURES:
        if reached := play(path[-1], _drawn_style(random) if len(path) <= furthest else StepStyle()):
            path.append(reached)
            continue
        failures, stuck = failures + 1, 0 if len(path) > furthest else stuck + 1
        furthest = max(furthest, len(path))
        del path[max(min(len(path), furthest - 2 - stuck % 4), 1) :]
    world.load(path[0].world)
    return [row for checkpoint in path for row in checkpoint.rows]


def _drawn_style(random: np.random.Generator) -> StepStyle:
    usual = StepStyle()
    return StepStyle(
        swing=usual.swing + PERIOD * int(random.integers(-1, 4)),
        lift=usual.lift + random.uniform(-0.01, 0.02),
        width=usual.width + random.uniform(-0.03, 0.01),
        height=usual.height + random.uniform(-0.015, 0.015),
        reach=random.uniform(-0.015, 0.015),
    )


def carry_by_sight(robot: Robot, stride: float, gap: float, radius: float) -> None:
    """Walk to the green disc, and map the slabs on the way, from the sensors alone.

    Args:
        gap: Between two slabs, in metres.
        radius: The disc's.
    """
    body = WholeBody(np.array(robot.spec()["action"]["hold"]))
    odometry, route = Odometry(body), WalkingRoute([], np.zeros(2))
    torso, poses = body.data.body("torso_link"), deque[tuple[Floats, Floats]](maxlen=_TYPICAL_AGE + 1)

    def sense(look: bool) -> dict[str, Floats]:
        seen = robot.observe(["head"] * look, depth=look, size=_PICTURE)
        sensed = {name: np.asarray(value) for name, value in seen["proprio"].items()}
        odometry.update(sensed)
        poses.append((torso.xpos.copy(), torso.xmat.reshape(3, 3).copy()))
        if look:
            origin, axes = poses[0]
            survey(
                route, origin + points(seen, "head") @ axes.T, seen["images"]["head"], origin[0], gap, radius
            )
        return sensed

    body.weigh_load(sense(look=True)["joint_torque"])
    for step, row in enumerate(Gait(body, route, stride).rows(), 1):
        if not np.isfinite(row).all():  # It has fallen, and the gait has nothing to offer.
            return
        robot.act([row])
        more_to_see = route.goal[0] == 0 or route.goal[0] > torso.xpos[0] + 1.1
        sense(look=bool(more_to_see and step > 50 and step % _STEPS_A_PICTURE == 16))
        odometry.look_ahead()
