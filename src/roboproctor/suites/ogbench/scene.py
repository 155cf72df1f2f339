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
from roboproctor.suites.ogbench.define import AT_GOAL, BUTTONS, at_goal, press, task

if TYPE_CHECKING:
    from roboproctor.suites.ogbench.bench import BenchWorld

NAMES = ("drawer", "window")
TRAVEL = {"drawer": -0.16, "window": 0.2}
NEAR_END = 0.02
UNDER_THE_FLOOR = np.array([0, 0, -1.0])
INSIDE = (0.09, 0.08, 0.05)
"""Half the size of the space in the drawer, on its own axes."""
TURN, SET_BACK = 0.3, 0.06
"""The most by which a seed swings everything about the robot, in radians, and sets furniture back."""
NOTES = (
    "A drawer on the -y side pulls out 16 cm, roughly towards +y. A window on the +y side slides open 20 cm, "
    "roughly towards +x. Their places differ from scene to scene, and the whole layout is turned by up to "
    f"{TURN} rad about the robot's base. Of two buttons, the one next to the drawer locks and unlocks it, "
    f"and the other the window: a red lamp means locked. {BUTTONS} The cube is 4 cm a side."
)
FIRST_NOTES = (
    "A drawer on the -y side pulls out 16 cm towards +y. A window on the +y side slides open 20 cm towards "
    "+x. The button at (0.58, -0.05) locks and unlocks the drawer, and the one at (0.58, 0.05) the window: "
    f"a red lamp means locked. {BUTTONS} The cube is 4 cm a side."
)


@dataclass(frozen=True)
class Setup:
    """Each pair is for the drawer and the window. `cube` is "stays", "moves" or "stored"."""

    opened: tuple[bool, bool]
    unlocked: tuple[bool, bool]
    cube: str = "stays"


def is_at(name: str, opened: bool) -> Measured:
    what = f"the {name}'s distance from {'fully open' if opened else 'shut'}"
    return Measured(lambda world: [at_most(what, abs(world.joint(name) - TRAVEL[name] * opened), NEAR_END)])


def lock_is(name: str, unlocked: bool) -> Measured:
    statement, lamp = f"the {name} is {'un' * unlocked}locked", NAMES.index(name)
    return Measured(lambda world: [holds(statement, world.white()[lamp] == unlocked)])


@Measured
def stored(world: "BenchWorld") -> Iterator[Reading]:
    local = (world.position("cube0") - world.position("drawer")) @ rotations.as_matrix(
        world.orientation("drawer")
    )
    yield under("the cube's distance outside the drawer", (np.abs(local) - INSIDE).max(), 0)
    yield from released(world, "cube0", "cube")


def stages(start: Setup, end: Setup) -> list[Stage]:
    """Counted, since their order is free."""
    conditions: list[str] = []
    changes: list[bool] = []
    checks: list[Measured] = []
    for index, name in enumerate(NAMES):
        conditions += [
            f"the {name} is within {cm(NEAR_END)} of {'fully open' if end.opened[index] else 'shut'}",
            f"the {name} is {'un' * end.unlocked[index]}locked",
        ]
        checks += [is_at(name, end.opened[index]), lock_is(name, end.unlocked[index])]
        changes += [start.opened[index] != end.opened[index], start.unlocked[index] != end.unlocked[index]]
    if end.cube != "stays":
        conditions.append(f"the cube is {AT_GOAL if end.cube == 'moves' else f'inside the drawer, {LET_GO}'}")
        checks.append(at_goal(0) if end.cube == "moves" else stored)
        changes.append(True)
    changed = [index for index, change in enumerate(changes) if change]

    def partway(count: int) -> Stage:
        @Measured
        def enough(world: "BenchWorld") -> Iterator[Reading]:
            left = [checks[i] for i in changed if not checks[i](world)]
            yield (made := at_least("changes made", len(changed) - len(left), count, ""))
            if not made:
                yield from (reading for check in left for reading in check.read(world))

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


def draw(start: Setup, end: Setup, generator: np.random.Generator, scattered: bool = True) -> dict[str, Any]:
    """In version 1 the furniture was not `scattered`, so one recording opened it in every scene."""
    cube, goal = (np.array([*generator.uniform((0.33, y), (0.44, y + 0.04)), 0.02]) for y in (-0.03, 0.08))
    return (scatter(generator) if scattered else {}) | {
        "notes": (NOTES if scattered else FIRST_NOTES)
        + " Its goal is the see-through cube." * (end.cube == "moves"),
        "starts": [cube],
        "goals": [goal if end.cube == "moves" else UNDER_THE_FLOOR],
        "buttons": ((0.58, -0.05), (0.58, 0.05)),
        "white": start.unlocked,
        "slides": [TRAVEL[name] * opened for name, opened in zip(NAMES, start.opened, strict=True)],
    }


