"""Fetching something from a cupboard, with an arm on a base that drives."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera
from roboproctor.sim.conditions import contact, event, never_touches, state, upright
from roboproctor.sim.control.arm import ArmController, forward
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import polar, smoothstep
from roboproctor.sim.readings import Measured, Reading, over, under
from roboproctor.sim.robots import MOBILE_UR5E
from roboproctor.sim.stages import LET_GO, apart, grasp, released
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import MobileArmScene

_SHELF, _CARTON, _SWING = 0.6, (0.022, 0.022, 0.055), 1.5
_FURNITURE = ("cupboard", "table", "walls")


def _scene(scene: "MobileArmScene") -> None:
    scene.room((1, 0), (2.6, 2.8), 2.6)
    scene.cameras = {
        "room": Camera("Fixed, high in the corner at -x and -y.", (-0.9, -2.2, 2.3), (1.2, 0.3, 0.45), 52)
    } | scene.cameras
    scene.gripper((0.55, 0, 0.85), forward(), at=(0, 0, 0.45))
    cupboard = scene.body(
        "cupboard", (scene.uniform(2.2, 2.6), scene.uniform(-0.6, 0.3), 0), scene.uniform(-0.3, 0.3)
    )
    scene.block(cupboard, (0.18, 0.25, _SHELF / 2), "wood")
    scene.block(cupboard, (0.18, 0.25, 0.01), "wood", (0, 0, _SHELF + 0.45))
    scene.block(cupboard, (0.01, 0.25, 0.225), "wood", (0.17, 0, _SHELF))
    for side in (-1, 1):
        scene.block(cupboard, (0.17, 0.01, 0.225), "wood", (-0.01, side * 0.24, _SHELF))
    door = scene.body("door", (-0.195, 0.25, _SHELF + 0.23), on=cupboard)
    scene.joint(door, "hinge", (0, 0, -1), range=(0, 2.0), damping=0.5, frictionloss=0.3, armature=0.01)
    scene.box(door, (0.009, 0.25, 0.235), "sky", (0, -0.25, 0), mass=2)
    handle = scene.body("handle", (-0.06, -0.44, 0), on=door)
    scene.rod(handle, (0, 0, -0.08), (0, 0, 0.08), 0.009, "steel", mass=0.05)
    for z in (-0.07, 0.07):
        scene.rod(handle, (0, 0, z), (0.055, 0, z), 0.006, "steel", mass=0.01)
    inside = rotations.as_matrix(cupboard.quat) @ (
        scene.uniform(-0.1, -0.03),
        scene.uniform(-0.08, 0.05),
        _SHELF,
    )
    scene.block(
        scene.free_body("carton", cupboard.pos + inside, rotations.heading(cupboard.quat)),
        _CARTON,
        "red",
        mass=0.15,
    )
    table = scene.table("table", (scene.uniform(0, 0.7), scene.uniform(1.5, 1.8), 0.62), (0.4, 0.3))
    scene.marker("mat", (scene.uniform(-0.2, 0.2), -0.14, 0), 0.07, on=table)


def _fetch(world: Any) -> Rows:
    arm, heading = ArmController(world), world.heading("cupboard")
    handle, hinge = world.position("handle"), world.position("door")
    yield from arm.drive(world.position("cupboard"), heading, 1.08)
    yield from arm.move(handle - polar(0.08, heading), forward(heading))
    yield from arm.move(handle, speed=0.2)
    yield from arm.grip(0.2)

    def swung(share: float) -> tuple[Floats, Floats]:
        angle = _SWING * smoothstep(share)
        return hinge + rotations.as_matrix(rotations.from_rotvec((0, 0, -angle))) @ (handle - hinge), forward(
            heading - 0.45 * angle
        )

    base = world.hold()[:3]
    for step in range(200):  # The base backs away as the door comes towards it.
        row = arm.aim(*swung(step / 199))
        row[:3] = base + smoothstep(step / 199) * (polar(-0.35, heading) + polar(0.3, heading + math.pi / 2))
        yield row
    yield from arm.grip(1)
    yield from arm.shift(polar(-0.1, heading - 0.45 * _SWING))
    carton = world.position("carton") + (0, 0, 0.08)
    yield from arm.drive(carton, heading, 1.45)
    yield from arm.move(carton - polar(0.85, heading), forward(heading))
    yield from arm.drive(carton, heading, 0.7)
    yield from arm.move(carton, speed=0.2)
    yield from arm.grip(0)
    yield from arm.shift(polar(-0.1, heading, 0.06))
    yield from arm.drive(carton, heading, 1.45)
    mat = world.position("mat")
    yield from arm.drive(mat, math.pi / 2, 1.1)
    yield from arm.drive(mat, math.pi / 2, 0.68)
    yield from arm.place("carton", mat + np.array([0, 0, 0.001]), above=0.05)


@Measured
def _delivered(world: Any) -> Iterator[Reading]:
    yield contact(world, "carton", "table")
    yield under("the carton's distance from the mat's centre", apart(world, "carton", "mat"), 0.07)
    yield upright(world, "carton", 5)
    yield from released(world, "carton", "carton")


TASKS = [
    MOBILE_UR5E.task(
        "arena/door-fetch",
        "Drive to the cupboard, open its door, take out the red carton, and stand it on the green mat on "
        "the table.",
        _scene,
        _fetch,
        [
            event(
                "arrive",
                "body",
                "The middle of the base is within 1.3 m of the cupboard's.",
                Measured(
                    lambda w: [
                        under("the base's distance from the cupboard", apart(w, "rover", "cupboard"), 1.3)
                    ]
                ),
            ),
            event(
                "open",
                "mechanism",
                "The door is over 60 degrees open.",
                Measured(lambda w: [over("the door's angle", w.joint("door"), math.pi / 3, "rad")]),
                target="door",
            ),
            grasp("carton", "carton"),
            state(
                "deliver",
                "relation",
                "The carton stands on the table, tilted under 5 degrees, with its centre over the mat, "
                f"{LET_GO}.",
                _delivered,
                while_settling=True,
                target="carton",
            ),
        ],
        [
            Rule(
                "crash",
                "The base itself touches the cupboard, the table or a wall.",
                lambda w: any("rover" in w.touching(thing) for thing in _FURNITURE),
            ),
            never_touches("dropped", "The carton touches the floor.", "carton", "floor"),
        ],
        horizon=180,
    )
]
