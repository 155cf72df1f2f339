"""A cube, a drawer and a window, with buttons that lock them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.handling import Handler
from roboproctor.sim.stages import LET_GO, cm, let_go
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.ogbench.define import AT_GOAL, BUTTONS, at_goal, press, task

if TYPE_CHECKING:
    from roboproctor.suites.ogbench.bench import BenchWorld

NAMES = ("drawer", "window")
TRAVEL = {"drawer": -0.16, "window": 0.2}
NEAR_END = 0.02
UNDER_THE_FLOOR = np.array([0, 0, -1.0])
NOTES = (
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


def is_at(name: str, opened: bool, world: "BenchWorld") -> bool:
    return abs(world.joint(name) - TRAVEL[name] * opened) <= NEAR_END


def stored(world: "BenchWorld") -> bool:
    inside = np.abs(world.position("cube0") - world.position("drawer")) < (0.09, 0.08, 0.05)
    return bool(inside.all()) and let_go(world, "cube0")


def stages(start: Setup, end: Setup) -> list[Stage]:
    """Counted, since their order is free."""
    conditions: list[str] = []
    changes: list[bool] = []
    checks: list[Callable[[BenchWorld], bool]] = []
    for index, name in enumerate(NAMES):
        conditions += [
            f"the {name} is within {cm(NEAR_END)} of {'fully open' if end.opened[index] else 'shut'}",
            f"the {name} is {'un' * end.unlocked[index]}locked",
        ]
        checks += [
            partial(is_at, name, end.opened[index]),
            partial(lambda i, world: bool(world.white()[i] == end.unlocked[i]), index),
        ]
        changes += [start.opened[index] != end.opened[index], start.unlocked[index] != end.unlocked[index]]
    if end.cube != "stays":
        conditions.append(f"the cube is {AT_GOAL if end.cube == 'moves' else f'inside the drawer, {LET_GO}'}")
        checks.append(partial(at_goal, 0) if end.cube == "moves" else stored)
        changes.append(True)
    changed = [index for index, change in enumerate(changes) if change]

    def partway(count: int) -> Stage:
        return Stage(
            f"change-{count}",
            f"At least {count} of these {'hold' if count > 1 else 'holds'}: "
            f"{'; '.join(conditions[i] for i in changed)}.",
            lambda world: sum(checks[i](world) for i in changed) >= count,
            kind="event",
            category="mechanism",
        )

    done = Stage(
        "arrange",
        f"All of these hold: {'; '.join(conditions)}.",
        lambda world: all(check(world) for check in checks),
        category="mechanism",
    )
    return [*(partway(count + 1) for count in range(max(1, len(changed) - 1))), done]


def draw(start: Setup, end: Setup, generator: np.random.Generator) -> dict[str, Any]:
    cube, goal = (np.array([*generator.uniform((0.33, y), (0.44, y + 0.04)), 0.02]) for y in (-0.03, 0.08))
    return {
        "notes": NOTES + " Its goal is the see-through cube." * (end.cube == "moves"),
        "starts": [cube],
        "goals": [goal if end.cube == "moves" else UNDER_THE_FLOOR],
        "buttons": ((0.58, -0.05), (0.58, 0.05)),
        "white": start.unlocked,
        "slides": [TRAVEL[name] * opened for name, opened in zip(NAMES, start.opened, strict=True)],
    }


def slide(arm: Handler, name: str, opened: bool) -> None:
    joint, (origin, turned) = arm.joint(name), arm.body(name)
    if abs(travel := TRAVEL[name] * opened - joint["value"]) < NEAR_END:
        return
    handle, across = ((0, -0.15, 0), math.pi / 2) if name == "drawer" else ((-0.014, -0.092, 0.04), 0)
    arm.set({"gripper": 0.5}, 0.1, 0)
    point = origin + rotations.as_matrix(turned) @ handle
    arm.over(point, across)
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
            goal = arm.body("drawer")[0] + (0, 0.02, -0.015) if stores else arm.body("goal0")[0]
            arm.place("cube0", goal, 0, opening=0.7)
        slide(arm, name, end.opened[index])
        if unlocked != end.unlocked[index]:
            press(arm, index)


def scene_task(name: str, instruction: str, start: Setup, end: Setup) -> Task:
    solve = partial(rearrange, start, end)
    return task(f"scene-{name}", instruction, stages(start, end), solve, partial(draw, start, end))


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
