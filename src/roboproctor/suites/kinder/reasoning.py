"""Tasks that turn on physics: balance, a narrow slot, a throw, and furniture in the way."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, over
from roboproctor.sim.stages import LET_GO, cm, grasp, lift, one_by_one, released
from roboproctor.sim.task import Rule, Stage
from roboproctor.suites.kinder.common import (
    BIN_STANDS,
    delivery_stages,
    drive_up_to,
    fetch_cube,
    forward_tip,
    in_bin,
    in_box,
    make_task,
)

if TYPE_CHECKING:
    from roboproctor.suites.kinder.world import KinderWorld

BLOCKS = {"large_block": 0.0, "small_block_1": -0.08, "small_block_2": 0.08}
"""Where the reference puts each block, in metres along the beam from its middle."""
BEAM, MAX_TILT, STEADY_SECONDS = "seesaw_1_beam", 5, 1.0
ON_BEAM = f"on the beam or on another block there, off the floor, {LET_GO}"
BARRIER, BARRIER_HALF_LENGTH, MAX_BARRIER_SHIFT = "cuboid_barrier", 5.0, 0.05


def on_beam(block: str) -> Measured:
    """Return the check that a block rests over the beam, off the floor and let go."""

    def read(world: "KinderWorld") -> Iterator[Reading]:
        yield at_most(
            "the block's distance from the space over the beam", world.distance_outside_goal(block).max(), 0
        )
        yield holds("the block is off the floor", not world.in_contact(block, "world"))
        yield from released(world, block, "block")

    return Measured(read)


BLOCKS_ON_BEAM = [on_beam(block) for block in BLOCKS]


@Measured
def balanced(world: "KinderWorld") -> Iterator[Reading]:
    """Check that the beam carries every block and is level, with the robot clear of the seesaw."""
    yield at_most("the beam's tilt", world.tilt(BEAM), math.radians(MAX_TILT), "rad")
    yield holds("the robot does not touch the seesaw", not world.touches("seesaw_1"))
    yield at_least(
        "blocks on the beam", sum(check(world) for check in BLOCKS_ON_BEAM), len(BLOCKS_ON_BEAM), ""
    )


BALANCED = Stage(
    "balance",
    f"So loaded, the beam is within {MAX_TILT} degrees of level, and the robot does not touch the seesaw.",
    balanced,
    category="relation",
    dwell=STEADY_SECONDS,
)
IN_THE_BIN = in_bin("cube_0", "cube", "bin_0", 0.3, 0.2)


@Measured
def tossed(world: "KinderWorld") -> Iterator[Reading]:
    """Check that the cube is in the bin, and that the bin is still beyond the barrier."""
    yield from IN_THE_BIN.read(world)
    yield over("the bin's distance beyond the barrier", past_barrier(world, "bin_0"), 0)


def past_barrier(world: "KinderWorld", body: str) -> float:
    """Return how far a body is beyond the barrier along +x, in metres. It is negative on the robot's side."""
    return float(world.position(body)[0] - world.position(BARRIER)[0])


def barrier_moved(world: "KinderWorld") -> bool:
    """Return whether either end of the barrier, which starts along y, has moved too far.

    The ends are measured because the barrier can swing while its middle stays in place.
    """
    swing = BARRIER_HALF_LENGTH * (rotations.as_matrix(world.orientation(BARRIER))[:, 1] - (0, 1, 0))
    return max(math.hypot(*(world.moved(BARRIER) + end)) for end in (swing, -swing)) > MAX_BARRIER_SHIFT


TOSSED = Stage(
    "toss",
    f"The cube is inside the bin, {LET_GO}. {BIN_STANDS} Its middle is still beyond the barrier.",
    tossed,
    category="dynamic",
    target="cube_0",
    while_settling=True,
)
TOSS_RULES = [
    Rule(
        "barrier-moved",
        f"An end of the barrier is over {cm(MAX_BARRIER_SHIFT)} from where it started.",
        barrier_moved,
    ),
    Rule(
        "barrier-passed",
        "The base's middle is beyond the barrier, that is, further along +x.",
        lambda world: past_barrier(world, "robot") >= 0,
    ),
]


@Measured
def set_out(world: "KinderWorld") -> Iterator[Reading]:
    """Check that the base is 30 cm nearer to its goal than it started."""
    to_goal = world.site("robot_goal") - world.position("robot")
    gained = np.linalg.norm(to_goal + world.moved("robot")) - np.linalg.norm(to_goal)
    yield at_least("the base's approach to the box", float(gained), 0.3)


ARRIVAL = [
    Stage(
        "set-out",
        "The base is 30 cm nearer to the box's centre than it started.",
        set_out,
        kind="event",
        category="body",
    ),
    Stage(
        "arrive",
        "The base's middle is inside the box.",
        Measured(lambda world: [in_box(world, "robot", "base")]),
        category="body",
    ),
]


