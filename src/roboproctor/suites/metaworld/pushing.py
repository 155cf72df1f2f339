"""Tasks in which the gripper goes to a point, or slides an object over the table without lifting it."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, under
from roboproctor.sim.stages import cm, shifted
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, SawyerMover
from roboproctor.suites.metaworld.common import SceneEdit, disc_on_table, make_task, mark_hole
from roboproctor.suites.metaworld.layouts import lying_within, scattered
from roboproctor.suites.metaworld.stages import HOLE, in_hole, on_disc, with_conditions
from roboproctor.suites.metaworld.trackers import (
    OFF_TABLE,
    Tracker,
    distance_carried,
    entered_through_opening,
)

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

RADIUS = 0.05
MARKER_RADIUS = 0.02
MAX_LIFT, MAX_CARRY = 0.05, 0.04
SLIDING = (
    "Push it or drag it, but do not lift it. Beyond 0.7 m from the z axis the gripper rises by itself as it "
    "goes out, and lifts what it grips: there, push, or loosen the grip every few centimetres."
)
BALL, BALL_RADIUS = "soccer_ball", 0.026
# From the goal's origin: its posts and back along y, and the inside of its sides along x.
GOAL_LINE, GOAL_BACK, GOAL_HALF_WIDTH = -0.064, 0.05, 0.09


CARRIED, BALL_CARRIED = distance_carried("obj"), distance_carried(BALL)


def without_lifting(stage: Stage, noun: str, carried: Tracker) -> Stage:
    """Return `stage`, changed so that it can never be met once its object has been lifted or carried.

    Otherwise every push could be done as a pick-and-place.
    """
    body = str(stage.target)
    return with_conditions(
        stage,
        f"The {noun} has never been more than {cm(MAX_LIFT)} higher than it started, and the robot has "
        f"carried it for at most {cm(MAX_CARRY)} in all. It is carried while it touches only the robot, "
        f"more than {cm(OFF_TABLE)} higher than it started.",
        lambda world: at_most(f"the {noun}'s greatest rise", world.greatest_lift(body), MAX_LIFT),
        lambda world: at_most(f"the distance that the {noun} was carried", carried.read(world), MAX_CARRY),
    )


def _ball_from_goal(world: "SawyerWorld") -> Floats:
    return np.asarray(world.position(BALL) - world.position("goal_whole"))


def _between_posts(world: "SawyerWorld") -> Reading:
    return under("the ball's offset from the goal's middle", abs(_ball_from_goal(world)[0]), GOAL_HALF_WIDTH)


def _past_line(world: "SawyerWorld") -> float:
    return float(_ball_from_goal(world)[1] - GOAL_LINE)


CROSSED_LINE = entered_through_opening(_past_line, lambda world: _between_posts(world).met)


@Measured
def _in_goal(world: "SawyerWorld") -> Iterator[Reading]:
    yield _between_posts(world)
    depth = "the distance of the ball's centre past the line", _past_line(world)
    yield at_least(*depth, BALL_RADIUS)
    yield under(*depth, GOAL_BACK - GOAL_LINE)
    yield holds("the ball came in between the front posts", CROSSED_LINE.read(world))


@Measured
def _at_ball(world: "SawyerWorld") -> Iterator[Reading]:
    yield at_most("the tip's distance from the ball", float(np.linalg.norm(world.tip() - world.goal)), RADIUS)


REACHED = Stage(
    "reach", f"`tip` is within {cm(RADIUS)} of the green ball's centre.", _at_ball, category="pose"
)
SCORED = Stage(
    "score",
    "The whole ball is inside the goal, having crossed the line between the front posts. It may roll out "
    "again.",
    _in_goal,
    kind="event",
    category="dynamic",
    target=BALL,
    while_settling=True,
)


def mark_point(world: "SawyerWorld") -> None:
    """Show upstream's goal as a ball in the air."""
    world.mark(world.goal, MARKER_RADIUS, flat=False)


def mark_side(world: "SawyerWorld") -> None:
    """Show the goal as a disc, moved in from the limit of the gripper's travel and of the cameras' view."""
    world.mark(np.array([0.5 - RADIUS, world.goal[1], 0.0]), RADIUS, flat=True)


