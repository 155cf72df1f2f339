"""Tasks in which the gripper goes to a point, or slides an object over the table without lifting it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.stages import LET_GO, cm, let_go, shifted
from roboproctor.sim.task import Stage
from roboproctor.suites.metaworld.arm import CLOSED, Arm
from roboproctor.suites.metaworld.define import disc, mark_hole, task
from roboproctor.suites.metaworld.stages import HOLE, IN_HOLE, in_hole, on_disc

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

RADIUS = 0.05
MARKER_RADIUS = 0.02
MOST_LIFT = 0.05  # At full stretch the gripper rises 3 cm by itself, and takes what it holds along.
SLIDING = "Push it or drag it, but do not lift it."
BALL, BALL_RADIUS = "soccer_ball", 0.026
# From the goal's origin: its posts and back along y, and the inside of its sides along x.
GOAL_LINE, GOAL_BACK, GOAL_HALF_WIDTH = -0.064, 0.05, 0.09


def unlifted(stage: Stage, noun: str) -> Stage:
    """`stage`, lost for good once its object is lifted. Otherwise every push would be a pick-and-place."""
    body = stage.target
    return replace(
        stage,
        condition=f"{stage.condition} The {noun} has never been more than {cm(MOST_LIFT)} higher than it "
        "started.",
        check=lambda world: world.greatest_lift(body) <= MOST_LIFT and stage.check(world),
    )


def slide_to_disc(noun: str) -> list[Stage]:
    return [shifted(noun), unlifted(on_disc(noun, RADIUS, name="arrive"), noun)]


def in_goal(world: "SawyerWorld") -> bool:
    x, y, _ = world.position(BALL) - world.position("goal_whole")
    return bool(abs(x) < GOAL_HALF_WIDTH and GOAL_LINE + BALL_RADIUS <= y < GOAL_BACK)


REACHED = Stage(
    "reach",
    f"`tip` is within {cm(RADIUS)} of the green ball's centre.",
    lambda world: bool(np.linalg.norm(world.tip() - world.goal) <= RADIUS),
    category="pose",
)
SWEPT_IN = Stage(
    "sink",
    f"The block is {IN_HOLE}, {LET_GO}.",
    lambda world: in_hole(world) and let_go(world, "obj"),
    category="relation",
    target="obj",
)
SCORED = Stage(
    "score",
    "The whole ball is inside the goal, past the line between the front posts. It may roll out again.",
    in_goal,
    kind="event",
    category="dynamic",
    target=BALL,
)


def mark_point(world: "SawyerWorld") -> None:
    world.mark(world.goal, MARKER_RADIUS, flat=False)


def mark_side(world: "SawyerWorld") -> None:
    """Upstream's goal is at the very limit of the gripper's travel and of the cameras' view."""
    world.mark(np.array([0.5 - RADIUS, world.goal[1], 0.0]), RADIUS, flat=True)


def reach(arm: Arm) -> None:
    goal = arm.goal()
    arm.shift((0, 0, 0.05))
    arm.move((goal[0], goal[1], max(goal[2], 0.2)))  # Over the wall, if there is one.
    arm.align(goal)


def drag(arm: Arm, *waypoints: tuple[float, float]) -> None:
    """Grasp the object and slide it by way of `waypoints` (x, y) to the goal."""
    start = arm.body("obj")
    arm.pick(start * (1, 1, 0) + (0, 0, max(start[2] - 0.01, 0.01)))
    for x, y in waypoints:
        arm.carry("obj", (x, y, start[2]))
    arm.steer("obj", (*arm.goal()[:2], start[2]))
    arm.release()


def drag_around_wall(arm: Arm) -> None:
    drag(arm, (-0.11, 0.66), (-0.11, 0.85))


def shoot(arm: Arm) -> None:
    """Roll the ball to a spot before the goal and strike it from there, as the crossbar stops the hand."""
    goal = arm.body("goal_whole")
    arm.pick(arm.body(BALL) - (0, 0, 0.01))
    arm.shift((goal + np.array([0, -0.17, 0]) - arm.body(BALL)) * (1, 1, 0))
    arm.release(0.06)
    arm.grip(CLOSED)
    arm.move(arm.body(BALL) + np.array([0, -0.07, 0.05]))
    arm.align(arm.body(BALL) + np.array([0, -0.06, -0.012]))
    arm.shift((0, 0.09, 0), speed=0.6, rest=120)


TASKS = [
    task(
        "reach",
        "Move the gripper's tip to the green ball that floats in the air, and stay there. The ball "
        "is not solid.",
        [REACHED],
        reach,
        mark_point,
    ),
    task(
        "reach-wall",
        "Move the gripper's tip to the green ball that floats beyond the brown wall, and stay there. The "
        "ball is not solid.",
        [REACHED],
        reach,
        mark_point,
    ),
    task(
        "push",
        f"Slide the red cylinder onto the green disc and let go. {SLIDING}",
        slide_to_disc("cylinder"),
        drag,
        disc(RADIUS),
    ),
    task(
        "push-wall",
        f"Slide the red cylinder around the brown wall, onto the green disc behind it, and let go. {SLIDING}",
        slide_to_disc("cylinder"),
        drag_around_wall,
        disc(RADIUS),
    ),
    task(
        "push-back",
        f"Slide the brown block toward the robot (-y), onto the green disc, and let go. {SLIDING}",
        slide_to_disc("block"),
        drag,
        disc(RADIUS),
    ),
    task(
        "sweep",
        f"Slide the brown block to the right (+x), onto the green disc, and let go. {SLIDING}",
        slide_to_disc("block"),
        drag,
        mark_side,
    ),
    task(
        "sweep-into",
        f"{HOLE} Slide the brown block into the hole and let go. {SLIDING}",
        [shifted("block"), unlifted(SWEPT_IN, "block")],
        drag,
        mark_hole,
    ),
    task(
        "soccer",
        "Roll the black and white ball into the goal, which is open toward the robot (-y). Do not lift it.",
        [shifted("ball", BALL), unlifted(SCORED, "ball")],
        shoot,
    ),
]
