"""Legs of 80 muscles stand and walk."""

from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.task import Stage
from roboproctor.suites.myosuite.define import Body, task

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

LEGS = Body(
    "MyoLeg",
    "myolegs_with_torso.xml",
    "The model is a pair of human legs with 80 muscles, under a rigid trunk. It starts with bent knees, "
    "facing -y, and falls within a second if the muscles stay slack.",
    (0, -0.9, 0.8),
    3.2,
)
HEIGHT = 0.75
UPRIGHT = f"the pelvis is at least {HEIGHT} m above the floor"


def upright(world: "MuscleWorld") -> bool:
    return bool(world.position("pelvis")[2] >= HEIGHT)


def standing(name: str, seconds: float) -> Stage:
    return Stage(
        name,
        f"At {seconds:g} s of simulated time, {UPRIGHT}.",
        lambda world: abs(world.data.time - seconds) < 0.01 and upright(world),
        kind="event",
        category="body",
    )


def walked(name: str, metres: float) -> Stage:
    return Stage(
        name,
        f"The pelvis is {metres:g} m or more towards -y from where it started, and {UPRIGHT}.",
        lambda world: -world.moved("pelvis")[1] >= metres and upright(world),
        kind="event",
        category="body",
    )


def crouch(generator: np.random.Generator, data: Any) -> None:
    data.qpos = data.model.key_qpos[0]
    for joint in ("hip_flexion", "ankle_angle"):
        for side in "lr":
            data.joint(f"{joint}_{side}").qpos += generator.uniform(-0.03, 0.03)


TASKS = [
    task(
        "legs-stand",
        LEGS,
        "Stay on your feet for five seconds.",
        [standing("catch", 2), standing("stand", 5)],
        crouch,
        None,
    ),
    task(
        "legs-walk", LEGS, "Walk two metres forwards.", [walked("step", 0.7), walked("walk", 2)], crouch, None
    ),
]
