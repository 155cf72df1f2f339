"""Tasks in which an object is picked up and put somewhere."""

from roboproctor.suites.metaworld.arm import Arm
from roboproctor.suites.metaworld.define import disc, task
from roboproctor.suites.metaworld.stages import grasp, lift, on_disc

RADIUS = 0.05


def pick_and_place(arm: Arm) -> None:
    start = arm.body("obj")
    arm.pick(start - (0, 0, 0.01))
    arm.shift((0, 0, 0.1))
    arm.carry("obj", arm.goal() + (0, 0, 0.12))
    arm.carry("obj", arm.goal() + (0, 0, start[2]))
    arm.release()


TASKS = [
    task(
        "pick-place",
        "Pick up the red cylinder, put it down on the green disc and let go.",
        [grasp("cylinder"), lift("cylinder"), on_disc("cylinder", RADIUS)],
        pick_and_place,
        disc(RADIUS),
    ),
]
