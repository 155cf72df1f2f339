"""Stand on a deck that lies on a ball, and roll it through a list of marks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import robots
from roboproctor.sim.conditions import event, never_touches
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, under
from roboproctor.sim.stages import cm
from roboproctor.sim.standing import HUMANOID_FEET
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.board import DECK, Board, way_through
from roboproctor.suites.frontier.robots import RealRobot

ID = "frontier/balance-board"
G1_ON_A_BOARD = RealRobot(robots.G1, "board:BoardScene")
DWELL = 0.5
REACH = np.array([0.06, 0.11])
"""The half axes of the ellipse in which the marks lie, in metres."""
RADIUS, BALL_MASS, DECK_MASS = (0.045, 0.06), (2.0, 4.0), (2.5, 3.5)
CONTROL_HZ = 50


@dataclass(frozen=True)
class BoardLevel:
    """What grows with the level.

    Attributes:
        marks: How many there are.
        within: How near one must be, in metres.
        steadied: The strength of the springs and dampers that steady the deck, from 1 down to 0.
    """

    marks: int
    within: float
    steadied: float

    @classmethod
    def of(cls, level: int) -> "BoardLevel":
        """Return the numbers of a level."""
        return cls(
            marks=max(level + 2, 2 * level - 2),
            within=round(0.006 + 0.075 / (level + 1), 3),
            steadied={1: 1, 2: 0.44}.get(level, 0),
        )

    def board(self, radius: float, ball: float, deck: float) -> Board:
        """Return the level's board, given its ball's radius and its parts' masses."""
        return Board(radius, ball, deck, *(self.steadied * full for full in (1200, 100, 50, 40)))

    @property
    def pace(self) -> tuple[int, int]:
        """The steps that the references take from one mark to the next, and stay at each."""
        return round(CONTROL_HZ * (1.8 + 2 * self.steadied)), round(CONTROL_HZ * (DWELL + 0.6))


def build_scene(level: BoardLevel, scene: Any) -> None:
    """Stand the robot on the board, and draw the marks."""
    board = level.board(
        scene.vary("the ball's radius", *RADIUS, "m"),
        scene.vary("the ball's mass", *BALL_MASS, "kg"),
        scene.vary("the deck's mass", *DECK_MASS, "kg"),
    )
    ball, height = scene.free_body("ball", (0.03, 0, board.radius)), 2 * board.radius
    geom = scene.shape(
        ball, "sphere", board.radius, "orange", mass=board.ball, condim=4, friction=(1, 0.02, 0)
    )
    scene.set_friction([geom], "the ball", 0.9, 1.2)
    deck = scene.body("deck", (0.03, 0, height))
    scene.block(deck, DECK, "wood", mass=board.deck)
    for name, axis in zip("xy", np.eye(3), strict=False):
        scene.joint(deck, "slide", axis, f"deck {name}", stiffness=board.spring, damping=board.drag)
    scene.joint(deck, "slide", (0, 0, 1), "deck z")
    # The armature keeps the three hinges well behaved when the deck stands on end.
    tilting = {"stiffness": board.tilt_spring, "damping": board.tilt_drag, "armature": 0.002}
    for name, axis in zip(("yaw", "pitch", "roll"), np.eye(3)[::-1], strict=True):
        scene.joint(deck, "hinge", axis, f"deck {name}", **tilting)
    scene.place_robot("", (0, 0, height + 2 * DECK[2] + scene.robot_model.height, 1, 0, 0, 0))
    # Low enough to see the ball under the deck.
    scene.cameras["chase"] = replace(scene.cameras["chase"], position=(1.1, -1.6, -0.5), target=(0, 0, -0.15))
    scene.clutter(14, (0.6, -2, 0), (3, 2, 0), (0.05, 0.2), lambda at: math.hypot(*at) > 1.2)

    marks = _draw_marks(level, scene)
    scene.tally("marks", marks.size, marks.ravel())
    scene.add_sensor("marks", "The marks again: the x and y of each, in order.", lambda w: w.tally("marks"))
    scene.tally("board", 3, (board.radius, board.ball, board.deck))
    steadied = (
        f"Unseen springs and dampers resist the deck's turning about each axis, with {board.tilt_spring:g} "
        f"N m/rad and {board.tilt_drag:g} N m s/rad, and its travel along x and y, with {board.spring:g} N/m "
        f"and {board.drag:g} N s/m."
        if level.steadied
        else "Nothing else holds the deck."
    )
    listed = " ".join(f"Mark {number}: ({x:.3f}, {y:.3f})." for number, (x, y) in enumerate(marks, 1))
    scene.notes.append(
        f"Here it stands on the middle of a level deck, {cm(2 * DECK[0])} long, {cm(2 * DECK[1])} wide and "
        f"{cm(2 * DECK[2])} thick, which lies on a solid ball on the floor. All is at rest, with the ball "
        f"under the centre of mass of the robot and the deck. {steadied} The marks are not drawn. They are "
        f"in metres along the world's x and y, from where the middle of the deck's underside starts. {listed}"
    )


