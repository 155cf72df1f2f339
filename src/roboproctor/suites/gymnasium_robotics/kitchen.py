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

ON_BURNER, UPRIGHT, HANDLE_GAP = 0.06, 10, 0.015
VERSION = 2
DESK = (-0.1, 0.75, 0.0)
"""Where upstream has the kitchen's origin. The references' points are given for that place."""


@dataclass(frozen=True)
class Chore:
    """One job in the kitchen.

    Attributes:
        first: The stages before the last, when it is a task of its own.
        how: What the instruction then says of them.
    """

    noun: str
    body: str
    instruction: str
    condition: str
    check: Measured
    do: Callable[[Mover], None]
    category: Category = "mechanism"
    family: str | None = None
    first: tuple[Stage, ...] = ()
    how: str = ""


def facing(left: float = 0.0, down: float = 0.0, roll: float = 0.0) -> Floats:
    """A tip that points along +y with fingers that open along x, turned by three angles in radians."""
    pitched = rotations.compose(
        rotations.from_rotvec((0, 0, left)), rotations.from_rotvec((-math.pi / 2 - down, 0, 0))
    )
    return rotations.compose(pitched, rotations.from_rotvec((0, 0, roll)))


def placed(arm: Mover, point: Any) -> Floats:
    """Where a point of upstream's kitchen is in this scene."""
    return np.asarray(arm.body("desk")[0] - DESK + point)


def take_hold(arm: Mover, point: Any, turned: Floats, opening: float = 1.0) -> None:
    rolls = turned, rotations.compose(turned, rotations.from_rotvec((0, 0, math.pi)))
    turned = min(rolls, key=lambda roll: rotations.angle_between(roll, arm.tip()[1]))
    arm.set({"gripper": opening}, 0.1, 0)
    arm.move(point - 0.1 * rotations.as_matrix(turned)[:, 2], turned, rest=0.1)
    arm.move(point)
    arm.set({"gripper": 0}, 0.3, 0.3)


def let_it_go(arm: Mover, opening: float = 1.0) -> None:
    arm.set({"gripper": opening}, 0.3, 0.3)
    arm.shift(-0.1 * rotations.as_matrix(arm.tip()[1])[:, 2])


def work(joint: str, grip: Any, turned: Floats, travel: float, follow: float, arm: Mover) -> None:
    take_hold(arm, placed(arm, grip), turned)
    about = arm.joint(joint)
    if about["type"] == "slide":
        arm.shift(np.multiply(about["axis"], travel), speed=0.15)
    else:
        arm.swing(about["anchor"], np.multiply(about["axis"], travel), follow, speed=0.1)
    let_it_go(arm)


def travel(noun: str, joint: str, least: float, unit: str, world: "KitchenWorld") -> Reading:
    """Whether a joint has gone as far as `least`, which has a sign."""
    return at_least(f"the {noun}'s travel", world.joint(joint) * math.copysign(1, least), abs(least), unit)


def mechanism(
    noun: str, body: str, joint: str, verb: str, least: float, do: Callable[[Mover], None], unit: str = "rad"
) -> Chore:
    condition = f"The {noun} has moved at least {abs(least)} {unit} that way."
    return Chore(noun, body, verb, condition, Measured(lambda w: [travel(noun, joint, least, unit, w)]), do)


def door(
    noun: str, body: str, joint: str, verb: str, least: float, do: Callable[[Mover], None], unit: str = "rad"
) -> Chore:
    """It is to be pulled by its handle, since an arm that only flails can knock it open."""

    def holding(name: str, words: str, reading: Callable[[Any], Reading]) -> Stage:
        @Measured
        def check(world: "KitchenWorld") -> Iterator[Reading]:
            yield holds("the handle is between the fingers", world.grips_handle(body))
            yield reading(world)

        grip = f"Both fingers touch the handle of the {noun}, and are at least {cm(HANDLE_GAP)} apart"
        return Stage(name, f"{grip}, {words}.", check, kind="event", category="mechanism", target=body)

    ajar, half = abs(least) / 5, least / 2
    first = (
        holding(
            "grasp",
            f"with the door less than {ajar:g} {unit} open",
            lambda world: under(f"the {noun}'s travel", abs(world.joint(joint)), ajar, unit),
        ),
        holding(
            "pull",
            f"with the door at least {abs(half):g} {unit} open",
            partial(travel, noun, joint, half, unit),
        ),
    )
    chore = mechanism(noun, body, joint, verb, least, do, unit)
    return replace(chore, family="kitchen-door", first=first, how=" Do it with its handle in your grip.")


def flip_switch(arm: Mover) -> None:
    """It is stiff enough to prise a grip open, so shut fingers push it."""
    take_hold(arm, placed(arm, (-0.315, 0.62, 2.28)), facing(0.3), opening=0)
    arm.shift((-0.105, -0.01, 0), speed=0.08)
    let_it_go(arm, opening=0)


