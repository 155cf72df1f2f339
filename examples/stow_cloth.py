# /// script
# dependencies = ["robosuite==1.5.2"]
# [tool.roboproctor]
# no-deps = true
# ///
"""A task with cloth, solved by a scripted arm. Try it with: roboproctor check examples/stow_cloth.py"""

import math

from roboproctor import Measured, at_most, holds, over
from roboproctor.sim.conditions import event, in_box, never_touches, state
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.mujoco.cloth import add_cloth
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import grasp

BASKET, RIM = (0.11, 0.11), 0.13


def build_scene(scene):
    scene.workbench()
    scene.fixed_cameras((0.5, 0, 0.12), distance=1.2)
    scene.gripper(start=(0.4, 0, 0.35))
    here, there = ((scene.uniform(0.4, 0.6), side * scene.uniform(0.18, 0.3), 0) for side in (-1, 1))
    add_cloth(scene, "cloth", here, (0.1, 0.1), "orange", yaw=scene.uniform(0, math.pi), grid=(5, 5))
    scene.tray(scene.body("basket", there, scene.uniform(0, math.pi)), BASKET, RIM, "blue", thickness=0.015)
    scene.notes.append("The cloth is 20 cm square, and is simulated as a grid of 5 by 5 points.")


@Measured
def lifted(world):
    yield holds("two fingers touch the cloth", world.grips("cloth"))
    yield over("the height of the cloth's lowest point", world.vertices("cloth")[:, 2].min(), 0.03)


@Measured
def stowed(world):
    outside = sum(not in_box(world, point, "basket", BASKET, RIM) for point in world.vertices("cloth"))
    yield at_most("points of the cloth outside the basket", outside, 0, "")
    yield holds("the robot does not touch the cloth", not world.touches("cloth"))


def solve(world):
    arm, vertices = ArmController(world), world.vertices("cloth")
    # Pinch the nearest corner from both sides, so that it buckles up between the fingers.
    corner = min(vertices[[0, 4, 20, 24]], key=lambda point: math.hypot(*point))
    inwards = bearing(vertices.mean(axis=0) - corner)
    facing = arm.downward_along(inwards + math.pi / 2)
    yield from arm.pick(corner + polar(0.035, inwards, 0.01), facing, rise=0.42)
    # Bring the middle of the hanging cloth over the basket, and lower it in.
    hanging = world.vertices("cloth")
    middle = (hanging.min(axis=0) + hanging.max(axis=0)) / 2
    yield from arm.shift((world.position("basket") - middle) * (1, 1, 0))
    yield from arm.shift((0, 0, -0.26), speed=0.25)
    yield from arm.grip(1)
    yield from arm.shift((0, 0, 0.15))


LIFTED = "Two fingers touch the cloth, and all of its points are over 3 cm above the table."
STOWED = "All of the cloth's points are inside the basket, below its rim, and the robot does not touch it."
TASK = UR5E.task(
    "examples/stow-cloth",
    "Pick up the orange cloth, and put all of it in the blue basket.",
    build_scene,
    solve,
    stages=[
        grasp("cloth", "cloth"),
        event("lift", "material", LIFTED, lifted, target="cloth"),
        state("stow", "material", STOWED, stowed, target="cloth", while_settling=True),
    ],
    rules=[never_touches("bump", "The robot touches the basket.", "arm_base", "basket")],
    horizon=20,
)
