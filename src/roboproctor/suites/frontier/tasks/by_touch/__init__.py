"""Slide a tall pawn out of an unseen maze, which can be felt only through the pawn, without tipping it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.conditions import state
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, over, under
from roboproctor.sim.stages import REST_SPEED, cm, shifted
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.feeler import Feeler
from roboproctor.suites.frontier.controllers.rail_follower import RailFollower
from roboproctor.suites.frontier.controllers.retrying import Leg, with_retries
from roboproctor.suites.frontier.robots.sprung_socket import (
    BALL,
    UR5E_WITH_SOCKET,
    force_limit,
    mm,
    touches_only,
)
from roboproctor.suites.frontier.tasks.by_touch import maze

ID = "frontier/by-touch"
MIDDLE = (0.52, 0.0)
FOOT, FOOT_HEIGHT, HEAD = 0.028, 0.04, 0.09
"""The radius and the height of the pawn's foot, and the height of its head's middle, in metres."""
RAIL, RAIL_HEIGHT = 0.004, 0.008
"""A rail's radius, and the height of its axis."""
OUT, LIFT, FORCE = 0.04, 0.006, 15
"""How far outside the pawn must end and how far its foot may rise, in metres, and the limit of force."""
_ROOM, _REACH = 0.06, (0.224, 0.33)
"""How far a maze may lie from the middle, and the half sizes of the rectangle in which the arm works well."""
_SHAPES = ((2, 3), (3, 3), (3, 4), (4, 4), (4, 5), (4, 6))


@dataclass(frozen=True)
class MazeLevel:
    """What grows with the level.

    Attributes:
        shape: The maze's cells along x and y.
        friction: The usual friction under the pawn. It would tip rather than slide at `FOOT / HEAD`.
        tilt: How far the pawn may lean, in degrees.
        speed: That of the explorer from which the horizon is set, in m/s.
    """

    shape: tuple[int, int]
    friction: float
    tilt: float
    speed: float

    @classmethod
    def of(cls, level: int) -> "MazeLevel":
        """Return the numbers of a level."""
        return cls(
            shape=_SHAPES[min(level, len(_SHAPES)) - 1],
            friction=round(0.3 - 0.3 / (level + 0.6), 3),
            tilt=round(0.2 + 9 / level, 1),
            speed=min(0.03 + 0.008 * level, 0.06),
        )

    @property
    def half(self) -> Floats:
        """The half sizes of the rectangle that holds the maze, (2,) in metres."""
        return np.minimum(np.multiply(self.shape, maze.PITCH / 2) + _ROOM, _REACH)

    @property
    def horizon(self) -> float:
        """In seconds. A search along the rails passes about as many cells as there are."""
        return round(44 + 0.9 * math.prod(self.shape))

    @property
    def explorer(self) -> RailFollower:
        """The controller of both references."""
        return RailFollower(
            middle=np.array(MIDDLE),
            half=self.half,
            out=OUT,
            friction=self.friction,
            tips_at=FOOT / HEAD,
            speed=self.speed,
        )


def build_scene(level: MazeLevel, scene: Any) -> None:
    """Lay a maze on the table, and stand the pawn in it with its head in the socket."""
    scene.workbench()
    scene.fixed_cameras((*MIDDLE, 0), distance=0.75)
    scene.video_cameras = tuple(scene.cameras)
    drawn = maze.draw(scene.random, level.shape, level.half)
    start = MIDDLE + drawn.start
    scene.socket((*start, HEAD))
    rails = scene.body("rails", (*MIDDLE, RAIL_HEIGHT))
    shapes = [scene.rod(rails, (*one, 0), (*other, 0), RAIL, "blue", "capsule") for one, other in drawn.rails]
    scene.set_friction(shapes, "the rails", 0.1, 0.2)
    _add_pawn(scene, start, level.friction)
    scene.tally("rooms", drawn.rooms.size, (MIDDLE + drawn.rooms).ravel())
    first = drawn.moves[np.linalg.norm(drawn.rooms - drawn.start, axis=1).argmin()]
    scene.tally("shares", len(drawn.moves), np.maximum(1 - drawn.moves / first, 0))
    beside = level.half[1] + 0.16
    scene.clutter(8, (0.2, -0.6, 0), (0.95, 0.6, 0), (0.012, 0.026), lambda place: abs(place[1]) > beside)
    scene.notes.append(_describe(level))


