"""Legs of 80 muscles stand and walk."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_least, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage
from roboproctor.suites.myosuite.common import make_task
from roboproctor.suites.myosuite.specs import MuscleModel

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

LEGS = MuscleModel(
    "MyoLeg",
    "myolegs_with_torso.xml",
    "The model is a pair of human legs with 80 muscles, under a rigid trunk. It starts with bent knees, "
    "facing -y, and falls within a second if the muscles stay slack.",
    (0, -0.9, 0.8),
    3.2,
)
MIN_HEIGHT, MIN_STRIDE = 0.75, 0.15
"""The least height of the pelvis, and the least lead of one heel over the other, in metres."""
FEET = {"left": "calcn_l", "right": "calcn_r"}
"""The heel bones, from which the rest of each foot hangs."""
UPRIGHT = f"the pelvis is at least {MIN_HEIGHT} m above the floor"


def upright(world: "MuscleWorld") -> Reading:
    """Measure whether the pelvis is high enough to count as standing."""
    return at_least("the pelvis's height", world.position("pelvis")[2], MIN_HEIGHT)


def stand_stage(name: str, seconds: float) -> Stage:
    """Return the stage of staying upright for `seconds` without a break."""
    return Stage(
        name,
        f"The pelvis is at least {MIN_HEIGHT} m above the floor.",
        Measured(lambda world: [upright(world)]),
        kind="event",
        category="body",
        after=(),
        dwell=seconds,
    )


def walk_stage(name: str, metres: float, after: tuple[str, ...] | None = None) -> Stage:
    """Return the stage of being upright, with a foot on the floor, `metres` ahead of the start."""

    @Measured
    def check(world: "MuscleWorld") -> Iterator[Reading]:
        yield upright(world)
        yield at_least("the pelvis's way forwards", -world.moved("pelvis")[1], metres)
        yield holds(
            "a foot touches the floor", any(world.in_contact(foot, "world") for foot in FEET.values())
        )

    return Stage(
        name,
        f"The pelvis is {metres:g} m or more towards -y from where it started, {UPRIGHT}, and a foot "
        "touches the floor.",
        check,
        kind="event",
        category="body",
        after=after,
    )


def stride_stage(side: str, other: str) -> Stage:
    """Return the stage in which the foot on `side` is a stride ahead of the `other`.

    Asking for a stride with each foot rules out hopping and diving.
    """

    @Measured
    def check(world: "MuscleWorld") -> Iterator[Reading]:
        yield upright(world)
        yield holds(
            "both feet touch the floor", all(world.in_contact(foot, "world") for foot in FEET.values())
        )
        lead = world.position(FEET[other])[1] - world.position(FEET[side])[1]
        yield at_least(f"the {side} heel's lead", lead, MIN_STRIDE)

    return Stage(
        f"{side}-stride",
        f"Both feet touch the floor, the {side} heel is at least {cm(MIN_STRIDE)} further towards -y than "
        f"the {other}, and {UPRIGHT}.",
        check,
        kind="event",
        category="body",
        after=(),
    )


def crouch(generator: np.random.Generator, data: Any) -> None:
    """Start from upstream's pose with bent knees, with a little noise on the hips and ankles."""
    data.qpos = data.model.key_qpos[0]
    for joint in ("hip_flexion", "ankle_angle"):
        for side in "lr":
            data.joint(f"{joint}_{side}").qpos += generator.uniform(-0.03, 0.03)


TASKS = [
    make_task(
        "legs-stand",
        LEGS,
        "Stay on your feet for five seconds.",
        [stand_stage("catch", 2), stand_stage("stand", 5)],
        crouch,
        None,
    ),
    make_task(
        "legs-walk",
        LEGS,
        "Walk two metres forwards.",
        [
            walk_stage("step", 0.7),
            stride_stage("left", "right"),
            stride_stage("right", "left"),
            walk_stage("walk", 2, after=("step", "left-stride", "right-stride")),
        ],
        crouch,
        None,
    ),
]
