"""Turn a block in the hand through a list of poses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, holds, under
from roboproctor.sim.task import ProgressMeasure, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.in_hand import beyond, dropped, falling, planner
from roboproctor.suites.frontier.robots import SHADOW_HAND

ID = "frontier/turn-poses"
FACES = {
    "red": (1, 0, 0),
    "orange": (-1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, -1, 0),
    "yellow": (0, 0, 1),
    "purple": (0, 0, -1),
}
"""Each face's outward normal, in the block's frame."""
DWELL = 0.2
_STEEP = 0.2
"""A roll of the hand, in radians."""


@dataclass(frozen=True)
class PosesLevel:
    """What grows with the level.

    Attributes:
        poses: How many there are.
        tips: How many of them bring another face to the top. The others are turns about the vertical.
        within: How near a pose must be, in radians.
        roll: How far the hand is rolled to one side, in radians. The palm is then no place to rest the block.
        weight: The share of the block's mass that is off its centre.
    """

    poses: int
    tips: int
    within: float
    roll: float
    weight: float

    @classmethod
    def of(cls, level: int) -> "PosesLevel":
        """Return the numbers of a level."""
        rise = min(level - 1, 4)
        within = round(0.08 + 0.54 / (level + 1), 2)
        return cls(level + 1, level - 1, within, roll=round(0.075 * rise, 3), weight=rise / 10)


def build_scene(level: PosesLevel, scene: Any) -> None:
    """Put a block of uneven sides and weight on the palm, and draw its poses."""
    from roboproctor.sim.robots.shadow_hand import PALM

    slope = scene.roll(roll := scene.sign() * level.roll)
    half = np.array([scene.vary("each side of the block", 0.04, 0.056, "m") / 2 for _ in range(3)])
    poses = [rotations.from_rotvec((0, 0, scene.uniform(-math.pi, math.pi)))]
    block = scene.free_body("block", PALM + rotations.as_matrix(slope) @ (0, 0, half[2]))
    block.quat = rotations.compose(slope, poses[0])
    mass = scene.vary("the block's mass", 0.05, 0.1, "kg")
    scene.box(block, half, "white", mass=mass * (1 - level.weight))
    if level.weight:
        scene.shape(
            block,
            "sphere",
            0.005,
            None,
            half * scene.random.uniform(-0.6, 0.6, 3),
            mass=mass * level.weight,
            contype=0,
            conaffinity=0,
        )
        scene.notes.append(
            f"{level.weight:.0%} of the block's mass is in a weight that is hidden in it, off its centre."
        )
    for colour, normal in FACES.items():
        scene.box(block, 0.8 * half, colour, 0.21 * half * normal, solid=False)

    for tips in scene.random.permutation(level.poses) < level.tips:
        poses.append(_next_pose(scene, poses[-1], tips, roll))
    goals = [rotations.compose(slope, pose).round(3) + 0 for pose in poses[1:]]
    scene.tally("poses", 4 * level.poses, np.ravel([goal / np.linalg.norm(goal) for goal in goals]))
    faces = ", ".join(f"{colour} {normal}" for colour, normal in FACES.items())
    listed = " ".join(f"Pose {number} is {tuple(goal.tolist())}." for number, goal in enumerate(goals, 1))
    scene.notes.append(
        f"The hand is rolled by {roll:g} rad about +y. The outward normals of the block's faces, in its own "
        f"frame, are: {faces}. A pose is that frame's quaternion (w, x, y, z) in the world. {listed}"
    )


def _next_pose(scene: Any, pose: Floats, tips: bool, roll: float) -> Floats:
    """Turn a pose about the palm's normal, or tip it over one of its lower edges. The frame is the palm's."""
    if not tips:
        return rotations.compose(rotations.from_rotvec((0, 0, scene.sign() * scene.uniform(0.9, 1.6))), pose)
    level_axes = [axis for axis in rotations.as_matrix(pose).T if abs(axis[2]) < 0.5]
    sign = scene.sign()
    # Never downhill, where the reference cannot catch it.
    turns = [math.pi / 2 * axis * (-sign if sign * axis[1] * roll > 0 else sign) for axis in level_axes]
    turn = turns[scene.random.integers(2)]
    if abs(roll) > _STEEP:  # Nor can it then tip the block towards the wrist.
        turn = min(turns, key=lambda turn: turn[0])
    return rotations.compose(rotations.from_rotvec(turn), pose)


def _goal(world: Any, index: int) -> Floats:
    return np.asarray(world.tally("poses")[4 * index : 4 * index + 4])


def _pose_stage(level: PosesLevel, index: int) -> Stage:
    @Measured
    def matched(world: Any) -> Iterator[Reading]:
        error = rotations.angle_between(world.orientation("block"), _goal(world, index))
        yield under("the block's angle from the pose", error, level.within, "rad")
        yield holds("the hand touches the block", world.touches("block"))

    return Stage(
        f"pose-{index + 1}",
        f"The hand touches the block, whose orientation is within {level.within:g} rad of pose {index + 1}.",
        matched,
        category="relation",
        kind="state" if index == level.poses - 1 else "event",
        precise=True,
        target="block",
        dwell=DWELL,
    )


def _cost(goal: Floats, home: Floats, rollouts: Any) -> Floats:
    position, quaternion = rollouts.pose("block")
    error = 2 * np.arccos(np.minimum(np.abs(quaternion @ goal), 1))
    strayed = beyond(position, home, 0.02)
    speed = np.linalg.norm(rollouts.velocity("block")[0], axis=-1)
    return np.asarray((error + 400 * strayed**2 + speed**2).mean(axis=1) + error[:, -1])


def solve(stages: list[Stage], world: Any) -> Rows:
    """Plan towards each pose in turn, and go back for another try where the block sticks or falls."""
    home = world.position("block") * (-0.3, 1, 1) + (0, 0.015, 0)  # A little uphill, near the fingers.
    costs = [partial(_cost, _goal(world, index), home) for index in range(len(stages))]
    legs = [
        Leg(partial(planner(cost).rows, world), stage, 3.5) for cost, stage in zip(costs, stages, strict=True)
    ]
    yield from with_retries(world, legs, partial(falling, ("block",)), failures=36)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = PosesLevel.of(number)
    stages = [_pose_stage(level, index) for index in range(level.poses)]
    return SHADOW_HAND.task(
        f"{ID}-{number}",
        f"Turn the block in the hand through its {level.poses} poses, in order, without dropping it.",
        partial(build_scene, level),
        partial(solve, stages),
        stages,
        rules=[dropped("The block", "block")],
        progress=ProgressMeasure("poses reached", level.poses),
        horizon=4 * level.poses,
        slow_reference=True,
        version=2 if level.roll > _STEEP else 1,
    )


FAMILY = Family(ID, generate)
