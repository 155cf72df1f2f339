"""What standing and falling mean, for the G1 humanoid and the Go1 quadruped on a level floor."""

import math
from collections.abc import Iterator
from typing import Any

from roboproctor.sim.conditions import state
from roboproctor.sim.readings import Measured, Reading, at_least, over, under
from roboproctor.sim.task import Rule, Stage

HUMANOID_FEET = ("left_ankle_roll_link", "right_ankle_roll_link")


def feet_down(world: Any) -> int:
    """Return how many of the G1's feet touch the floor."""
    return sum(world.in_contact(foot, "floor") for foot in HUMANOID_FEET)


def both_feet_down(world: Any) -> Reading:
    """Return the condition that both of the G1's feet touch the floor."""
    return at_least("feet on the floor", feet_down(world), 2, "")


@Measured
def humanoid_standing(world: Any) -> Iterator[Reading]:
    """Yield the conditions for the G1 to be standing upright and still."""
    yield both_feet_down(world)
    yield over("the pelvis's height", world.position("pelvis")[2], 0.7)
    yield under("the pelvis's speed", world.speed("pelvis"), 0.1, "m/s")


def humanoid_stands(name: str) -> Stage:
    """Return a stage in which the G1 stands for half a second, and still does at the end."""
    condition = (
        "The robot is standing: both feet touch the floor, and the pelvis is over 70 cm above it and slower "
        "than 10 cm/s."
    )
    return state(name, "body", condition, humanoid_standing, dwell=0.5)


def humanoid_fallen(world: Any) -> bool:
    """Return whether any part of the G1 but its feet touches the floor."""
    return any(world.on_robot(body) and body not in HUMANOID_FEET for body in world.touching("floor"))


HUMANOID_FALL = Rule("fall", "Any part of the robot but its feet touches the floor.", humanoid_fallen)


"""The rule that the G1 must not fall."""
QUADRUPED_FALL = Rule(
    "fall",
    "The trunk tilts by over 60 degrees, or touches the floor.",
    lambda w: w.tilt("trunk") > math.pi / 3 or "trunk" in w.touching("floor"),
)
"""The rule that the Go1 must not fall."""
QUADRUPED_STANDING = "stands: it is over 22 cm high, tilted under 15 degrees, and slower than 10 cm/s"
"""What `quadruped_standing` tests, in words that follow "The trunk" in a stage's condition."""


@Measured
def quadruped_standing(world: Any) -> Iterator[Reading]:
    """Yield the conditions for the Go1 to be standing upright and still."""
    yield over("the trunk's height", world.position("trunk")[2], 0.22)
    yield under("its tilt", world.tilt("trunk"), math.radians(15), "rad")
    yield under("its speed", world.speed("trunk"), 0.1, "m/s")
