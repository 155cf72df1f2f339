"""Turn a block in the hand through a list of poses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import never_touches
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.geometry import bearing
from roboproctor.sim.readings import Measured, Reading, holds, under
from roboproctor.sim.task import ProgressMeasure, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.planner import BatchPlanner, Search
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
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


@dataclass(frozen=True)
class Level:
    """What grows with the level.

    Attributes:
        poses: How many there are.
        tips: How many of them bring another face to the top. The others are turns about the vertical.
        within: How near a pose must be, in radians.
    """

    poses: int
    tips: int
    within: float

    @classmethod
    def of(cls, level: int) -> "Level":
        """Return the numbers of a level."""
        return cls(poses=level + 1, tips=level - 1, within=round(0.15 + 0.6 / (level + 2), 2))


def build_scene(level: Level, scene: Any) -> None:
    """Put a block of uneven sides and weight on the palm, and draw its poses."""
    from roboproctor.sim.robots.shadow_hand import PALM

    half = np.array([scene.vary("each side of the block", 0.042, 0.054, "m") / 2 for _ in range(3)])
    yaw = scene.uniform(-math.pi, math.pi)
    block = scene.free_body("block", np.add(PALM, (0, 0, half[2])), yaw)
    scene.box(block, half, "white", mass=scene.vary("the block's mass", 0.05, 0.1, "kg"))
    for colour, normal in FACES.items():
        scene.box(block, 0.8 * half, colour, 0.21 * half * normal, solid=False)
    for geom in scene.spec.geoms:
        if geom.name.startswith("robot0:C_"):
            geom.condim = 4

    poses = [rotations.from_rotvec((0, 0, yaw))]
    for tips in scene.random.permutation(level.poses) < level.tips:
        poses.append(_next_pose(scene, poses[-1], tips))
    scene.tally("poses", 4 * level.poses, np.ravel(poses[1:]))
    faces = ", ".join(f"{colour} {normal}" for colour, normal in FACES.items())
    listed = " ".join(f"Pose {number}: {_in_words(pose)}." for number, pose in enumerate(poses[1:], 1))
    scene.notes.append(
        f"The outward normals of the block's faces, in its own frame, are: {faces}. Headings are from the "
        f"world's +x towards +y, and quaternions are (w, x, y, z). {listed}"
    )


def _next_pose(scene: Any, pose: Floats, tips: bool) -> Floats:
    """Turn a pose about the vertical, or tip it over one of its lower edges."""
    if not tips:
        return rotations.compose(rotations.from_rotvec((0, 0, scene.sign() * scene.uniform(0.9, 1.6))), pose)
    level_axes = [axis for axis in rotations.as_matrix(pose).T if abs(axis[2]) < 0.5]
    turn = scene.sign() * math.pi / 2 * level_axes[scene.random.integers(2)]
    return rotations.compose(rotations.from_rotvec(turn), pose)


def _in_words(pose: Floats) -> str:
    normals = {colour: rotations.as_matrix(pose) @ normal for colour, normal in FACES.items()}
    top = next(colour for colour, normal in normals.items() if normal[2] > 0.5)
    side = next(colour for colour, normal in normals.items() if abs(normal[2]) < 0.5)
    quaternion = ", ".join(f"{part:.3f}" for part in pose.round(3) + 0)
    heading = math.degrees(bearing(normals[side]))
    return f"{top} up, and {side} heading {heading:.0f} degrees, which is ({quaternion})"


def _goal(world: Any, index: int) -> Floats:
    return np.asarray(world.tally("poses")[4 * index : 4 * index + 4])


def _pose_stage(level: Level, index: int) -> Stage:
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
    strayed = np.maximum(np.linalg.norm(position - home, axis=-1) - 0.02, 0)
    speed = np.linalg.norm(rollouts.velocity("block")[0], axis=-1)
    return np.asarray((error + 600 * strayed**2 + 2 * speed**2).mean(axis=1) + error[:, -1])


def solve(stages: list[Stage], world: Any) -> Rows:
    """Plan towards each pose in turn, and go back for another try where the block sticks or falls."""
    home = world.position("block") + (0, 0.015, 0)

    def leg(index: int, stage: Stage) -> Leg:
        cost = partial(_cost, _goal(world, index), home)
        planner = BatchPlanner(
            cost=cost, horizon=12, commit=4, spread=0.3, search=Search(samples=20, rounds=1)
        )
        return Leg(partial(planner.rows, world), stage, seconds=4)

    legs = [leg(index, stage) for index, stage in enumerate(stages)]
    yield from with_retries(world, legs, lost=lambda world: world.moved("block")[2] < -0.04)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = Level.of(number)
    stages = [_pose_stage(level, index) for index in range(level.poses)]
    return SHADOW_HAND.task(
        f"{ID}-{number}",
        f"Turn the block in the hand through its {level.poses} poses, in order, without dropping it.",
        partial(build_scene, level),
        partial(solve, stages),
        stages,
        rules=[
            never_touches(
                "dropped",
                "The block touches the table or anything on it, or the floor.",
                "block",
                "table",
                "clutter",
                "stand",
                "floor",
            )
        ],
        progress=ProgressMeasure("poses reached", level.poses),
        horizon=2 + 4 * level.poses,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