def _add_pawn(scene: Any, at: Floats, friction: float) -> None:
    import mujoco

    pawn = scene.free_body("pawn", (*at, 0))
    mass = scene.vary("the mass of the pawn's foot", 1.3, 1.6, "kg")
    scene.rod(pawn, (0, 0, 0), (0, 0, FOOT_HEIGHT), FOOT, "yellow", mass=mass, conaffinity=0b1001)
    scene.rod(pawn, (0, 0, FOOT_HEIGHT), (0, 0, HEAD - BALL), 0.003, "steel", "capsule", mass=0.005)
    scene.shape(scene.body("head", (0, 0, HEAD), on=pawn), "sphere", BALL, "red", mass=0.015)
    # A cylinder slides more smoothly on a plane than on a box, so one stands in for the table's top.
    top = scene.body("top").add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1), contype=0b1000, conaffinity=0, group=3
    )
    scene.spec.add_exclude(bodyname1="pawn", bodyname2="table")
    scene.set_friction([top], "the table", round(friction - 0.006, 3), round(friction + 0.006, 3))


def _describe(level: MazeLevel) -> str:
    (x0, y0), (x1, y1) = MIDDLE - level.half, MIDDLE + level.half
    return (
        f"The pawn stands loose on the table. Its foot is a uniform cylinder of radius {mm(FOOT)}, "
        f"{mm(FOOT_HEIGHT)} high. A thin stem carries its head, a ball whose middle is {mm(HEAD)} above the "
        "table; the two weigh 20 g. The head starts in the middle of the socket's bore. The maze is made of "
        f"fixed, straight, round rails, {mm(2 * RAIL)} thick, with their axes {mm(RAIL_HEIGHT)} above the "
        f"table. It lies within the rectangle from x = {x0:.3f} to {x1:.3f} and y = {y0:.3f} to {y1:.3f}, "
        "and its one way out is a lane that ends at that rectangle's edge. The rails are all joined to one "
        f"another, at uneven angles. No passage is under {mm(maze.NARROWEST - 2 * RAIL)} wide, and the foot "
        "starts at least 6 mm from any rail. Nothing else stands within 10 cm of the rectangle."
    )


def _share_of_the_way(world: Any) -> float:
    distances = np.linalg.norm(world.tally("rooms").reshape(-1, 2) - world.position("pawn")[:2], axis=1)
    return float(world.tally("shares")[distances.argmin()])


def _rules(level: MazeLevel) -> list[Rule]:
    @Measured
    def tipped(world: Any) -> Iterator[Reading]:
        yield over("the pawn's tilt", world.tilt("pawn"), math.radians(level.tilt), "rad")

    @Measured
    def lifted(world: Any) -> Iterator[Reading]:
        rim = world.position("pawn")[2] - FOOT * math.sin(world.tilt("pawn"))
        yield over("the height of the foot's lowest point", rim, LIFT)

    return [
        Rule("tipped", f"The pawn leans by more than {level.tilt:g} degrees.", tipped),
        Rule("lifted", f"All of the pawn's foot is more than {mm(LIFT)} above the table.", lifted),
        force_limit(FORCE),
        touches_only("the pawn's head", ["head"]),
    ]


def solve(level: MazeLevel, out: Stage, world: Any) -> Rows:
    """Feel the way out with exact senses, and start again a little slower if a rule is broken."""
    rules = _rules(level)

    def rows(attempt: int) -> Rows:
        explorer = replace(level.explorer, speed=level.speed * 0.96**attempt)
        return explorer.rows(Feeler.with_exact_senses(world))

    def lost(world: Any) -> bool:
        return any(rule.check(world) for rule in rules)

    yield from with_retries(world, [Leg(rows, out, level.horizon)], lost, failures=3)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = MazeLevel.of(number)

    @Measured
    def out(world: Any) -> Iterator[Reading]:
        beyond = np.abs(world.position("pawn")[:2] - MIDDLE) - level.half
        yield at_least("the pawn's distance outside the maze", beyond.max(), OUT)
        yield under("the pawn's speed", world.speed("pawn"), REST_SPEED, "m/s")

    words = (
        f"The middle of the pawn's base is at least {cm(OUT)} beyond a side of the rectangle that holds the "
        f"maze, and moves at under {cm(REST_SPEED)}/s."
    )
    left = state("out", "relation", words, out, target="pawn")
    return UR5E_WITH_SOCKET.task(
        f"{ID}-{number}",
        "Slide the pawn out of the maze by touch alone, without tipping it.",
        partial(build_scene, level),
        partial(solve, level, left),
        [shifted("pawn", "pawn", 0.05), left],
        rules=_rules(level),
        progress=ProgressMeasure("share of the way out", 1, _share_of_the_way),
        horizon=level.horizon,
        sensor_reference=level.explorer.leave_from_sensors,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
