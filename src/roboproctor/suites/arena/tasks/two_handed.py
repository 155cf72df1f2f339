"""Two arms at once: handing over, carrying a tray, and holding a drawer open."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import contact, event, in_box, inside, never_touches, state, supported
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.rows import Rows, together
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.robots import DUAL_UR5E
from roboproctor.sim.stages import LET_GO, released
from roboproctor.sim.task import Rule

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import DualArmScene

_BATON, _CRADLE = (0.013, 0.17, 0.013), (0.05, 0.2)
_TRAY, _HANDLE, _SHELF = (0.1, 0.15), 0.24, (0.13, 0.17)
_DISH = (0.06, 0.06)
_SIDES = {"left": 1, "right": -1}


def _arms(world: Any) -> tuple[ArmController, ArmController]:
    return ArmController(world, "left"), ArmController(world, "right")


def _baton_scene(scene: "DualArmScene") -> None:
    scene.fixed_cameras((0.45, 0, 0.1), 2.0)
    at, yaw = (scene.uniform(0.45, 0.58), scene.uniform(0.68, 0.76), 0), scene.uniform(-0.3, 0.3)
    scene.block(scene.body("rest", at, yaw), (0.04, 0.13, 0.015), "slate")
    scene.box(scene.free_body("baton", np.add(at, (0, 0, 0.03 + _BATON[2])), yaw), _BATON, "red", mass=0.06)
    scene.tray(
        scene.body(
            "cradle", (scene.uniform(0.45, 0.58), -scene.uniform(0.66, 0.74), 0), scene.uniform(-0.3, 0.3)
        ),
        _CRADLE,
        0.02,
        "green",
    )
    set_down = partial(supported, body="baton")
    scene.switch("picked", lambda w: all(_held_alone(w, "left")), set_down, since=2)
    scene.switch("shared", _shared, set_down, since=2)


def _other(arm: str) -> str:
    return "left" if arm == "right" else "right"


def _held(world: Any, arm: str, body: str) -> Reading:
    return holds(f"both fingers of the {arm} gripper touch the {body}", world.held_by(arm, body))


def _held_alone(world: Any, arm: str) -> Iterator[Reading]:
    yield _held(world, arm, "baton")
    yield holds(
        f"the {_other(arm)} arm does not touch it", not world.in_contact(f"{_other(arm)}_base", "baton")
    )


@Measured
def _picked(world: Any) -> Iterator[Reading]:
    yield from _held_alone(world, "left")
    yield over("the baton's rise", world.moved("baton")[2], 0.03)


@Measured
def _shared(world: Any) -> Iterator[Reading]:
    yield holds("the baton has stayed in the air since the left gripper alone held it", world.count("picked"))
    yield from (_held(world, arm, "baton") for arm in _SIDES)


@Measured
def _passed(world: Any) -> Iterator[Reading]:
    yield holds("the baton has stayed in the air since both grippers held it", world.count("shared"))
    yield from _held_alone(world, "right")


@Measured
def _laid(world: Any) -> Iterator[Reading]:
    along = _BATON[1] * world.data.body("baton").xmat.reshape(3, 3)[:, 1]
    for noun, end in (("one end", along), ("the other end", -along)):
        yield from inside(world, noun, world.position("baton") + end, "cradle", _CRADLE, 0.03)
    yield from released(world, "baton", "baton")


def _hand_over(world: Any) -> Rows:
    left, right = _arms(world)

    def end(side: int) -> Any:
        return world.position("baton") + side * 0.085 * world.data.body("baton").xmat.reshape(3, 3)[:, 1]

    yield from left.pick(end(1), left.downward_along(world.heading("baton")))
    yield from left.carry("baton", (0.5, 0, 0.2), (1, 0, 0, 0))
    yield from right.pick(end(-1), right.downward_along(0), 0)
    yield from left.grip(1)
    yield from left.shift((0, 0, 0.1))
    yield from together(
        world,
        left.shift((0, 0.3, 0)),
        right.place(
            "baton", world.position("cradle") + (0, 0, 0.012 + _BATON[2]), world.orientation("cradle")
        ),
    )


def _tray_scene(scene: "DualArmScene") -> None:
    scene.fixed_cameras((0.5, 0, 0.15), 1.6)
    if scene.version == 1:
        ahead, aside, turn, heights = (0.33, 0.38), 0.08, 0.2, (0.12, 0.2)
    else:
        ahead, aside, turn, heights = (0.29, 0.35), 0.16, 0.3, (0.06, 0.2)
    at = np.array([scene.uniform(*ahead), scene.uniform(-aside, aside), 0])
    tray = scene.free_body("tray", at, scene.uniform(-turn, turn))
    scene.tray(tray, _TRAY, 0.02, "brown", density=1200)
    for side in _SIDES.values():
        scene.box(tray, (0.01, 0.06, 0.01), "steel", (0, side * (_HANDLE - 0.025), 0.03), density=1000)
    for name, side in (("glass0", -1), ("glass1", 1)):
        glass = scene.free_body(
            name, at + (scene.uniform(-0.04, 0.04), side * scene.uniform(0.03, 0.08), 0.01)
        )
        scene.block(glass, (0.011, 0.011, 0.07), "sky", mass=0.06)
    height = scene.uniform(*heights)
    shelf = scene.body(
        "shelf", (scene.uniform(0.64, 0.68), scene.uniform(-0.1, 0.1), height), scene.uniform(-0.15, 0.15)
    )
    scene.box(shelf, (*_SHELF, 0.008), "green", (0, 0, -0.008))
    scene.block(shelf, (0.06, 0.1, height / 2 - 0.008), "slate", (0, 0, -height))
    scene.switch(
        "carried",
        lambda w: w.in_contact("tray", "table"),
        lambda w: _from_shelf(w) > 0.1 and not _by_both_handles(w),
        since=2,
    )


def _from_shelf(world: Any) -> float:
    return math.dist(world.position("tray"), world.position("shelf"))


def _by_handle(arm: str, world: Any) -> Iterator[Reading]:
    yield _held(world, arm, "tray")
    out = _SIDES[arm] * world.position_in("tray", world.site(f"{arm}_tip"))[1]
    yield over(f"how far the {arm} tip is out along its handle", out - _TRAY[1], 0.02)


@Measured
def _by_both_handles(world: Any) -> Iterator[Reading]:
    for arm in _SIDES:
        yield from _by_handle(arm, world)


@Measured
def _lifted(world: Any) -> Iterator[Reading]:
    yield from _by_both_handles.read(world)
    yield over("the tray's rise", world.moved("tray")[2], 0.05)


@Measured
def _shelved(world: Any) -> Iterator[Reading]:
    yield contact(world, "tray", "shelf")
    yield under("the tray's distance from the shelf's middle", _from_shelf(world), 0.05)
    yield holds("both grippers held its handles all the way", world.count("carried"))
    yield from released(world, "tray", "tray")


def _carry(world: Any) -> Rows:
    arms = dict(zip(_SIDES.values(), _arms(world), strict=True))

    def handles(at: Any, yaw: float, up: float) -> list[tuple[ArmController, Any, Any]]:
        return [
            (arm, at + polar(side * _HANDLE, yaw + math.pi / 2, 0.03 + up), arm.downward_along(yaw))
            for side, arm in arms.items()
        ]

    def bring(body: Any, yaw: float, up: float, seconds: float) -> Rows:
        yield from together(
            world,
            *(arm.track(lambda at=at: at, facing, seconds) for arm, at, facing in handles(body, yaw, up)),
        )

    start, shelf = (
        (world.position("tray"), world.heading("tray")),
        (world.position("shelf"), world.heading("shelf")),
    )
    yield from bring(*start, 0.12, 1.5)
    yield from bring(*start, 0, 0.8)
    yield from together(world, *(arm.grip(0) for arm in arms.values()))
    yield from bring(*start, shelf[0][2] + 0.03, 2)
    yield from bring(*shelf, 0.03, 3)
    yield from bring(*shelf, 0.001, 1)
    yield from together(world, *(arm.grip(1) for arm in arms.values()))
    yield from bring(*shelf, 0.1, 0.8)


def _drawer_scene(scene: "DualArmScene") -> None:
    scene.fixed_cameras((0.5, 0, 0.1), 1.6)
    side = scene.sign()
    chest = scene.body(
        "chest",
        (scene.uniform(0.48, 0.56), -side * scene.uniform(0.18, 0.24), 0),
        side * math.pi / 2 + scene.uniform(-0.15, 0.15),
    )
    scene.box(chest, (0.12, 0.125, 0.005), "wall", (0, 0, 0.06))
    scene.block(chest, (0.005, 0.125, 0.028), "wall", (-0.125, 0, 0))
    for edge in (-1, 1):
        scene.block(chest, (0.12, 0.005, 0.028), "wall", (0, edge * 0.12, 0))
    drawer = scene.body("drawer", (0, 0, 0.003), on=chest)
    scene.joint(
        drawer, "slide", (1, 0, 0), range=(0, 0.21), stiffness=40, springref=-0.05, damping=12, armature=0.5
    )
    scene.tray(drawer, (0.11, 0.105), 0.045, "blue", density=300)
    scene.box(drawer, (0.06, 0.01, 0.01), "steel", (0.175, 0, 0.03), density=300)
    at = chest.pos + rotations.as_matrix(chest.quat) @ (
        scene.uniform(0, 0.03),
        scene.uniform(-0.03, 0.03),
        0.028,
    )
    scene.box(scene.free_body("block", at, rotations.heading(chest.quat)), (0.015,) * 3, "red", mass=0.04)
    scene.tray(
        scene.body("dish", (scene.uniform(0.42, 0.55), -side * scene.uniform(0.55, 0.65), 0)),
        _DISH,
        0.03,
        "green",
    )
    scene.notes.append("A spring shuts the drawer as soon as it is let go.")


@Measured
def _taken_while_held_open(world: Any) -> Iterator[Reading]:
    takers = [arm for arm in _SIDES if world.held_by(arm, "block")]
    yield holds("two fingers touch the block", takers)
    held_open = any(world.in_contact(f"{_other(arm)}_base", "drawer") for arm in takers)
    yield holds("the other arm touches the drawer", held_open)
    yield over("the drawer's opening", world.joint("drawer"), 0.1)
    yield over("the block's rise", world.moved("block")[2], 0.03)


@Measured
def _in_dish(world: Any) -> Iterator[Reading]:
    yield from inside(world, "the block", "block", "dish", _DISH, 0.03)
    yield from released(world, "block", "block")


def _hold_and_fetch(world: Any) -> Rows:
    holder, taker = _arms(world)[:: 1 if world.position("chest")[1] < 0 else -1]
    heading = world.heading("drawer")
    yield from holder.pick(
        world.position("drawer") + polar(0.215, heading, 0.03),
        holder.downward_along(heading + math.pi / 2),
        0,
    )
    yield from holder.shift(polar(0.2, heading), speed=0.15)
    yield from taker.pick(
        world.position("block") + (0, 0, 0.003), taker.downward_along(heading + math.pi / 2)
    )
    yield from taker.place("block", world.position("dish") + (0, 0, 0.027), above=0.12)
    yield from holder.shift(polar(-0.198, heading), speed=0.15)
    yield from holder.grip(1)
    yield from holder.shift((0, 0, 0.12))


_ARMS_APART = never_touches("collision", "The two arms touch each other.", "left_base", "right_base")

TASKS = [
    DUAL_UR5E.task(
        "arena/hand-over",
        "Pick up the red baton with the left arm, pass it to the right arm in the air, and lay it in the "
        "green cradle.",
        _baton_scene,
        _hand_over,
        [
            event(
                "pick",
                "relation",
                "The left gripper alone holds the baton, over 3 cm higher than it started.",
                _picked,
                target="baton",
            ),
            event(
                "share",
                "relation",
                "Both fingers of each gripper touch it at once. It has touched only the robot since the "
                "left gripper alone held it.",
                _shared,
                precise=True,
                target="baton",
            ),
            event(
                "pass",
                "relation",
                "The right gripper holds it, and the left arm does not touch it. It has touched only the "
                "robot since both held it.",
                _passed,
                dwell=0.3,
                target="baton",
            ),
            state(
                "place",
                "relation",
                "The middle of each of its ends is inside the cradle, under 3 cm above the table. It is "
                f"{LET_GO}.",
                _laid,
                while_settling=True,
                target="baton",
            ),
        ],
        [
            never_touches("dropped", "The baton touches the table or the floor.", "baton", "table", "floor"),
            _ARMS_APART,
        ],
        version=2,
    ),
    DUAL_UR5E.task(
        "arena/carry-tray",
        "Carry the tray by its two handles to the green shelf, keeping it level and the glasses standing.",
        _tray_scene,
        _carry,
        [
            *(
                event(
                    f"grasp-{arm}",
                    "relation",
                    f"Both fingers of the {arm} gripper touch the tray, with the tip over 2 cm out along the "
                    f"{arm} handle.",
                    Measured(partial(_by_handle, arm)),
                    after=(),
                    precise=True,
                    target="tray",
                )
                for arm in _SIDES
            ),
            event(
                "lift",
                "relation",
                "Both grippers hold it so, over 5 cm higher than it started.",
                _lifted,
                after=("grasp-left", "grasp-right"),
                target="tray",
            ),
            state(
                "place",
                "relation",
                f"It lies on the shelf, within 5 cm of its middle, {LET_GO}. Both grippers held it by the "
                "handles all the way from the table, until it was within 10 cm of there.",
                _shelved,
                while_settling=True,
                target="tray",
            ),
        ],
        [
            Rule("tilted", "The tray tilts by over 6 degrees.", lambda w: w.tilt("tray") > math.radians(6)),
            Rule(
                "toppled",
                "A glass tilts by over 20 degrees.",
                lambda w: max(w.tilt("glass0"), w.tilt("glass1")) > math.radians(20),
            ),
            Rule(
                "unloaded",
                "The foot of a glass is outside the tray, or over 3 cm above its underside.",
                lambda w: not all(in_box(w, glass, "tray", _TRAY, 0.03) for glass in ("glass0", "glass1")),
            ),
        ],
        version=2,
    ),
    DUAL_UR5E.task(
        "arena/hold-and-fetch",
        "Hold the sprung drawer open with one arm, and with the other move the red block from it to the "
        "green dish. Let the drawer shut gently.",
        _drawer_scene,
        _hold_and_fetch,
        [
            event(
                "open",
                "mechanism",
                "The drawer is over 15 cm open.",
                Measured(lambda w: [over("the drawer's opening", w.joint("drawer"), 0.15)]),
                target="drawer",
            ),
            event(
                "grasp",
                "relation",
                "One gripper holds the block, over 3 cm higher than it started, while the other arm touches "
                "the drawer, which is over 10 cm open.",
                _taken_while_held_open,
                precise=True,
                target="block",
            ),
            state(
                "place",
                "relation",
                f"The block is inside the dish, {LET_GO}.",
                _in_dish,
                while_settling=True,
                target="block",
            ),
            state(
                "shut",
                "mechanism",
                "The drawer is under 1 cm open.",
                Measured(lambda w: [under("the drawer's opening", w.joint("drawer"), 0.01)]),
                while_settling=True,
                after=("grasp",),
                target="drawer",
            ),
        ],
        [
            Rule(
                "slammed",
                "The drawer shuts faster than 35 cm/s.",
                lambda w: w.data.joint("drawer").qvel[0] < -0.35,
            ),
            _ARMS_APART,
        ],
        version=2,
    ),
]