def _draw_marks(level: BoardLevel, scene: Any) -> Floats:
    """Return the marks, (n, 2), each well away from the one before it."""
    marks = [np.zeros(2)]
    while len(marks) <= level.marks:
        angle = scene.uniform(0, math.tau)
        mark = (scene.uniform(0.5, 1) * REACH * (math.cos(angle), math.sin(angle))).round(3) + 0
        if 0.07 < math.dist(mark, marks[-1]) < 0.16:
            marks.append(mark)
    return np.array(marks[1:])


def _mark_stage(level: BoardLevel, index: int) -> Stage:
    @Measured
    def reached(world: Any) -> Iterator[Reading]:
        off = math.dist(world.moved("deck")[:2], world.tally("marks")[2 * index : 2 * index + 2])
        yield under("the deck's distance from the mark", off, level.within)
        yield at_least("feet on the deck", sum(world.in_contact(f, "deck") for f in HUMANOID_FEET), 2, "")

    condition = (
        f"Both feet touch the deck, and the middle of its underside is within {cm(level.within)} of mark "
        f"{index + 1}, seen from above."
    )
    return event(f"mark-{index + 1}", "body", condition, reached, dwell=DWELL, precise=True)


def _fallen(world: Any) -> bool:
    return any(map(world.touches, ("floor", "ball", "clutter"))) or any(
        world.on_robot(body) and body not in HUMANOID_FEET for body in world.touching("deck")
    )


RULES = (
    never_touches("grounded", "The deck touches the floor.", "deck", "floor"),
    Rule(
        "fall",
        "The robot touches anything but itself and the deck, or the deck with more than its feet.",
        _fallen,
    ),
)


def solve(level: BoardLevel, world: Any) -> Rows:
    """Balance, and steer the deck through the marks."""
    from roboproctor.suites.frontier.controllers.humanoid.balancing import balance

    way = way_through(world.tally("marks").reshape(-1, 2), *level.pace)
    yield from balance(world, level.board(*world.tally("board")), way)


def solve_by_feel(level: BoardLevel, robot: Robot) -> None:
    """Do the same from the sensors alone, for a board of the mean size and mass."""
    from roboproctor.suites.frontier.controllers.humanoid.balancing import balance_by_feel

    way = way_through(np.reshape(robot.observe([])["proprio"]["marks"], (-1, 2)), *level.pace)
    balance_by_feel(robot, level.board(*np.mean([RADIUS, BALL_MASS, DECK_MASS], axis=1)), way)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = BoardLevel.of(number)
    return G1_ON_A_BOARD.task(
        f"{ID}-{number}",
        f"Keep your balance on the deck, and roll it to its {level.marks} marks, in order.",
        partial(build_scene, level),
        partial(solve, level),
        [_mark_stage(level, index) for index in range(level.marks)],
        rules=RULES,
        progress=ProgressMeasure("marks reached", level.marks),
        horizon=round(2 * level.marks * sum(level.pace) / CONTROL_HZ),
        settle=0,
        sensor_reference=partial(solve_by_feel, level),
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
