"""A cube, a drawer and a window, with buttons that lock them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, under
from roboproctor.sim.stages import LET_GO, cm, released
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.ogbench.common import AT_GOAL, BUTTONS, at_goal, make_task, press

if TYPE_CHECKING:
    from roboproctor.suites.ogbench.arm_world import Ur5eWorld

SLIDES = ("drawer", "window")
TRAVEL = {"drawer": -0.16, "window": 0.2}
"""The position of each joint when it is fully open, in metres."""
NEAR_END = 0.02
UNDER_THE_FLOOR = np.array([0, 0, -1.0])
INSIDE = (0.09, 0.08, 0.05)
"""Half the size of the space in the drawer, on its own axes."""
MAX_TURN = 0.3  # Of the whole layout about the robot, in radians.
MAX_SHIFT = 0.06  # Of the drawer and the window, in metres.
NOTES = (
    "A drawer on the -y side pulls out 16 cm, roughly towards +y. A window on the +y side slides open 20 cm, "
    "roughly towards +x. Their places differ from scene to scene, and the whole layout is turned by up to "
    f"{MAX_TURN} rad about the robot's base. Of two buttons, the one next to the drawer locks and unlocks "
    f"it, and the other the window: a red lamp means locked. {BUTTONS} The cube is 4 cm a side."
)
V1_NOTES = (
    "A drawer on the -y side pulls out 16 cm towards +y. A window on the +y side slides open 20 cm towards "
    "+x. The button at (0.58, -0.05) locks and unlocks the drawer, and the one at (0.58, 0.05) the window: "
    f"a red lamp means locked. {BUTTONS} The cube is 4 cm a side."
)


@dataclass(frozen=True)
class SceneState:
    """How the scene starts, or how it must end.

    Attributes:
        opened, unlocked: One flag for the drawer, and one for the window.
        cube: For an end, whether the cube "stays", "moves" to its goal, or is "stored" in the drawer.
    """

    opened: tuple[bool, bool]
    unlocked: tuple[bool, bool]
    cube: str = "stays"


def slide_is(name: str, opened: bool) -> Measured:
    """Return the check that the "drawer" or the "window" is fully open, or else shut."""
    what = f"the {name}'s distance from {'fully open' if opened else 'shut'}"
    return Measured(lambda world: [at_most(what, abs(world.joint(name) - TRAVEL[name] * opened), NEAR_END)])


def lock_is(name: str, unlocked: bool) -> Measured:
    """Return the check that the "drawer" or the "window" is unlocked, or else locked."""
    statement, lamp = f"the {name} is {'un' * unlocked}locked", SLIDES.index(name)
    return Measured(lambda world: [holds(statement, world.white_lamps()[lamp] == unlocked)])


@Measured
def stored(world: "Ur5eWorld") -> Iterator[Reading]:
    """Check that the cube is inside the drawer, at rest and let go."""
    local = (world.position("cube0") - world.position("drawer")) @ rotations.as_matrix(
        world.orientation("drawer")
    )
    yield under("the cube's distance outside the drawer", (np.abs(local) - INSIDE).max(), 0)
    yield from released(world, "cube0", "cube")


def make_stages(start: SceneState, end: SceneState) -> list[Stage]:
    """Return the stages that lead from `start` to `end`.

    The changes may be made in any order, so the earlier stages count how many have been made.
    """
    conditions: list[str] = []
    changes: list[bool] = []
    checks: list[Measured] = []
    for index, name in enumerate(SLIDES):
        conditions += [
            f"the {name} is within {cm(NEAR_END)} of {'fully open' if end.opened[index] else 'shut'}",
            f"the {name} is {'un' * end.unlocked[index]}locked",
        ]
        checks += [slide_is(name, end.opened[index]), lock_is(name, end.unlocked[index])]
        changes += [start.opened[index] != end.opened[index], start.unlocked[index] != end.unlocked[index]]
    if end.cube != "stays":
        conditions.append(f"the cube is {AT_GOAL if end.cube == 'moves' else f'inside the drawer, {LET_GO}'}")
        checks.append(at_goal(0) if end.cube == "moves" else stored)
        changes.append(True)
    changed = [index for index, change in enumerate(changes) if change]

    def partway(count: int) -> Stage:
        @Measured
        def enough(world: "Ur5eWorld") -> Iterator[Reading]:
            unmet = [checks[i] for i in changed if not checks[i](world)]
            yield (made := at_least("changes made", len(changed) - len(unmet), count, ""))
            if not made:
                yield from (reading for check in unmet for reading in check.read(world))

        return Stage(
            f"change-{count}",
            f"At least {count} of these {'hold' if count > 1 else 'holds'}: "
            f"{'; '.join(conditions[i] for i in changed)}.",
            enough,
            kind="event",
            category="mechanism",
        )

    done = Stage(
        "arrange",
        f"All of these hold: {'; '.join(conditions)}.",
        Measured(lambda world: (reading for check in checks for reading in check.read(world))),
        category="mechanism",
    )
    return [*(partway(count + 1) for count in range(max(1, len(changed) - 1))), done]


def sample_scene(
    start: SceneState, end: SceneState, generator: np.random.Generator, scattered: bool = True
) -> dict[str, Any]:
    """Sample the cube's start and goal and, if `scattered`, where the furniture stands.

    Version 1 is not scattered, so there one recording opens the furniture in every scene.
    """
    cube, goal = (np.array([*generator.uniform((0.33, y), (0.44, y + 0.04)), 0.02]) for y in (-0.03, 0.08))
    return (sample_layout(generator) if scattered else {}) | {
        "notes": (NOTES if scattered else V1_NOTES)
        + " Its goal is the see-through cube." * (end.cube == "moves"),
        "starts": [cube],
        "goals": [goal if end.cube == "moves" else UNDER_THE_FLOOR],
        "buttons": ((0.58, -0.05), (0.58, 0.05)),
        "white": start.unlocked,
        "slides": [TRAVEL[name] * opened for name, opened in zip(SLIDES, start.opened, strict=True)],
    }


def sample_layout(generator: np.random.Generator) -> dict[str, Any]:
    """Sample the layout's turn, and shifts that move the drawer and the window away from the cube."""
    drawer, window = generator.uniform((-MAX_SHIFT / 2, 0, 0), (MAX_SHIFT / 2, MAX_SHIFT, 0), (2, 3))
    shifts = {"drawer_frame": drawer * (1, -1, 1), "window_frame": window}
    return {"turn": generator.uniform(-MAX_TURN, MAX_TURN), "shifts": shifts}


