"""The fixed objects of a scene, made of boxes and spheres. This module imports no simulator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.world import Floats

GATE_OPENING, GATE_BAR = 0.4, 0.05
"""The width of a gate's square opening and the thickness of its bars, in metres. Both are upstream's."""
GATE = Crossing("the drone", "the gate", (GATE_OPENING / 2, GATE_OPENING / 2), 0.1)
"""Decides whether the drone has flown through a gate."""


@dataclass(frozen=True)
class PropShape:
    """One box or sphere of a prop.

    Attributes:
        kind: "box" or "sphere".
        offset: Its centre in the prop's frame, in metres.
        half_size: Its half extents along the prop's axes, in metres. A sphere's radius is the first.
    """

    kind: str
    offset: tuple[float, float, float]
    half_size: tuple[float, float, float]


@dataclass(frozen=True)
class Prop:
    """An object that never moves, such as a gate, a goal ball or a landing pad.

    Attributes:
        name: The name by which checks and `state` refer to it.
        position: Its origin, (3,) in metres in the world frame.
        colour: Red, green, blue and alpha, each from 0 to 1.
        solid: Whether the drone collides with it. If not, it is only drawn.
        heading: Its rotation about the vertical, in radians from +x towards +y.
        is_gate: Whether the world tracks the drone's passage through it.
    """

    name: str
    position: Floats
    colour: tuple[float, ...]
    shapes: tuple[PropShape, ...]
    solid: bool = True
    heading: float = 0.0
    is_gate: bool = False

    @property
    def quaternion(self) -> Floats:
        """Its orientation, (4,) with w first, in the world frame."""
        return rotations.from_rotvec((0, 0, self.heading))

    def to_local(self, point: ArrayLike) -> Floats:
        """Convert a point, (3,), from the world frame to the prop's frame."""
        return np.asarray(np.subtract(point, self.position) @ rotations.as_matrix(self.quaternion))

    def shape_position(self, shape: PropShape) -> Floats:
        """Return the centre of one of its shapes, (3,) in the world frame."""
        return np.asarray(self.position + rotations.as_matrix(self.quaternion) @ shape.offset)

    def describe(self) -> dict[str, Any]:
        """Return its entry in the world's `state`, as JSON data."""
        quat = self.quaternion.tolist()
        shapes = [
            {
                "type": s.kind,
                "pos": self.shape_position(s).tolist(),
                "quat": quat,
                "half_size": list(s.half_size),
            }
            for s in self.shapes
        ]
        return {"pos": self.position.tolist(), "quat": quat, "solid": self.solid, "shapes": shapes}


def ball(name: str, position: Floats, colour: tuple[float, ...]) -> Prop:
    """Return a goal ball, 12 cm across, that nothing collides with."""
    return Prop(name, position, colour, (PropShape("sphere", (0, 0, 0), (0.06,) * 3),), solid=False)


def gate(name: str, position: Floats, colour: tuple[float, ...], heading: float) -> Prop:
    """Return a square gate centred on `position`. The drone flies through it along the gate's x axis."""
    to_bar, half_bar = (GATE_OPENING + GATE_BAR) / 2, GATE_BAR / 2
    bars = [
        PropShape("box", (0, sign * to_bar, 0), (half_bar, half_bar, GATE_OPENING / 2)) for sign in (-1, 1)
    ]
    bars += [
        PropShape("box", (0, 0, sign * to_bar), (half_bar, to_bar + half_bar, half_bar)) for sign in (-1, 1)
    ]
    return Prop(name, position, colour, tuple(bars), heading=heading, is_gate=True)


def pad(name: str, top: Floats, half_width: float) -> Prop:
    """Return a square landing pad that stands on the floor. `top` is the middle of its top face, (3,)."""
    column = PropShape("box", (0, 0, -top[2] / 2), (half_width, half_width, top[2] / 2))
    return Prop(name, top, (0.1, 0.75, 0.2, 1), (column,))
