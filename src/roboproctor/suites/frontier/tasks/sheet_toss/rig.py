"""The rack that drops balls into the sheet, and the bins that they are thrown to."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.camera import Camera
from roboproctor.sim.stages import cm
from roboproctor.suites.frontier.tasks.sheet_toss import sheet

COLOURS = ("red", "green", "blue", "yellow", "purple")
"""Those of the balls and their bins, in the order in which the balls drop."""
BIN_DEPTH = 0.2
"""From a bin's origin, the middle of its underside, to its rim, in metres."""
_CELL, _RACK_HEIGHT = 0.09, 0.66
"""The distance between two waiting balls, and the height of the doors that they rest on, in metres."""
_FIRST_DROP, _LATE = (1.0, 2.6), 0.2
"""When the first ball may drop, in seconds; and the share of a period by which a later one may be late."""


@dataclass(frozen=True)
class SheetLevel:
    """What grows with the level.

    Attributes:
        balls: How many there are.
        period: The least seconds from one ball's drop to the next.
        mouth: The radius of the inside of a bin, in metres.
        distance: The least x of a bin, in metres. The greatest is 30 cm more.
        sideways: The greatest distance of a bin from y = 0, in metres.
    """

    balls: int
    period: float
    mouth: float
    distance: float
    sideways: float

    @classmethod
    def of(cls, level: int) -> "SheetLevel":
        """Return the numbers of a level."""
        return cls(
            balls=min(2 + 3 * level // 5, len(COLOURS)),
            period=round(3.2 + 3 / level, 1),
            mouth=round(0.047 + 0.05 / level + 0.073 * 0.5 ** (level - 1), 3),
            distance=1.35 - 0.6 * 0.65 ** (level - 1),
            sideways=0.5 + 0.2 / level,
        )

    @property
    def colours(self) -> tuple[str, ...]:
        """The balls' names, in order. The bin of "red" is "red_bin"."""
        return COLOURS[: self.balls]

    @property
    def last_drop(self) -> float:
        """The mean time at which the last ball drops, in seconds."""
        return (sum(_FIRST_DROP) + (self.balls - 1) * self.period * (2 + _LATE)) / 2


def build_scene(level: SheetLevel, scene: Any) -> None:
    """Sling a sheet between two arms on pedestals, under a rack of balls, and stand the bins ahead."""
    scene.spec.delete(scene.spec.body("table"))
    scene.robot_notes = scene.robot_notes.replace(
        "The table top is at z = 0.", "They stand on pedestals at z = 0, and the floor is at z = -0.7."
    )
    pedestals = scene.body("pedestals", (0, 0, scene.floor))
    for side in (1, -1):
        scene.block(pedestals, (0.1, 0.1, -scene.floor / 2), "slate", (0, side * 0.45, 0))
    scene.cameras = {
        "front": Camera("Fixed, beyond the bins, facing the robot.", (2.5, -0.7, 0.8), (0.9, 0, -0.1), 60),
        "side": Camera("Fixed, on the +y side: +x is left.", (1.15, 1.8, 0.8), (0.9, 0, -0.05), 64),
        "top": Camera("Fixed, above: +y is left.", (1.05, 0, 1.7), (0.85, 0, 0), 62, up=(1, 0, 0)),
        "near": Camera("Fixed, ahead and above, looking into the sheet.", (1.15, 0, 1), (0.45, 0, 0.15), 55),
    } | scene.cameras
    sheet.add_sheet(scene)
    _add_rack(scene, level)
    periods = level.period * scene.random.uniform(1, 1 + _LATE, level.balls - 1)
    times = np.cumsum([scene.uniform(*_FIRST_DROP), *periods]).round(1)
    scene.tally("drops", level.balls, times)
    scene.before_step.append(partial(_open_doors, level.colours))

    apart = 2 * level.mouth + 0.08
    sides = np.sort(scene.random.uniform(0, 2 * level.sideways - (level.balls - 1) * apart, level.balls))
    sides = scene.random.permutation(sides + np.arange(level.balls) * apart - level.sideways)
    for colour, y in zip(level.colours, sides, strict=True):
        stand = scene.uniform(0.05, 0.3)
        bin = scene.body(f"{colour}_bin", (level.distance + scene.uniform(0, 0.3), y, scene.floor + stand))
        scene.cup(
            bin, level.mouth, BIN_DEPTH, colour, thickness=0.014, base=0.04, conaffinity=1 | sheet.COLLIDES
        )
        scene.rod(bin, (0, 0, -stand), (0, 0, 0), 0.04, "steel")
    scene.clutter(
        12, (0.3, -1.6, scene.floor), (2.4, 1.6, scene.floor), (0.04, 0.12), lambda place: abs(place[1]) > 1.1
    )
    drops = ", ".join(f"{colour} at {at:g} s" for colour, at in zip(level.colours, times, strict=True))
    scene.notes.append(
        f"The balls wait in a rack, each on a door that slides open at a set time: {drops}. The air does not "
        f"slow them. A bin is {cm(BIN_DEPTH)} tall, and has twelve sides {cm(level.mouth)} from its axis."
    )
    scene.practice_notes.append('From a ball\'s time, the control of the actuator "COLOUR_door" is 1.')


def _add_rack(scene: Any, level: SheetLevel) -> None:
    """Add a row of cells, each with a ball on a sliding door."""
    middle = np.array([scene.uniform(0.4, 0.46), scene.uniform(-0.1, 0.1), _RACK_HEIGHT])
    rack = scene.body("rack", middle)
    back = -level.balls * _CELL / 2
    scene.rod(rack, (back, 0, 0.02), (-0.8, 0, 0.02), 0.012, "steel")
    scene.rod(rack, (-0.8, 0, 0.02), (-0.8, 0, scene.floor - _RACK_HEIGHT), 0.015, "steel", "capsule")
    for colour, cell in zip(level.colours, scene.random.permutation(level.balls), strict=True):
        at = np.array([(cell - (level.balls - 1) / 2) * _CELL, 0, 0])
        scene.walls(rack, (_CELL / 2 - 0.004,) * 2, 0.04, "steel", 0.004, at)
        door = scene.body(f"{colour}_door", at, on=rack)
        scene.box(
            door,
            (_CELL / 2 - 0.002, _CELL / 2, 0.004),
            "slate",
            (0, 0, -0.006),
            mass=0.2,
            friction=(0.05, 0, 0),
            priority=1,
        )
        scene.joint(door, "slide", (0, -math.copysign(1, middle[1]), 0))
        servo = scene.spec.add_actuator(
            name=door.name, target=door.name, trntype=0, gear=[1 / _CELL] + [0] * 5
        )
        servo.set_to_position(kp=1, kv=0.06)
        _add_ball(scene, colour, middle + at)


def _add_ball(scene: Any, colour: str, on: Any) -> None:
    """Add a lopsided ball, with sensors by which a planner can follow its centre of mass."""
    import mujoco

    radius, mass = scene.vary("a ball's radius", 0.027, 0.036, "m"), scene.vary("its mass", 0.07, 0.18, "kg")
    off_centre = scene.vary("the distance of its centre of mass from its middle", 0, 0.005, "m")
    ball = scene.free_body(colour, on + (0, 0, radius - 0.002))
    scene.shape(ball, "sphere", radius, colour, conaffinity=1 | sheet.COLLIDES)
    ball.explicitinertial, ball.mass, ball.ipos = True, mass, (0, 0, -off_centre)
    ball.inertia = (0.4 * mass * radius**2,) * 3
    for kind in ("subtreecom", "subtreelinvel"):
        sensor = getattr(mujoco.mjtSensor, f"mjSENS_{kind.upper()}")
        scene.spec.add_sensor(
            name=f"{colour} {kind}", type=sensor, objtype=mujoco.mjtObj.mjOBJ_BODY, objname=colour
        )


def _open_doors(colours: tuple[str, ...], world: Any) -> None:
    for colour, drop in zip(colours, world.tally("drops"), strict=True):
        world.data.actuator(f"{colour}_door").ctrl = world.time >= drop
