"""Upright pieces that can be stacked, and that topple: plain blocks, and spools with square ends."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from roboproctor.sim.geometry import Vector
from roboproctor.sim.readings import Measured, over
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

TOPPLED = 45
"""The tilt beyond which a piece has toppled, in degrees."""
_COLOURS = ("red", "orange", "yellow", "blue", "sky", "purple", "brown", "white")
_HARD = {"solimp": (0.99, 0.995, 0.001, 0.5, 2), "priority": 1}
"""With MuJoCo's usual soft contacts, a slender stack would buckle under its own weight."""


def add_piece(
    scene: Any,
    name: str,
    at: Vector,
    sides: tuple[float, float],
    heights: tuple[float, float],
    slant: float = 0.0,
) -> float:
    """Add a free piece whose origin is the middle of its underside, and return its height there.

    Args:
        sides: The least and the greatest side of its ends, in metres.
        heights: The least and the greatest height, in metres.
        slant: How far its top is turned about its own x axis, in radians.
    """
    x, y = (scene.vary("each side of a piece's ends", *sides, "m") / 2 for _ in range(2))
    height = scene.vary("a piece's height", *heights, "m")
    stuff = {
        "density": scene.vary("a piece's density", 900, 2500, "kg per cubic metre"),
        "friction": (scene.vary("a piece's friction", 0.5, 0.8), 0.005, 0.0001),
        **_HARD,
    }
    body = scene.free_body(name, at, scene.uniform(-math.pi, math.pi))
    colour, third = str(scene.random.choice(_COLOURS)), height / 3
    if scene.random.random() < 0.5:
        scene.block(body, (x, y, 1.1 * third), colour, **stuff)
    else:
        scene.block(body, (x, y, third / 2), colour, **stuff)
        scene.rod(body, (0, 0, third), (0, 0, 2.2 * third), 0.8 * min(x, y), colour, **stuff)
    cap = (0, third / 2 * math.sin(slant), height - third / 2 * math.cos(slant))
    scene.box(body, (x, y, third / 2), colour, cap, (slant, 0, 0), **stuff)
    scene.tally(f"{name} shape", 4, (2 * x, 2 * y, height, slant))
    return float(height)


def shape_of(world: Any, piece: str) -> tuple[Floats, float]:
    """Return a piece's two sides and its height, (3,) in metres, and its slant in radians."""
    shape = world.tally(f"{piece} shape")
    return np.array(shape[:3]), float(shape[3])


def stay_upright(pieces: Sequence[str]) -> Rule:
    """Return the rule "toppled"."""

    def lay_down(world: Any) -> None:
        world.data.joint(pieces[0]).qpos[3:] = (0, 1, 0, 0)
        world.load(world.save())

    steepest = Measured(
        lambda world: [over("a piece's tilt", max(map(world.tilt, pieces)), math.radians(TOPPLED), "rad")]
    )
    return Rule("toppled", f"A piece is over {TOPPLED} degrees from upright.", steepest, example=lay_down)
