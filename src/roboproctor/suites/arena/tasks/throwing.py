"""Throwing a ball into a bin that is out of reach."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.camera import Camera
from roboproctor.sim.conditions import event, in_box, inside, never_touches, state, supported
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, holds, over
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import LET_GO, grasp, released

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

RADIUS, MASS, _BIN = 0.022, 0.04, (0.11, 0.11)


def _throw_scene(scene: "ArmScene") -> None:
    scene.spec.option.timestep = 0.002
    scene.workbench(0.7)
    scene.gripper()
    scene.fixed_cameras((0.9, 0, -0.15), 2.3)
    scene.cameras = {
        "room": Camera("Fixed, on the -y side: +x is right.", (1.2, -2.0, 1.0), (0.9, 0, -0.1), 55)
    } | scene.cameras
    tee = np.array([scene.uniform(0.4, 0.55), scene.uniform(-0.25, 0.25), 0])
    scene.rod(scene.body("tee", tee), (0, 0, 0), (0, 0, 0.03), 0.014, "white")
    scene.ball("ball", tee + (0, 0, 0.03 + RADIUS), RADIUS, MASS, "orange")
    bin_ = scene.body("bin", polar(scene.uniform(1.4, 1.7), scene.uniform(-0.35, 0.35), scene.floor))
    scene.tray(bin_, _BIN, 0.3, "green", 0.015, 0.04)
    scene.switch("thrown", lambda w: w.grips("ball"), lambda w: supported(w, "ball"), since=2)


def _throw(world: Any) -> Rows:
    arm, target = ArmController(world), world.position("bin")
    heading = math.atan2(target[1], target[0])
    yield from arm.pick(world.position("ball"))
    facing, start, stroke = arm.downward_along(heading + math.pi / 2), polar(0.28, heading, 0.48), 0.3
    yield from arm.move(start, facing, rest=0.3)

    def throw(speed: float) -> Rows:
        seconds = 2 * stroke / speed
        yield from arm.follow(lambda t: (start + polar(stroke * t * t, heading), facing), seconds)
        for row in arm.follow(
            lambda t: (start + polar(stroke + 0.2 * (2 * t - t * t), heading), facing), 0.4 / speed
        ):
            yield np.append(row[:-1], 1)
        yield from wait(world, 1.5)

    speeds = sorted(np.arange(1.4, 3.6, 0.06), key=lambda v: abs(v * 0.42 + 0.6 - math.hypot(*target[:2])))
    yield from best_of(world, map(throw, speeds), lambda w: not in_box(w, "ball", "bin", _BIN, 0.3))
    yield from wait(world, 5, lambda w: w.speed("ball") < 0.005)


@Measured
def _in_flight(world: Any) -> Iterator[Reading]:
    yield holds("the ball has touched only the robot since it was gripped", world.count("thrown"))
    yield holds("the ball touches nothing", not world.touching("ball"))
    yield over("the ball's distance from the base", math.hypot(*world.position("ball")[:2]), 1.2)


@Measured
def _landed(world: Any) -> Iterator[Reading]:
    yield from inside(world, "the ball", "ball", "bin", _BIN, 0.3)
    yield from released(world, "ball", "ball")


TASKS = [
    UR5E.task(
        "arena/throw-ball",
        "Throw the orange ball into the green bin, which is out of reach.",
        _throw_scene,
        _throw,
        [
            grasp("ball", "ball"),
            event(
                "throw",
                "dynamic",
                "The ball touches nothing, and its centre is over 1.2 m from the robot's base, measured "
                "horizontally. Since it was last between the fingers, it has touched only the robot.",
                _in_flight,
                while_settling=True,
                target="ball",
            ),
            state(
                "land",
                "dynamic",
                f"The ball is inside the bin, {LET_GO}.",
                _landed,
                while_settling=True,
                target="ball",
            ),
        ],
        [never_touches("missed", "The ball touches the floor.", "ball", "floor")],
        settle=3,
        version=2,
    ),
]
