"""A deck that lies on a ball, and a way for it through a list of marks."""

from dataclasses import dataclass

import numpy as np

from roboproctor.sim.world import Floats

DECK = (0.2, 0.26, 0.0125)
"""Its half sizes, in metres."""


@dataclass(frozen=True)
class Board:
    """What the motion of a deck on a ball depends on.

    Attributes:
        radius: The ball's, in metres.
        ball: Its mass, in kilograms.
        deck: The deck's mass.
        tilt_spring: What levels the deck, in N m per radian.
        tilt_drag: What resists its tilting, in N m per rad/s.
        spring: What pulls it back to its start, in newtons per metre.
        drag: What resists its travel, in newtons per m/s.
    """

    radius: float
    ball: float
    deck: float
    tilt_spring: float
    tilt_drag: float
    spring: float
    drag: float


def way_through(marks: Floats, travel: int, stay: int) -> Floats:
    """Return the deck's place at each step, (steps, 2), from the origin through the marks, (n, 2).

    Args:
        travel: The steps from one mark to the next.
        stay: The steps at each mark, and at the origin.
    """
    share = np.minimum(np.arange(1, travel + stay + 1) / travel, 1)[:, None]
    blend = share**3 * (10 - 15 * share + 6 * share**2)
    starts = np.vstack([np.zeros(2), marks[:-1]])
    return np.vstack(
        [np.zeros((stay, 2)), *(a + blend * (b - a) for a, b in zip(starts, marks, strict=True))]
    )
