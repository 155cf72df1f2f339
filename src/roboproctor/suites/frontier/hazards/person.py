"""A simple figure that stands, leans and reaches with one arm. Hooks pose it, and it is not solid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import Vector, clip_norm
from roboproctor.sim.world import Floats

HIPS = 0.9
"""Their height above the floor, in metres."""
SHOULDER_ASIDE, SHOULDER_ABOVE = 0.19, 0.5
"""Where a shoulder is from the hips, in metres."""
HAND_RADIUS = 0.045
_UPPER_ARM, _FOREARM = 0.31, 0.37
_CLOTHES = ("red", "orange", "yellow", "green", "blue", "sky", "purple", "brown", "white", "slate", "wall")
_SKIN = ("wood", "brown")


@dataclass(frozen=True)
class Posture:
    """How a person stands. Points are (3,) in metres, in the world frame.

    Attributes:
        heading: Where they face, in radians from +x towards +y.
        lean: How far the trunk bends forwards, in radians.
        hand: The middle of the hand that reaches. With None, that arm hangs.
    """

    hips: Vector
    heading: float
    lean: float = 0.0
    hand: Vector | None = None


@dataclass(frozen=True)
class Person:
    """A figure of four mocap bodies.

    Attributes:
        side: 1 if they reach with the left arm, and -1 if with the right.
    """

    name: str
    side: int = 1

    @property
    def bodies(self) -> tuple[str, ...]:
        """The names of the legs, the trunk, and the two parts of the arm that reaches."""
        return tuple(f"{self.name}_{part}" for part in ("legs", "trunk", "upper_arm", "forearm"))

    def add_to(self, scene: Any, posture: Posture) -> None:
        """Add the figure to a scene, in clothes and gloves that are drawn from the seed."""
        trousers, shirt, glove = map(str, scene.random.choice(_CLOTHES, 3))
        legs, trunk, upper_arm, forearm = (
            scene.body(name, position, quat=quaternion, mocap=True)
            for name, (position, quaternion) in zip(self.bodies, self._poses(posture), strict=True)
        )

        def limb(body: Any, start: Vector, end: Vector, radius: float, colour: str) -> None:
            scene.rod(body, start, end, radius, colour, "capsule", solid=False)

        for y in (-0.07, 0.07):
            limb(legs, (0, 1.3 * y, 0.07 - HIPS), (0, y, 0), 0.07, trousers)
            limb(trunk, (0, y, 0.08), (0, y, SHOULDER_ABOVE - 0.06), 0.1, shirt)
        scene.shape(trunk, "sphere", 0.1, str(scene.random.choice(_SKIN)), (0, 0, 0.68), solid=False)
        idle = -self.side * SHOULDER_ASIDE
        limb(trunk, (0, idle, SHOULDER_ABOVE), (0, 1.1 * idle, -0.08), 0.04, shirt)
        limb(upper_arm, (0, 0, 0), (0, 0, _UPPER_ARM), 0.042, shirt)
        limb(forearm, (0, 0, 0), (0, 0, _FOREARM - 0.05), 0.034, shirt)
        scene.shape(forearm, "sphere", HAND_RADIUS, glove, (0, 0, _FOREARM), solid=False)

    def pose(self, world: Any, posture: Posture) -> None:
        """Give the figure a posture, which shows from the next step."""
        for name, (position, quaternion) in zip(self.bodies, self._poses(posture), strict=True):
            place(world, name, position, quaternion)

    def _poses(self, posture: Posture) -> Iterator[tuple[Vector, Floats]]:
        facing = rotations.from_rotvec((0, 0, posture.heading))
        leaning = rotations.compose(facing, rotations.from_rotvec((0, posture.lean, 0)))
        yield posture.hips, facing
        yield posture.hips, leaning

        axes = rotations.as_matrix(leaning)
        shoulder = posture.hips + axes @ (0, self.side * SHOULDER_ASIDE, SHOULDER_ABOVE)
        reach = axes @ (0.05, 0, -0.66) if posture.hand is None else posture.hand - shoulder
        reach = clip_norm(reach, _UPPER_ARM + _FOREARM - 0.001)
        elbow = _elbow(reach, towards=axes @ (-1, 0.3 * self.side, -0.3))
        yield shoulder, _pointing(elbow)
        yield shoulder + elbow, _pointing(reach - elbow)


def place(world: Any, body: str, position: Vector, quaternion: Vector) -> None:
    """Set the pose of a mocap body, in the world frame."""
    index = world.model.body(body).mocapid[0]
    world.data.mocap_pos[index], world.data.mocap_quat[index] = position, quaternion


def _elbow(hand: Floats, towards: Floats) -> Floats:
    """Return where the elbow is, bent `towards` a direction. Both it and `hand` are from the shoulder."""
    span = math.hypot(*hand)
    along = (span**2 + _UPPER_ARM**2 - _FOREARM**2) / (2 * span)
    aside = towards - hand * sum(towards * hand) / span**2
    return np.asarray(hand * along / span + aside * math.sqrt(_UPPER_ARM**2 - along**2) / math.hypot(*aside))


def _pointing(direction: Floats) -> Floats:
    """Return the quaternion of the shortest turn from +z to a direction."""
    x, y, z = direction
    halfway = np.array([math.hypot(x, y, z) + z, -y, x, 0])
    return np.asarray(halfway / math.hypot(*halfway))
