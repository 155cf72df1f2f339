# /// script
# dependencies = ["gymnasium-robotics==1.4.2"]
# [tool.roboproctor]
# no-deps = true
# ///
"""A task for a hand, solved by the sampling planner. Try it with: roboproctor check examples/turn_cube.py"""

import math

import numpy as np

from roboproctor import Measured, holds, under
from roboproctor.sim import rotations
from roboproctor.sim.conditions import event, never_touches, state
from roboproctor.sim.control.planner import Planner, until_kept
from roboproctor.sim.robots import SHADOW_HAND
from roboproctor.sim.robots.shadow_hand import PALM

HALF = 0.025
FACES = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (-1, 0, 0), "yellow": (0, -1, 0), "purple": (0, 0, 1)}


def add_cube(scene, body, **physics):
    scene.box(body, (HALF, HALF, HALF), "white", **physics)
    for colour, normal in FACES.items():
        scene.box(body, (0.8 * HALF,) * 3, colour, np.multiply(normal, 0.22 * HALF), solid=False)


def build_scene(scene):
    scene.turn_palm_up()
    yaw = scene.uniform(-math.pi, math.pi)
    add_cube(scene, scene.free_body("cube", np.add(PALM, (0, 0, HALF)), yaw), mass=0.07, condim=4)
    turn = scene.sign() * scene.uniform(0.9, 1.8)
    add_cube(scene, scene.body("copy", np.add(PALM, (-0.11, -0.03, HALF)), yaw + turn), solid=False)
    scene.notes.append("The cube is 5 cm wide. Its copy floats beside the hand, and cannot be touched.")


def error(world):
    return rotations.angle_between(world.orientation("cube"), world.orientation("copy"))


def matches(radians):
    @Measured
    def check(world):
        yield under("the cube's angle from the copy", error(world), radians, "rad")
        yield holds("the hand touches the cube", world.touches("cube"))

    return check


def cost(world):
    strayed = max(0, np.linalg.norm(world.moved("cube")) - 0.02)
    return error(world) + 300 * strayed**2


def solve(world):
    planner = Planner(cost=cost, horizon=8, samples=16, spread=0.35, commit=4)
    yield from until_kept(world, planner.rows(world), matches(0.2), seconds=20, dwell=0.5)


HELD = "The hand touches the cube, whose orientation is within {} rad of the copy's."
TASK = SHADOW_HAND.task(
    "examples/turn-cube",
    "Turn the cube in the hand until it faces the same way as its copy.",
    build_scene,
    solve,
    stages=[
        event("turn", "relation", HELD.format(0.5), matches(0.5), target="cube"),
        state("match", "relation", HELD.format(0.2), matches(0.2), target="cube", dwell=0.5),
    ],
    rules=[never_touches("dropped", "The cube touches the table or the floor.", "cube", "table", "floor")],
    horizon=30,
)