def balance(robot: Robot) -> None:
    """Put the large block on the middle of the beam, and a small one on either side."""
    arm = Handler(robot, height=0.2)
    for block, along in BLOCKS.items():
        fetch_cube(arm, block)
        half = robot.state()["bodies"][block]["shapes"][0]["half_size"][2]
        goal = arm.body(BEAM)[0] + (0, along, 0.012 + half)
        drive_up_to(arm, goal)
        arm.place(block, goal, nearest(0, arm.neutral, math.pi / 2), opening=0.7)
    arm.wait(STEADY_SECONDS)


def slot_rod(robot: Robot) -> None:
    """Hold the rod by one end, pointing away from the robot, and drive it in."""
    arm = Handler(robot, height=0.2)
    position, quaternion = arm.body("cuboid_0")
    half = robot.state()["bodies"]["cuboid_0"]["shapes"][0]["half_size"]
    along = rotations.as_matrix(quaternion)[:, int(np.argmax(half))]
    heading = nearest(math.atan2(along[1], along[0]), 0, math.pi)
    end = position - (max(half) - 0.05) * np.array([math.cos(heading), math.sin(heading), 0])
    drive_up_to(arm, end, heading)
    leaning = rotations.compose(rotations.from_rotvec((0, 0, heading)), forward_tip(1.0))
    for above in (0.1, 0.003):
        arm.move(end + (0, 0, above), leaning)
    arm.grip(0)
    arm.shift((0, 0, 0.12))
    goal = arm.marker("cuboid_0_goal")
    drive_up_to(arm, goal, reach=1.15)
    arm.shift((goal - arm.body("cuboid_0")[0]) * (0, 1, 0))
    drive_up_to(arm, goal, reach=0.6 + max(half) + 0.03)
    arm.shift((0, 0, -0.07))
    arm.grip(0.7)
    drive_up_to(arm, goal, reach=1.1)


def toss(robot: Robot) -> None:
    """Throw the cube by letting go during a forward stroke. After a miss, `load` and try another speed."""
    arm = Handler(robot, height=0.3)
    fetch_cube(arm, "cube_0")
    target = arm.body("bin_0")[0]
    x = min(0.95, target[0] - 0.95)
    arm.drive(x - 0.1, target[1], 0)
    arm.move((x + 0.4, target[1], 0.7), forward_tip(0.6))
    arm.drive(x, target[1], 0)
    saved, row, speed = robot.save(), arm.row, 0.9
    for _ in range(10):
        arm.sweep((0.4, 0, 0.1), speed, release=0.45)
        arm.wait(1.5)
        if robot.verdict():
            return
        speed *= 1.12 if arm.body("cube_0")[0][0] < target[0] else 0.85
        robot.load(saved)
        arm.row = row


def push_through(robot: Robot) -> None:
    """Reverse straight to the goal, pushing the chairs aside."""
    arm = Handler(robot, height=0.25)
    goal, (x, y) = arm.marker("robot_goal"), arm.row[:2]
    backwards = math.atan2(y - goal[1], x - goal[0])  # So that the base meets the chairs, and not the arm.
    arm.drive(x, y, backwards)
    arm.drive(goal[0], goal[1], backwards)


TASKS = [
    make_task(
        "balance",
        "BalanceBeam3D-o3",
        "Put all three blocks on the seesaw's beam, so that it ends level. The green ones are 2.4 cm a "
        "side and 50 g, and the red one 3.6 cm and 100 g. The beam is 36 cm long and 7 cm wide. A "
        "weak spring pulls it towards level.",
        [*one_by_one("load", "blocks", ON_BEAM, BLOCKS_ON_BEAM), BALANCED],
        balance,
    ),
    make_task(
        "slot-rod",
        "ConstrainedCupboard3D-o1",
        "Pick up the rod, and put it into the cupboard's narrow slot that is marked green.",
        delivery_stages("rod", "cuboid_0"),
        slot_rod,
        view_centre=(1.0, 0),
        view_width=2.7,
    ),
    make_task(
        "toss",
        "Tossing3D-o1",
        "Get the cube, 5 cm a side, into the yellow bin beyond the barrier, by reaching or by throwing. "
        "Stay on this side, and leave the barrier where it is and the bin standing. The bin is "
        "30 cm wide and 20 cm tall.",
        [grasp("cube", "cube_0"), lift("cube", "cube_0"), TOSSED],
        toss,
        view_centre=(1.2, 0),
        view_width=4.6,
        rules=TOSS_RULES,
    ),
    make_task(
        "clear-way",
        "Dynamo3D-o3",
        "Drive into the green box on the floor, around (3.8, 3.8). The chairs in the way may be pushed "
        "aside.",
        ARRIVAL,
        push_through,
        view_centre=(1.8, 1.8),
        view_width=6,
    ),
]