def scatter(generator: np.random.Generator) -> dict[str, Any]:
    """The drawer and the window move only away from the cube."""
    drawer, window = generator.uniform((-SET_BACK / 2, 0, 0), (SET_BACK / 2, SET_BACK, 0), (2, 3))
    shifts = {"drawer_frame": drawer * (1, -1, 1), "window_frame": window}
    return {"turn": generator.uniform(-TURN, TURN), "shifts": shifts}


def layout_turn(arm: Handler) -> float:
    """The angle by which the layout is turned about the robot's base, in radians."""
    return rotations.heading(arm.body("window")[1])


def slide(arm: Handler, name: str, opened: bool) -> None:
    joint, (origin, turned) = arm.joint(name), arm.body(name)
    if abs(travel := TRAVEL[name] * opened - joint["value"]) < NEAR_END:
        return
    handle, across = ((0, -0.15, 0), math.pi / 2) if name == "drawer" else ((-0.014, -0.092, 0.04), 0)
    arm.set({"gripper": 0.5}, 0.1, 0)
    point = origin + rotations.as_matrix(turned) @ handle
    arm.over(point, across + layout_turn(arm))
    arm.move(point)
    arm.grip(0)
    arm.shift(np.multiply(joint["axis"], travel), speed=0.15)
    arm.grip(0.5)
    arm.rise()


def rearrange(start: Setup, end: Setup, robot: Robot) -> None:
    arm = Handler(robot, height=0.32, speed=0.45)
    for index, name in enumerate(NAMES):
        stores = name == "drawer" and end.cube == "stored"
        unlocked = start.unlocked[index]
        if not unlocked and (stores or start.opened[index] != end.opened[index]):
            press(arm, index)
            unlocked = True
        if stores:
            slide(arm, name, True)
        if name == "drawer" and end.cube != "stays":
            position, turned = arm.body("cube0")
            arm.pick(position, rotations.heading(turned), math.pi / 2, opening=0.8)
            middle, turned = arm.body("drawer")
            goal = (
                middle + rotations.as_matrix(turned) @ (0, -0.02, -0.015) if stores else arm.body("goal0")[0]
            )
            arm.place("cube0", goal, layout_turn(arm), opening=0.7)
        slide(arm, name, end.opened[index])
        if unlocked != end.unlocked[index]:
            press(arm, index)


def scene_task(name: str, instruction: str, start: Setup, end: Setup) -> Task:
    solve = partial(rearrange, start, end)
    return task(
        f"scene-{name}",
        instruction,
        stages(start, end),
        solve,
        partial(draw, start, end),
        first_draw=partial(draw, start, end, scattered=False),
        family="ogbench/scene",
    )


BOTH, NEITHER, DRAWER, WINDOW = (True, True), (False, False), (True, False), (False, True)
TASKS = [
    scene_task(
        "open",
        "Open the drawer and the window fully, and leave both unlocked.",
        Setup(opened=NEITHER, unlocked=BOTH),
        Setup(opened=BOTH, unlocked=BOTH),
    ),
    scene_task(
        "shut-and-lock",
        "The drawer and the window are locked open. Leave both shut and locked.",
        Setup(opened=BOTH, unlocked=NEITHER),
        Setup(opened=NEITHER, unlocked=NEITHER),
    ),
    scene_task(
        "rearrange",
        "Put the cube at its goal. Leave the drawer fully open, the window shut, and both unlocked.",
        Setup(opened=WINDOW, unlocked=DRAWER),
        Setup(opened=DRAWER, unlocked=BOTH, cube="moves"),
    ),
    scene_task(
        "put-in-drawer",
        "Put the cube in the drawer. Leave the drawer shut and unlocked, and the window shut and locked.",
        Setup(opened=NEITHER, unlocked=NEITHER),
        Setup(opened=NEITHER, unlocked=DRAWER, cube="stored"),
    ),
    scene_task(
        "lock-away",
        "Put the cube in the drawer. Leave the drawer shut, the window fully open, and both locked.",
        Setup(opened=NEITHER, unlocked=NEITHER),
        Setup(opened=WINDOW, unlocked=NEITHER, cube="stored"),
    ),
]
