"""Legs of 80 muscles stand and walk."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_least, holds
from roboproctor.sim.stages import cm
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
HEIGHT, STRIDE = 0.75, 0.15
FEET = {"left": "calcn_l", "right": "calcn_r"}
"""The heel bones, from which the rest of each foot hangs."""
UPRIGHT = f"the pelvis is at least {HEIGHT} m above the floor"


def upright(world: "MuscleWorld") -> Reading:
    return at_least("the pelvis's height", world.position("pelvis")[2], HEIGHT)


def standing(name: str, seconds: float) -> Stage:
    return Stage(
        name,
        f"The pelvis is at least {HEIGHT} m above the floor.",
        Measured(lambda world: [upright(world)]),
        kind="event",
        category="body",
        after=(),
        dwell=seconds,
    )


def walked(name: str, metres: float, after: tuple[str, ...] | None = None) -> Stage:
    @Measured
    def there(world: "MuscleWorld") -> Iterator[Reading]:
        yield upright(world)
        yield at_least("the pelvis's way forwards", -world.moved("pelvis")[1], metres)
        yield holds(
            "a foot touches the floor", any(world.in_contact(foot, "world") for foot in FEET.values())
        )

    return Stage(
        name,
        f"The pelvis is {metres:g} m or more towards -y from where it started, {UPRIGHT}, and a foot "
        "touches the floor.",
        there,
        kind="event",
        category="body",
        after=after,
    )


def stride(side: str, other: str) -> Stage:
    """Hopping and diving have no stride with each foot."""

    @Measured
    def ahead(world: "MuscleWorld") -> Iterator[Reading]:
        yield upright(world)
        yield holds(
            "both feet touch the floor", all(world.in_contact(foot, "world") for foot in FEET.values())
        )
        lead = world.position(FEET[other])[1] - world.position(FEET[side])[1]
        yield at_least(f"the {side} heel's lead", lead, STRIDE)

    return Stage(
        f"{side}-stride",
        f"Both feet touch the floor, the {side} heel is at least {cm(STRIDE)} further towards -y than the "
        f"{other}, and {UPRIGHT}.",
        ahead,
        kind="event",
        category="body",
        after=(),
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
        "legs-walk",
        LEGS,
        "Walk two metres forwards.",
        [
            walked("step", 0.7),
            stride("left", "right"),
            stride("right", "left"),
            walked("walk", 2, after=("step", "left-stride", "right-stride")),
        ],
        crouch,
        None,
    ),
]