def move_kettle(arm: Mover) -> None:
    position, turned = arm.body("kettle")
    take_hold(arm, position + (0, 0, 0.259), facing(rotations.heading(turned), 0.5, math.pi / 2))
    arm.shift((0, 0, 0.03))
    arm.shift((arm.body("burner")[0] - arm.body("kettle")[0]) * (1, 1, 0))
    arm.shift((0, 0, -0.03))
    arm.set({"gripper": 1}, 0.3, 0.3)
    arm.shift((0, -0.12, 0))  # Level, or the lower finger would catch the handle.


@Measured
def kettle_moved(world: "KitchenWorld") -> Iterator[Reading]:
    yield at_most("the kettle's distance from the burner", apart(world, "kettle", "burner"), ON_BURNER)
    yield at_most("the kettle's tilt", world.tilt("kettle"), math.radians(UPRIGHT), "rad")
    yield under("the kettle's height over the stove", abs(world.moved("kettle")[2]), 0.02)
    yield from released(world, "kettle", "kettle")


def knob(which: str, number: int, height: float) -> Chore:
    joint = f"knob_Joint_{number}"
    turn = partial(work, joint, (-0.256, 0.638, height), facing(), -1.1, 1)
    verb = f"Turn the {which} left knob of the stove clockwise."
    chore = mechanism(f"{which} left knob", f"{which}_knob", joint, verb, -0.8, turn)
    return replace(chore, family="kitchen-knob")


CHORES = {
    "microwave": door(
        "microwave's door",
        "microwave_door",
        "microwave",
        "Pull the microwave's door open.",
        -0.7,
        partial(work, "microwave", (-0.644, 0.497, 1.83), facing(0.5), -0.8, 0.3),
    ),
    "kettle": Chore(
        "kettle",
        "kettle",
        "Move the kettle to the back left burner.",
        f"The kettle stands on the stove within {cm(ON_BURNER)} of that burner's middle and {UPRIGHT} "
        f"degrees of upright, {LET_GO}.",
        kettle_moved,
        move_kettle,
        "relation",
    ),
    "bottom-burner": knob("bottom", 2, 2.226),
    "top-burner": knob("top", 4, 2.34),
    "light": mechanism(
        "light switch",
        "switch",
        "light_switch",
        "Flip the light switch, left of the knobs, to the left.",
        -0.6,
        flip_switch,
    ),
    "sliding-cabinet": door(
        "sliding door",
        "sliding_door",
        "slide_cabinet",
        "Slide the door of the right cabinet open, towards +x.",
        0.35,
        partial(work, "slide_cabinet", (-0.108, 0.61, 2.56), facing(), 0.39, 0),
        unit="m",
    ),
    "hinged-cabinet": door(
        "hinged door",
        "hinged_door",
        "right_hinge_cabinet",
        "Swing the right door of the left cabinet open.",
        1.2,
        partial(work, "right_hinge_cabinet", (-0.526, 0.585, 2.55), facing(0.3), 1.35, 0.55),
    ),
}


def do_all(chores: list[Chore], robot: Robot) -> None:
    arm = Mover(robot)
    home = dict(zip(robot.spec()["action"]["names"], arm.row, strict=True))
    for chore in chores:
        if chore is not chores[0]:
            arm.set(home, 1.5)
        chore.do(arm)


def scene(seed: int, version: int = VERSION) -> World:
    from roboproctor.suites.gymnasium_robotics.kitchen_world import KitchenWorld  # Only a worker has MuJoCo.

    return KitchenWorld(seed, version)


def task(name: str, *keys: str) -> Task:
    chores = [CHORES[key] for key in keys]
    first = chores[0]
    touch = Stage(
        "touch",
        f"The robot touches the {first.noun}.",
        Measured(lambda world: [holds(f"the robot touches the {first.noun}", world.touches(first.body))]),
        kind="event",
        category="pose",
        target=first.body,
    )
    lands = "kettle" in keys
    last = Stage(
        "work", first.condition, first.check, category=first.category, target=first.body, while_settling=lands
    )
    instruction, stages, family = (
        first.instruction + first.how,
        [*(first.first or [touch]), last],
        first.family,
    )
    if len(chores) > 1:
        instruction = (
            f"Do four chores, in any order. {' '.join(f'{c.instruction} {c.condition}' for c in chores)}"
        )
        done = "done, as the instruction says"
        checks = [chore.check for chore in chores]
        stages, family = one_by_one("chore", "chores", done, checks, "mechanism", while_settling=lands), None
    return Task(
        id=f"gymnasium-robotics/kitchen-{name}",
        robot="Panda",
        embodiment="arm",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=partial(do_all, chores),
        family=family and f"gymnasium-robotics/{family}",
        version=VERSION,
        earlier_scenes={1: partial(scene, version=1)},
    )


TASKS = [
    *(task(name, name) for name in CHORES),
    task("four-chores", "microwave", "kettle", "light", "sliding-cabinet"),
]
