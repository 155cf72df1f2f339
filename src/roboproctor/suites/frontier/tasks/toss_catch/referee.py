"""Follows which face the block is on, and how it came to be on it."""

from typing import Any, NamedTuple

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats

FLIGHT_STEPS = 10
"""For how many whole steps in a row the block must be off the pan, for that to be a flight."""
_NO_FACE = -1


class FlightRecord(NamedTuple):
    """What the referee remembers.

    Attributes:
        face: The face that the block was on when it last touched the pan.
        tossed_from: The face that it left on its last flight, or -1 if it has since rolled to another.
        flights: How many have ended.
        aloft: For how many steps it has been off the pan.
    """

    face: float
    tossed_from: float = _NO_FACE
    flights: float = 0
    aloft: float = 0


def add_to(scene: Any, face: int) -> None:
    """Referee a scene whose block starts on `face`."""
    scene.tally("record", len(FlightRecord._fields), FlightRecord(face))
    scene.after_step.append(_update)


def record(world: Any) -> FlightRecord:
    """Return what the referee remembers."""
    return FlightRecord(*world.tally("record"))


def normals_in_block(world: Any) -> Floats:
    """Return the faces' outward normals, (6, 3) in the block's frame."""
    return np.asarray(world.tally("normals").reshape(-1, 3))


def normals_in_pan(world: Any) -> Floats:
    """Return the faces' outward normals, (6, 3) in the pan's frame."""
    turn = rotations.compose(rotations.inverse(world.orientation("pan")), world.orientation("block"))
    return normals_in_block(world) @ rotations.as_matrix(turn).T


def _update(world: Any) -> None:
    last = record(world)
    if not world.in_contact("block", "pan"):
        now = last._replace(aloft=last.aloft + 1)
    else:
        face = int(normals_in_pan(world)[:, 2].argmin())
        if last.aloft >= FLIGHT_STEPS:
            now = FlightRecord(face, last.face, last.flights + 1)
        else:
            now = FlightRecord(face, last.tossed_from if face == last.face else _NO_FACE, last.flights)
    world.tally("record")[:] = now
