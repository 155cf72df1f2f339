"""A ball that must be thrown, since its bin is out of reach."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.camera import Camera
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.readings import Measured, Reading, holds, over
from roboproctor.sim.stages import LET_GO, grasp, released
from roboproctor.suites.arena.conditions import inside, supported
from roboproctor.suites.arena.define import UR5E, Rows, event, never_touches, polar, state, wait, within
from roboproctor.suites.arena.guide import Guide

if TYPE_CHECKING:
    from roboproctor.suites.arena.arms import Cell

RADIUS, MASS, _BIN = 0.022, 0.04, (0.11, 0.11)


def _throw_scene(s: "Cell") -> None:
    s.spec.option.timestep = 0.002
    s.bench(0.7)
    s.gripper()
    s.watch((0.9, 0, -0.15), 2.3)
    s.cameras = {
        "room": Camera("Fixed, on the -y side: +x is right.", (1.2, -2.0, 1.0), (0.9, 0, -0.1), 55)
    } | s.cameras
    tee = np.array([s.uniform(0.4, 0.55), s.uniform(-0.25, 0.25), 0])
    s.rod(s.body("tee", tee), (0, 0, 0), (0, 0, 0.03), 0.014, "white")
    s.ball("ball", tee + (0, 0, 0.03 + RADIUS), RADIUS, MASS, "orange")
    bin_ = s.body("bin", polar(s.uniform(1.4, 1.7), s.uniform(-0.35, 0.35), s.floor))
    s.tray(bin_, _BIN, 0.3, "green", 0.015, 0.04)
    s.switch("thrown", lambda w: w.grips("ball"), lambda w: supported(w, "ball"), since=2)


def _throw(world: Any) -> Rows:
    guide, target = Guide(world), world.position("bin")
    heading = math.atan2(target[1], target[0])
    yield from guide.pick(world.position("ball"))
    facing, start, stroke = guide.square_to(heading + math.pi / 2), polar(0.28, heading, 0.48), 0.3
    yield from guide.move(start, facing, rest=0.3)

    def throw(speed: float) -> Rows:
        seconds = 2 * stroke / speed
        yield from guide.follow(lambda t: (start + polar(stroke * t * t, heading), facing), seconds)
        for row in guide.follow(
            lambda t: (start + polar(stroke + 0.2 * (2 * t - t * t), heading), facing), 0.4 / speed
        ):
            yield np.append(row[:-1], 1)
        yield from wait(world, 1.5)

    speeds = sorted(np.arange(1.4, 3.6, 0.06), key=lambda v: abs(v * 0.42 + 0.6 - math.hypot(*target[:2])))
    yield from best_of(world, map(throw, speeds), lambda w: not within(w, "ball", "bin", _BIN, 0.3))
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
        "throw-ball",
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
