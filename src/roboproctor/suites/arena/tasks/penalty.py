"""A penalty kick by the G1 humanoid."""

import math
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import event, teleport
from roboproctor.sim.control.biped import BipedController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, over, under
from roboproctor.sim.robots import G1
from roboproctor.sim.stages import apart
from roboproctor.sim.standing import HUMANOID_FALL, humanoid_fallen, humanoid_standing, humanoid_stands
from roboproctor.sim.task import Rule
from roboproctor.suites.arena.tasks.football import (
    add_ball,
    add_goal,
    arm_on_ball,
    attack,
    foot_on_ball,
    scored,
)
from roboproctor.suites.arena.tasks.versions import keep_version_1_g1

if TYPE_CHECKING:
    from roboproctor.sim.robots.unitree import HumanoidScene


def _penalty_scene(scene: "HumanoidScene") -> None:
    keep_version_1_g1(scene)
    scene.room((2, 0), (6, 5), 3)
    if scene.version > 1:
        scene.overview_camera((2.1, 0), 7.5, first=True)
        scene.marker("pitch", (2, 0, -0.0135), (4, 4.5), colour="grass")
        way = scene.uniform(-0.8, 0.8)
        spot, heading = polar(scene.uniform(1, 1.8), way), way / 2 + scene.uniform(-0.4, 0.4)
        line = spot + polar(0.7, heading)
    else:
        scene.overview_camera((2.1, 0), 4.8, first=True)
        scene.marker("pitch", (2, 0, -0.009), (3, 2.5), colour="grass")
        spot, heading = np.array([scene.uniform(0.9, 1.3), scene.uniform(-0.4, 0.4), 0]), 0.0
        line = np.array([spot[0] + 0.7, 0, 0])
    ahead, left = polar(1, heading), np.array([-math.sin(heading), math.cos(heading), 0])
    add_ball(scene, spot)
    scene.marker("limit", line, (0.025, 2.4), heading, colour="yellow")
    goal = spot + 2.6 * ahead + scene.uniform(-0.6, 0.6) * left
    add_goal(scene, "goal", goal, heading, "green")
    keeper = scene.body(
        "keeper", goal - 0.15 * ahead + scene.sign() * scene.uniform(0.25, 0.5) * left, heading
    )
    scene.block(keeper, (0.06, 0.3, 0.45), "red")
    scene.shape(keeper, "sphere", 0.13, "red", (0, 0, 1.02))
    scene.notes.append("The red keeper is a fixed dummy.")


@Measured
def _kicks(world: Any) -> Iterator[Reading]:
    yield foot_on_ball(world)
    yield over("the ball's speed", world.speed("ball"), 1, "m/s")


def _put_ball_in_hand(world: Any) -> None:
    teleport("ball", world.position("left_wrist_yaw_link"))(world)


_SCORED = Measured(lambda w: scored(w, "goal"))


def _take_penalty(world: Any) -> Rows:
    open_side = -math.copysign(1, world.position_in("goal", "keeper")[1])
    aim = world.position("goal") + polar(0.4 * open_side, world.heading("goal") + math.pi / 2)

    def attempt(foot: int, kick: float, speed: float) -> Rows:
        biped = BipedController(world)
        while world.speed("ball") < 0.3 and world.time < 20 and not humanoid_fallen(world):
            yield attack(biped, aim, speed, kick, foot)
        yield from biped.halt()
        while world.speed("ball") > 0.1 and not _SCORED(world):
            yield biped.stand()

    def missed(w: Any) -> bool:
        return not (_SCORED(w) and humanoid_standing(w) and w.position_in("limit", "pelvis")[0] < -0.1)

    styles = product((0.4, 0.25, 0.55), (0.22, 0.15), (1, -1))
    yield from best_of(world, (attempt(foot, kick, speed) for speed, kick, foot in styles), missed)


TASKS = [
    G1.task(
        "arena/penalty-kick",
        "Kick the ball past the keeper into the goal, and stay on your feet.",
        _penalty_scene,
        _take_penalty,
        [
            event(
                "approach",
                "body",
                "The pelvis is within 50 cm of the ball's centre, measured horizontally.",
                Measured(
                    lambda w: [under("the pelvis's distance from the ball", apart(w, "pelvis", "ball"), 0.5)]
                ),
                target="ball",
            ),
            event(
                "kick",
                "dynamic",
                "A foot touches the ball, and that moves faster than 1 m/s.",
                _kicks,
                target="ball",
            ),
            event(
                "score",
                "dynamic",
                "The whole ball is over the goal line, having crossed it from the front, between the posts "
                "and under the bar.",
                _SCORED,
                target="ball",
            ),
            humanoid_stands("stand"),
        ],
        [
            HUMANOID_FALL,
            Rule(
                "encroach",
                "The pelvis crosses the yellow line, or where that would run if it were longer.",
                lambda w: w.position_in("limit", "pelvis")[0] > 0,
            ),
            Rule("handball", "An arm or a hand touches the ball.", arm_on_ball, _put_ball_in_hand),
        ],
        settle=2,
        family="arena/soccer",
        level=1,
        version=2,
    ),
]