def reach(arm: SawyerMover) -> None:
    """Move the tip to the goal from above."""
    goal = arm.goal()
    arm.shift((0, 0, 0.05))
    arm.move((goal[0], goal[1], max(goal[2], 0.2)))  # Over the wall, if there is one.
    arm.align(goal)


def drag(arm: SawyerMover, *waypoints: tuple[float, float]) -> None:
    """Grasp the object and slide it by way of `waypoints` (x, y) to the goal."""
    start = arm.body("obj")
    arm.pick(start * (1, 1, 0) + (0, 0, max(start[2] - 0.01, 0.01)))
    for point in np.array([*waypoints, arm.goal()[:2]]):
        for _ in range(40):
            remaining = point - arm.body("obj")[:2]
            if (distance := np.linalg.norm(remaining)) < 0.015:
                break
            arm.shift((*remaining * min(1, 0.025 / distance), 0), rest=2)
            if arm.body("obj")[2] - start[2] > OFF_TABLE / 2:  # Let it drop back onto the table.
                arm.grip(OPEN, 8)
                arm.grip(CLOSED, 12)
    arm.release()


def drag_around_wall(arm: SawyerMover) -> None:
    """Slide the object round the wall's -x end to the goal."""
    drag(arm, (-0.11, 0.66), (-0.11, 0.85))


def shoot(arm: SawyerMover) -> None:
    """Roll the ball to a spot before the goal and strike it from there, as the crossbar stops the hand."""
    goal = arm.body("goal_whole")
    arm.pick(arm.body(BALL) - (0, 0, 0.01))
    arm.shift((goal + np.array([0, -0.17, 0]) - arm.body(BALL)) * (1, 1, 0))
    arm.release(0.06)
    arm.grip(CLOSED)
    arm.move(arm.body(BALL) + np.array([0, -0.07, 0.05]))
    arm.align(arm.body(BALL) + np.array([0, -0.06, -0.012]))
    arm.shift((0, 0.09, 0), speed=0.6, rest=120)


def slide_task(
    name: str,
    instruction: str,
    noun: str,
    edit_scene: SceneEdit,
    solve: Callable[[SawyerMover], None] = drag,
    arrived: Stage | None = None,
) -> Task:
    """Build a task in which an object is slid to a disc, or to wherever the stage `arrived` asks."""
    stages = [shifted(noun), without_lifting(arrived or on_disc(noun, RADIUS, "arrive"), noun, CARRIED)]
    return make_task(
        name,
        f"{instruction} {SLIDING}",
        stages,
        solve,
        edit_scene,
        family="push",
        version=2,
        trackers=[CARRIED],
    )


TASKS = [
    make_task(
        "reach",
        "Move the gripper's tip to the green ball that floats in the air, and stay there. The ball "
        "is not solid.",
        [REACHED],
        reach,
        mark_point,
        family="reach",
    ),
    make_task(
        "reach-wall",
        "Move the gripper's tip to the green ball that floats beyond the brown wall, and stay there. The "
        "ball is not solid.",
        [REACHED],
        reach,
        mark_point,
        family="reach",
    ),
    slide_task(
        "push", "Slide the red cylinder onto the green disc and let go.", "cylinder", disc_on_table(RADIUS)
    ),
    slide_task(
        "push-wall",
        "Slide the red cylinder around the brown wall, onto the green disc behind it, and let go.",
        "cylinder",
        disc_on_table(RADIUS),
        drag_around_wall,
    ),
    slide_task(
        "push-back",
        "Slide the brown block toward the robot (-y), onto the green disc, and let go.",
        "block",
        disc_on_table(RADIUS),
    ),
    slide_task(
        "sweep",
        "Slide the brown block to the right (+x), onto the green disc, and let go.",
        "block",
        mark_side,
    ),
    slide_task(
        "sweep-into",
        f"{HOLE} Slide the brown block into the hole and let go.",
        "block",
        mark_hole,
        arrived=in_hole("sink"),
    ),
    make_task(
        "soccer",
        "Roll the black and white ball into the goal, which is open toward the robot (-y). Do not lift it.",
        [shifted("ball", BALL), without_lifting(SCORED, "ball", BALL_CARRIED)],
        shoot,
        version=2,
        layout=scattered(
            (-0.27, 0.27), (0.78, 0.86), "goal_whole", lying_within((-0.3, 0.3), (0.47, 0.58), BALL)
        ),
        trackers=[BALL_CARRIED, CROSSED_LINE],
    ),
]
