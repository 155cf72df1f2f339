"""Picking one part from among others on a moving belt."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import inside, never_touches, state
from roboproctor.sim.control.arm import SERVO_LEAD, ArmController
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.readings import Measured, Reading, holds
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import LET_GO, grasp, lift, released
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

_X, _TOP, _HALF, _TRAY = 0.55, 0.06, 0.018, (0.07, 0.07)
_GREY_PARTS = ("grey0", "grey1", "grey2")


def _rewind_belt(world: Any) -> None:
    world.data.joint("belt").qpos = 0


def _off_the_belt(world: Any) -> bool:
    touched = world.touching("part")
    return "belt" not in touched and not touched.isdisjoint(("table", "conveyor", "tray", "floor"))


def _scene(scene: "ArmScene") -> None:
    scene.workbench(0.9, 1.1)
    scene.fixed_cameras((0.45, 0.15, 0.05), 1.55)
    scene.gripper((0.5, 0, 0.25))
    frame = scene.body("conveyor", (_X, 0.1, 0))
    for side in (-1, 1):
        scene.block(frame, (0.01, 0.86, 0.028), "yellow", (side * 0.125, 0, 0))
    belt = scene.body("belt", (0, 0, 0.005), on=frame)
    scene.block(belt, (0.11, 0.85, _TOP / 2 - 0.0025), "black", mass=20)
    scene.joint(belt, "slide", (0, -1, 0))
    scene.motor("belt", scene.uniform(0.14, 0.2))
    scene.after_step.append(_rewind_belt)
    scene.practice_notes.append("After each control step, `qpos` of the joint `belt` is set back to 0.")
    scene.tray(scene.body("tote", (_X, -0.89, 0)), (0.13, 0.12), 0.025, "slate")
    scene.tray(
        scene.body("tray", (scene.uniform(0.22, 0.3), scene.uniform(-0.5, -0.35), 0)), _TRAY, 0.04, "green"
    )
    for slot, name in enumerate(scene.random.permutation(["part", *_GREY_PARTS])):
        at = (_X + scene.uniform(-0.06, 0.06), 0.9 - 0.17 * slot, _TOP + _HALF)
        scene.box(
            scene.free_body(name, at, scene.uniform(-0.35, 0.35)),
            (_HALF,) * 3,
            "red" if name == "part" else "steel",
            mass=0.05,
        )
    scene.switch("from_belt", lambda w: w.in_contact("part", "belt"), _off_the_belt, since=2)
    scene.notes.append(
        f"The belt runs towards -y and never stops. The parts are cubes of {200 * _HALF:g} cm."
    )


def _pick(world: Any) -> Rows:
    arm = ArmController(world)

    def part(above: float = 0) -> Floats:
        return np.asarray(world.position("part") + SERVO_LEAD * world.velocity("part") + (0, 0, above))

    facing = arm.downward_along(world.heading("part"))
    yield from wait(world, 6, lambda w: w.position("part")[1] < 0.45)
    yield from arm.track(lambda: part(0.1), facing, 1.2)
    yield from arm.track(part, None, 0.6)
    for step in range(15):
        yield np.append(arm.aim(part(), facing)[:-1], max(0, 1 - step / 8))
    yield from arm.shift((0, -0.02, 0.12), speed=0.6)
    yield from arm.place("part", world.position("tray") + (0, 0, 0.012 + _HALF), above=0.15)


_LIFT = lift("red part", "part")


@Measured
def _lifted_off_the_belt(world: Any) -> Iterator[Reading]:
    assert isinstance(_LIFT.check, Measured)
    yield from _LIFT.check.read(world)
    yield holds("the red part last lay on the belt", world.count("from_belt"))


@Measured
def _placed(world: Any) -> Iterator[Reading]:
    yield from inside(world, "the red part", "part", "tray", _TRAY, 0.04)
    yield from released(world, "part", "red part")


def _put_grey_in_tray(world: Any) -> None:
    world.data.joint(_GREY_PARTS[0]).qpos[:3] = world.position("tray") + (0, 0, _HALF)
    world.load(world.save())


TASKS = [
    UR5E.task(
        "arena/conveyor-pick",
        "Pick the red part off the moving belt and put it in the green tray. Let the grey ones go by.",
        _scene,
        _pick,
        [
            replace(grasp("red part", "part"), category="dynamic"),
            replace(
                _LIFT, condition=f"{_LIFT.condition} It last lay on the belt.", check=_lifted_off_the_belt
            ),
            state(
                "place",
                "relation",
                f"The red part is inside the tray, {LET_GO}.",
                _placed,
                while_settling=True,
                target="part",
            ),
        ],
        [
            never_touches("missed", "The red part touches the tote at the end of the belt.", "part", "tote"),
            Rule(
                "wrong-part",
                "A grey part touches the robot or the tray.",
                lambda w: any(w.touches(other) or w.in_contact(other, "tray") for other in _GREY_PARTS),
                example=_put_grey_in_tray,
            ),
        ],
        horizon=60,
        version=2,
    )
]
