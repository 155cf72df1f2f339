"""A Panda works the doors, knobs, switch and kettle of a kitchen."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, under
from roboproctor.sim.stages import LET_GO, apart, cm, one_by_one, released
from roboproctor.sim.task import Category, Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.gymnasium_robotics.kitchen_world import KitchenWorld

MAX_OFFSET = 0.06  # Of the kettle from the burner, in metres.
MAX_TILT = 10  # Of the kettle, in degrees.
HANDLE_GAP = 0.015  # The least gap between fingers that hold a handle, in metres.
VERSION = 2
DESK = (-0.1, 0.75, 0.0)
"""Where upstream has the kitchen's origin. The references' points are given for that place."""


@dataclass(frozen=True)
class KitchenSubtask:
    """One job in the kitchen, which can be a task of its own or a part of one.

    Attributes:
        noun: What the brief calls the thing that is moved.
        body: Its body in the model.
        condition, check: The sentence and the check that say when the job is done.
        solve: The reference solution.
        family: Its family as a task of its own, without the suite's name.
        earlier_stages: The stages before the last, as a task of its own. By default there is one: a touch.
        instruction_suffix: What the instruction then adds about those stages.
    """

    noun: str
    body: str
    instruction: str
    condition: str
    check: Measured
    solve: Callable[[Mover], None]
    category: Category = "mechanism"
    family: str | None = None
    earlier_stages: tuple[Stage, ...] = ()
    instruction_suffix: str = ""


def tip_orientation(left: float = 0.0, down: float = 0.0, roll: float = 0.0) -> Floats:
    """Return the quaternion of a tip that points along +y with fingers that open along x, then turned.

    Args:
        left, down, roll: Radians by which it is turned to the left, downwards, and about its own length.
    """
    pitched = rotations.compose(
        rotations.from_rotvec((0, 0, left)), rotations.from_rotvec((-math.pi / 2 - down, 0, 0))
    )
    return rotations.compose(pitched, rotations.from_rotvec((0, 0, roll)))


def in_this_scene(arm: Mover, point: Any) -> Floats:
    """Convert a point, (3,), from upstream's fixed kitchen to where this scene's kitchen stands."""
    return np.asarray(arm.body("desk")[0] - DESK + point)


def grasp_at(arm: Mover, point: Any, quaternion: Floats, opening: float = 1.0) -> None:
    """Approach `point` along the fingers, with the tip at `quaternion` or rolled by half a turn, and grip."""
    rolls = quaternion, rotations.compose(quaternion, rotations.from_rotvec((0, 0, math.pi)))
    quaternion = min(rolls, key=lambda roll: rotations.angle_between(roll, arm.tip()[1]))
    arm.set({"gripper": opening}, 0.1, 0)
    arm.move(point - 0.1 * rotations.as_matrix(quaternion)[:, 2], quaternion, rest=0.1)
    arm.move(point)
    arm.set({"gripper": 0}, 0.3, 0.3)


def release(arm: Mover, opening: float = 1.0) -> None:
    """Open the gripper, and back away 10 cm along the fingers."""
    arm.set({"gripper": opening}, 0.3, 0.3)
    arm.shift(-0.1 * rotations.as_matrix(arm.tip()[1])[:, 2])


def move_joint_by_handle(
    joint: str, grip: Any, quaternion: Floats, distance: float, follow: float, arm: Mover
) -> None:
    """Grip a handle, move its joint, and let go.

    Args:
        grip: Where to grip, (3,) in upstream's fixed kitchen.
        quaternion: The tip's orientation there.
        distance: How far to move the joint, in radians or metres.
        follow: The share of a hinge's turn by which the gripper turns too.
    """
    grasp_at(arm, in_this_scene(arm, grip), quaternion)
    info = arm.joint(joint)
    if info["type"] == "slide":
        arm.shift(np.multiply(info["axis"], distance), speed=0.15)
    else:
        arm.swing(info["anchor"], np.multiply(info["axis"], distance), follow, speed=0.1)
    release(arm)


def joint_travel(noun: str, joint: str, least: float, unit: str, world: "KitchenWorld") -> Reading:
    """Measure whether a joint has moved as far as `least`, whose sign gives the direction."""
    return at_least(f"the {noun}'s travel", world.joint(joint) * math.copysign(1, least), abs(least), unit)


def joint_subtask(
    noun: str,
    body: str,
    joint: str,
    instruction: str,
    least: float,
    solve: Callable[[Mover], None],
    unit: str = "rad",
) -> KitchenSubtask:
    """Return the job of moving a joint at least as far as `least`, whose sign gives the direction."""
    condition = f"The {noun} has moved at least {abs(least)} {unit} that way."
    check = Measured(lambda world: [joint_travel(noun, joint, least, unit, world)])
    return KitchenSubtask(noun, body, instruction, condition, check, solve)


def door_subtask(
    noun: str,
    body: str,
    joint: str,
    instruction: str,
    least: float,
    solve: Callable[[Mover], None],
    unit: str = "rad",
) -> KitchenSubtask:
    """Return the job of opening a door, as `joint_subtask` does, but with its handle in the gripper.

    Without that condition, an arm that only flails can knock a door open.
    """

    def grip_stage(name: str, condition: str, reading: Callable[[Any], Reading]) -> Stage:
        @Measured
        def check(world: "KitchenWorld") -> Iterator[Reading]:
            yield holds("the handle is between the fingers", world.grips_handle(body, HANDLE_GAP))
            yield reading(world)

        grip = f"Both fingers touch the handle of the {noun}, and are at least {cm(HANDLE_GAP)} apart"
        return Stage(name, f"{grip}, {condition}.", check, kind="event", category="mechanism", target=body)

    ajar, half = abs(least) / 5, least / 2
    earlier_stages = (
        grip_stage(
            "grasp",
            f"with the door less than {ajar:g} {unit} open",
            lambda world: under(f"the {noun}'s travel", abs(world.joint(joint)), ajar, unit),
        ),
        grip_stage(
            "pull",
            f"with the door at least {abs(half):g} {unit} open",
            partial(joint_travel, noun, joint, half, unit),
        ),
    )
    subtask = joint_subtask(noun, body, joint, instruction, least, solve, unit)
    return replace(
        subtask,
        family="kitchen-door",
        earlier_stages=earlier_stages,
        instruction_suffix=" Do it with its handle in your grip.",
    )


def flip_switch(arm: Mover) -> None:
    """Push the light switch with shut fingers, since it is stiff enough to prise a grip open."""
    grasp_at(arm, in_this_scene(arm, (-0.315, 0.62, 2.28)), tip_orientation(0.3), opening=0)
    arm.shift((-0.105, -0.01, 0), speed=0.08)
    release(arm, opening=0)


def move_kettle(arm: Mover) -> None:
    """Lift the kettle by its handle, and set it down on the burner."""
    position, quaternion = arm.body("kettle")
    grasp_at(arm, position + (0, 0, 0.259), tip_orientation(rotations.heading(quaternion), 0.5, math.pi / 2))
    arm.shift((0, 0, 0.03))
    arm.shift((arm.body("burner")[0] - arm.body("kettle")[0]) * (1, 1, 0))
    arm.shift((0, 0, -0.03))
    arm.set({"gripper": 1}, 0.3, 0.3)
    arm.shift((0, -0.12, 0))  # Level, or the lower finger would catch the handle.


@Measured
def kettle_moved(world: "KitchenWorld") -> Iterator[Reading]:
    """Check that the kettle stands upright on the burner, at rest and let go."""
    yield at_most("the kettle's distance from the burner", apart(world, "kettle", "burner"), MAX_OFFSET)
    yield at_most("the kettle's tilt", world.tilt("kettle"), math.radians(MAX_TILT), "rad")
    yield under("the kettle's height over the stove", abs(world.moved("kettle")[2]), 0.02)
    yield from released(world, "kettle", "kettle")


def knob_subtask(which: str, number: int, height: float) -> KitchenSubtask:
    """Return the job of turning the "top" or the "bottom" left knob, which is at `height` metres."""
    joint = f"knob_Joint_{number}"
    turn = partial(move_joint_by_handle, joint, (-0.256, 0.638, height), tip_orientation(), -1.1, 1)
    instruction = f"Turn the {which} left knob of the stove clockwise."
    subtask = joint_subtask(f"{which} left knob", f"{which}_knob", joint, instruction, -0.8, turn)
    return replace(subtask, family="kitchen-knob")


SUBTASKS = {
    "microwave": door_subtask(
        "microwave's door",
        "microwave_door",
        "microwave",
        "Pull the microwave's door open.",
        -0.7,
        partial(move_joint_by_handle, "microwave", (-0.644, 0.497, 1.83), tip_orientation(0.5), -0.8, 0.3),
    ),
    "kettle": KitchenSubtask(
        "kettle",
        "kettle",
        "Move the kettle to the back left burner.",
        f"The kettle stands on the stove within {cm(MAX_OFFSET)} of that burner's middle and {MAX_TILT} "
        f"degrees of upright, {LET_GO}.",
        kettle_moved,
        move_kettle,
        "relation",
    ),
    "bottom-burner": knob_subtask("bottom", 2, 2.226),
    "top-burner": knob_subtask("top", 4, 2.34),
    "light": joint_subtask(
        "light switch",
        "switch",
        "light_switch",
        "Flip the light switch, left of the knobs, to the left.",
        -0.6,
        flip_switch,
    ),
    "sliding-cabinet": door_subtask(
        "sliding door",
        "sliding_door",
        "slide_cabinet",
        "Slide the door of the right cabinet open, towards +x.",
        0.35,
        partial(move_joint_by_handle, "slide_cabinet", (-0.108, 0.61, 2.56), tip_orientation(), 0.39, 0),
        unit="m",
    ),
    "hinged-cabinet": door_subtask(
        "hinged door",
        "hinged_door",
        "right_hinge_cabinet",
        "Swing the right door of the left cabinet open.",
        1.2,
        partial(
            move_joint_by_handle,
            "right_hinge_cabinet",
            (-0.526, 0.585, 2.55),
            tip_orientation(0.3),
            1.35,
            0.55,
        ),
    ),
}


def solve_all(subtasks: list[KitchenSubtask], robot: Robot) -> None:
    """Do each job in turn, going back to the starting pose between them."""
    arm = Mover(robot)
    home = dict(zip(robot.spec()["action"]["names"], arm.row, strict=True))
    for subtask in subtasks:
        if subtask is not subtasks[0]:
            arm.set(home, 1.5)
        subtask.solve(arm)


def build_world(seed: int, version: int = VERSION) -> World:
    """Build the world of one seed."""
    from roboproctor.suites.gymnasium_robotics.kitchen_world import KitchenWorld  # Only a worker has MuJoCo.

    return KitchenWorld(seed, version)


def make_task(
    name: str,
    instruction: str,
    stages: list[Stage],
    subtasks: list[KitchenSubtask],
    family: str | None = None,
) -> Task:
    """Build a task in the kitchen, whose reference does `subtasks` in turn."""
    return Task(
        id=f"gymnasium-robotics/kitchen-{name}",
        robot="Panda",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=build_world,
        reference=partial(solve_all, subtasks),
        family=family and f"gymnasium-robotics/{family}",
        version=VERSION,
        earlier_scenes={1: partial(build_world, version=1)},
    )


def single_task(name: str) -> Task:
    """Build the task of doing one of `SUBTASKS`."""
    job = SUBTASKS[name]
    touch = Stage(
        "touch",
        f"The robot touches the {job.noun}.",
        Measured(lambda world: [holds(f"the robot touches the {job.noun}", world.touches(job.body))]),
        kind="event",
        category="pose",
        target=job.body,
    )
    lands = name == "kettle"
    last = Stage(
        "work", job.condition, job.check, category=job.category, target=job.body, while_settling=lands
    )
    stages = [*(job.earlier_stages or [touch]), last]
    return make_task(name, job.instruction + job.instruction_suffix, stages, [job], job.family)


def combined_task() -> Task:
    """Build the task of doing four of `SUBTASKS`, in any order."""
    jobs = [SUBTASKS[name] for name in ("microwave", "kettle", "light", "sliding-cabinet")]
    listed = " ".join(f"{job.instruction} {job.condition}" for job in jobs)
    done, checks = "done, as the instruction says", [job.check for job in jobs]
    stages = one_by_one("chore", "chores", done, checks, "mechanism", while_settling=True)
    return make_task("four-chores", f"Do four chores, in any order. {listed}", stages, jobs)


TASKS = [*map(single_task, SUBTASKS), combined_task()]
