"""What stands in a scene, as plain shapes. Defining them needs no simulator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.world import Floats

OPENING, BAR = 0.4, 0.05
"""Of a gate, as upstream's."""
GATE = Crossing("the drone", "the gate", (OPENING / 2, OPENING / 2), 0.1)


@dataclass(frozen=True)
class Shape:
    """A "box" or a "sphere". `offset` is from its prop's origin, and `half_size` along its prop's axes."""

    kind: str
    offset: tuple[float, float, float]
    half_size: tuple[float, float, float]


@dataclass(frozen=True)
class Prop:
    name: str
    position: Floats
    colour: tuple[float, ...]
    shapes: tuple[Shape, ...]
    solid: bool = True
    heading: float = 0.0
    is_gate: bool = False

    @property
    def quaternion(self) -> Floats:
        return rotations.from_rotvec((0, 0, self.heading))

    def seen(self, point: ArrayLike) -> Floats:
        """A point of the world, (3,) in its own frame."""
        return np.asarray(np.subtract(point, self.position) @ rotations.as_matrix(self.quaternion))

    def place_of(self, shape: Shape) -> Floats:
        return np.asarray(self.position + rotations.as_matrix(self.quaternion) @ shape.offset)

    def described(self) -> dict[str, Any]:
        quat = self.quaternion.tolist()
        shapes = [
            {"type": s.kind, "pos": self.place_of(s).tolist(), "quat": quat, "half_size": list(s.half_size)}
            for s in self.shapes
        ]
        return {"pos": self.position.tolist(), "quat": quat, "solid": self.solid, "shapes": shapes}


def ball(name: str, position: Floats, colour: tuple[float, ...]) -> Prop:
    return Prop(name, position, colour, (Shape("sphere", (0, 0, 0), (0.06,) * 3),), solid=False)


def gate(name: str, position: Floats, colour: tuple[float, ...], heading: float) -> Prop:
    """One flies through it along its x axis."""
    out, thin = (OPENING + BAR) / 2, BAR / 2
    bars = [Shape("box", (0, sign * out, 0), (thin, thin, OPENING / 2)) for sign in (-1, 1)]
    bars += [Shape("box", (0, 0, sign * out), (thin, out + thin, thin)) for sign in (-1, 1)]
    return Prop(name, position, colour, tuple(bars), heading=heading, is_gate=True)


def pad(name: str, top: Floats, half_width: float) -> Prop:
    column = Shape("box", (0, 0, -top[2] / 2), (half_width, half_width, top[2] / 2))
    return Prop(name, top, (0.1, 0.75, 0.2, 1), (column,))
