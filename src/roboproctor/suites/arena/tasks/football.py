"""What the G1's tasks with a ball share: the ball, the goals, and a player's way of attacking."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.crossings import Crossing
from roboproctor.sim.geometry import bearing, polar, wrap_angle
from roboproctor.sim.passages import Passage
from roboproctor.sim.readings import Reading, holds
from roboproctor.sim.standing import HUMANOID_FEET
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.control.biped import BipedController
    from roboproctor.sim.robots.unitree import HumanoidScene

BALL, _HALF_MOUTH, _BAR_HEIGHT, _NET_DEPTH = 0.11, 0.9, 1.3, 0.7
_MOUTHS = {
    goal: Passage.of("ball", goal, Crossing("the ball", words, (_HALF_MOUTH, _BAR_HEIGHT), BALL))
    for goal, words in (("goal", "the goal's mouth"), ("own_goal", "your own goal's mouth"))
}


def add_goal(scene: "HumanoidScene", name: str, at: Any, yaw: float, colour: str) -> None:
    """Add a goal, whose origin is the middle of its line and whose x axis points into the net."""
    goal = scene.body(name, at, yaw)
    for side in (-1, 1):
        y = side * (_HALF_MOUTH + 0.04)
        scene.rod(goal, (0, y, 0), (0, y, _BAR_HEIGHT), 0.04, colour)
        scene.block(goal, (0.35, 0.02, 0.2), colour, (0.35, y, 0))
        scene.rod(goal, (0, y, _BAR_HEIGHT), (0.7, y, 0.4), 0.015, colour)
    scene.rod(goal, (0, -_HALF_MOUTH - 0.08, _BAR_HEIGHT), (0, _HALF_MOUTH + 0.08, _BAR_HEIGHT), 0.04, colour)
    scene.block(goal, (0.05, _HALF_MOUTH + 0.06, 0.2), colour, (0.7, 0, 0))
    scene.marker(f"{name}_line", (0, 0, 0.002), (0.025, _HALF_MOUTH), on=goal, colour="white")
    _MOUTHS[name].add_to(scene, since=2)


def add_ball(scene: "HumanoidScene", at: Any) -> None:
    """Add the ball on the floor at `at`, and tell the brief its size and that of a goal."""
    ball = scene.ball(
        "ball",
        np.add(at, (0, 0, BALL)),
        BALL,
        0.43,
        "white",
        friction=(0.6, 0.01, 0.004),
        solref=(-12000, -60),
        priority=1,
    ).parent
    for axis in np.vstack([np.eye(3), -np.eye(3)]):
        scene.shape(ball, "sphere", 0.075, "black", 0.04 * axis, solid=False)
    scene.notes.append(
        f"The ball is {200 * BALL:g} cm wide and 430 g. A goal is {2 * _HALF_MOUTH:g} m wide and "
        f"{_BAR_HEIGHT:g} m high."
    )


def in_net(world: Any, goal: str) -> bool:
    """Return whether the whole ball is inside the goal, however it got there."""
    x, y, z = world.position_in(goal, "ball")
    return bool(BALL < x < _NET_DEPTH and abs(y) < _HALF_MOUTH and z < _BAR_HEIGHT)


def scored(world: Any, goal: str) -> Iterator[Reading]:
    """Yield the conditions for the whole ball to be over the line, having crossed it by the goal's mouth."""
    return _MOUTHS[goal].readings(world)


def foot_on_ball(world: Any) -> Reading:
    """Return the condition that one of the robot's feet touches the ball."""
    return holds("a foot touches the ball", any(world.in_contact(foot, "ball") for foot in HUMANOID_FEET))


def parts_on_ball(world: Any) -> list[str]:
    """Return the robot's links that touch the ball. An opponent's are left out."""
    return [body for body in world.touching("ball") if world.on_robot(body)]


def arm_on_ball(world: Any) -> bool:
    """Return whether one of the robot's arms or hands touches the ball."""
    return any(re.search("shoulder|elbow|wrist", link) for link in parts_on_ball(world))


def attack(biped: "BipedController", aim: Floats, speed: float, kick: float, foot: int = 0) -> Floats:
    """Return the next row of a player who gets behind the ball, and walks through it towards `aim`.

    Args:
        aim: A point of the world, (3,).
        speed: The most that it walks at, in m/s.
        kick: How far a foot that is in reach of the ball swings past its place, in metres.
        foot: 1 lines up the right foot, -1 the left, and 0 the nearer.
    """
    ball = biped.world.position("ball")
    heading = bearing(aim - ball)
    ahead, left = polar(1, heading), polar(1, heading + math.pi / 2)
    along, across = (biped.com - ball) @ ahead, (biped.com - ball) @ left
    lane, askew = 0.1 * (foot or math.copysign(1, across)), wrap_angle(heading - biped.heading)
    if along > -0.15:
        return biped.towards(ball - 0.5 * ahead + math.copysign(0.55, across) * left, heading, speed)
    if along < -1 or abs(across - lane) > 0.15 or abs(askew) > 0.4:
        return biped.towards(ball - 0.45 * ahead + lane * left, heading, speed)
    from_foot = ball - biped.soles[biped.swinging]
    in_reach = abs(from_foot @ left) < 0.09 and from_foot @ ahead < 0.52
    velocity = (min(speed, 0.3), float(np.clip(1.5 * (lane - across), -0.15, 0.15)))
    return biped.walk(velocity, float(np.clip(2 * askew, -0.6, 0.6)), kick * in_reach)