def layout_turn(arm: Handler) -> float:
    """Return the angle by which the layout is turned about the robot's base, in radians."""
    return rotations.heading(arm.body("window")[1])


def move_slide(arm: Handler, name: str, opened: bool) -> None:
    """Open or shut the "drawer" or the "window" by its handle, unless it is so already."""
    joint, (origin, quaternion) = arm.joint(name), arm.body(name)
    if abs(travel := TRAVEL[name] * opened - joint["value"]) < NEAR_END:
        return
    handle, across = ((0, -0.15, 0), math.pi / 2) if name == "drawer" else ((-0.014, -0.092, 0.04), 0)
    arm.set({"gripper": 0.5}, 0.1, 0)
    point = origin + rotations.as_matrix(quaternion) @ handle
    arm.over(point, across + layout_turn(arm))
    arm.move(point)
    arm.grip(0)
    arm.shift(np.multiply(joint["axis"], travel), speed=0.15)
    arm.grip(0.5)
    arm.rise()


def rearrange(start: SceneState, end: SceneState, robot: Robot) -> None:
    """Bring the drawer, the cube and then the window from `start` to `end`, unlocking them as needed."""
    arm = Handler(robot, height=0.32, speed=0.45)
    for index, name in enumerate(SLIDES):
        stores = name == "drawer" and end.cube == "stored"
        unlocked = start.unlocked[index]
        if not unlocked and (stores or start.opened[index] != end.opened[index]):
            press(arm, index)
            unlocked = True
        if stores:
            move_slide(arm, name, True)
        if name == "drawer" and end.cube != "stays":
            position, quaternion = arm.body("cube0")
            arm.pick(position, rotations.heading(quaternion), math.pi / 2, opening=0.8)
            middle, quaternion = arm.body("drawer")
            goal = (
                middle + rotations.as_matrix(quaternion) @ (0, -0.02, -0.015)
                if stores
                else arm.body("goal0")[0]
            )
            arm.place("cube0", goal, layout_turn(arm), opening=0.7)
        move_slide(arm, name, end.opened[index])
        if unlocked != end.unlocked[index]:
            press(arm, index)


def scene_task(name: str, instruction: str, start: SceneState, end: SceneState) -> Task:
    """Build the task of bringing the scene from `start` to `end`."""
    solve = partial(rearrange, start, end)
    return make_task(
        f"scene-{name}",
        instruction,
        make_stages(start, end),
        solve,
        partial(sample_scene, start, end),
        sample_v1_scene=partial(sample_scene, start, end, scattered=False),
        family="ogbench/scene",
    )


BOTH, NEITHER, DRAWER, WINDOW = (True, True), (False, False), (True, False), (False, True)
TASKS = [
    scene_task(
        "open",
        "Open the drawer and the window fully, and leave both unlocked.",
        SceneState(opened=NEITHER, unlocked=BOTH),
        SceneState(opened=BOTH, unlocked=BOTH),
    ),
    scene_task(
        "shut-and-lock",
        "The drawer and the window are locked open. Leave both shut and locked.",
        SceneState(opened=BOTH, unlocked=NEITHER),
        SceneState(opened=NEITHER, unlocked=NEITHER),
    ),
    scene_task(
        "rearrange",
        "Put the cube at its goal. Leave the drawer fully open, the window shut, and both unlocked.",
        SceneState(opened=WINDOW, unlocked=DRAWER),
        SceneState(opened=DRAWER, unlocked=BOTH, cube="moves"),
    ),
    scene_task(
        "put-in-drawer",
        "Put the cube in the drawer. Leave the drawer shut and unlocked, and the window shut and locked.",
        SceneState(opened=NEITHER, unlocked=NEITHER),
        SceneState(opened=NEITHER, unlocked=DRAWER, cube="stored"),
    ),
    scene_task(
        "lock-away",
        "Put the cube in the drawer. Leave the drawer shut, the window fully open, and both locked.",
        SceneState(opened=NEITHER, unlocked=NEITHER),
        SceneState(opened=WINDOW, unlocked=NEITHER, cube="stored"),
    ),
]
