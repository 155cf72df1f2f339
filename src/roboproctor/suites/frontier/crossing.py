"""What the Go1's crossings share: raised ground, a fall from it, and a goal on the far side."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.readings import Measured, Reading, at_least, holds, over, under
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats

ELEVATION = 0.6
"""The height above the floor of the ground that the robot starts on, in metres."""
GOAL_RADIUS = 0.18
CALVES = ("FR_calf", "FL_calf", "RR_calf", "RL_calf")
FOOTING = {"contype": 1, "conaffinity": 0}
"""Makes a shape collide with the robot, and not with other footing."""
_CAMERA_PITCH = 35
_STANDING = 0.2


def firm_footing(scene: Any) -> None:
    """Use friction that is the same in every direction, and under which a planted foot does not creep."""
    import mujoco

    scene.spec.option.cone, scene.spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 5


def begin(scene: Any) -> Any:
    """Raise the robot and aim its camera at the ground. Return the body "course", which holds the footing."""
    firm_footing(scene)
    scene.place_robot("", (0, 0, ELEVATION + scene.robot_model.height, 1, 0, 0, 0))
    head = scene.cameras["head"]
    scene.cameras["head"] = replace(
        head,
        shows=f"On its face, looking ahead and {_CAMERA_PITCH} degrees down.",
        target=tuple(np.add(head.position, (1, 0, -math.tan(math.radians(_CAMERA_PITCH))))),
    )
    scene.notes.append(f"Here it starts on ground that is raised {cm(ELEVATION)} above that floor.")
    return scene.body("course")


def add_pier(scene: Any, top: ArrayLike, radius: float) -> None:
    """Stand a post on the floor, as a part of it. `top` is the middle of its upper end, (3,)."""
    scene.rod(scene.spec.body("floor"), np.multiply(top, (1, 1, 0)), top, radius, "slate", **FOOTING)


def scatter_clutter(scene: Any, end: Floats) -> None:
    """Litter the floor round a course that runs from the origin to `end`, (3,)."""
    corners = np.array([(0, 0, 0), end * (1, 1, 0)])
    scene.clutter(14, corners.min(axis=0) - (1, 1, 0), corners.max(axis=0) + (1, 1, 0), (0.03, 0.07))


def arrival(ground: str, noun: str) -> Stage:
    """Return the last stage: the robot stands over the body "goal", on the body `ground`."""

    @Measured
    def stands(world: Any) -> Iterator[Reading]:
        yield under("the trunk's distance from the goal", apart(world, "trunk", "goal"), GOAL_RADIUS)
        yield at_least(f"legs on {noun}", sum(world.in_contact(calf, ground) for calf in CALVES), 4, "")
        yield over("the trunk's height", world.position_in("goal", "trunk")[2], _STANDING)
        yield under("the trunk's speed", world.speed("trunk"), 0.1, "m/s")

    return Stage(
        "arrive",
        f"All four lower legs touch {noun}. The trunk's centre is over the green disc on it, whose radius "
        f"is {cm(GOAL_RADIUS)}, more than {cm(_STANDING)} above it, and slower than 10 cm/s.",
        stands,
        category="body",
        dwell=0.3,
    )


@Measured
def _fallen(world: Any) -> Iterator[Reading]:
    down = world.touches("floor") or world.touches("clutter") or "trunk" in world.touching("course")
    yield holds("the robot touches what it may not", down)


FALL = Rule(
    "fall",
    "Any part of the robot touches the floor, a thing that lies on it, or one of the dark piers that stand "
    "on it; or its trunk or head touches the raised ground.",
    _fallen,
)
TOPPLE = Rule(
    "topple",
    "The trunk tilts by over 60 degrees.",
    Measured(lambda world: [over("the trunk's tilt", world.tilt("trunk"), math.pi / 3, "rad")]),
)
