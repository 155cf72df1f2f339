"""What the G1's tasks share: what standing and falling mean, and a controller for the references."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from roboproctor.sim.readings import Measured, Reading, at_least, over, under
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rig, state

if TYPE_CHECKING:
    from roboproctor.suites.arena.biped import Biped

G1 = Rig("Unitree G1", "humanoid", "legged.HumanoidScene")
MEMORY = 10
"""How many numbers a `Biped` keeps from step to step."""
FEET = ("left_ankle_roll_link", "right_ankle_roll_link")


def feet_down(world: Any) -> int:
    return sum(world.in_contact(foot, "floor") for foot in FEET)


def both_feet_down(world: Any) -> Reading:
    return at_least("feet on the floor", feet_down(world), 2, "")


@Measured
def standing(world: Any) -> Iterator[Reading]:
    yield both_feet_down(world)
    yield over("the pelvis's height", world.position("pelvis")[2], 0.7)
    yield under("the pelvis's speed", world.speed("pelvis"), 0.1, "m/s")


def stands(name: str) -> Stage:
    condition = (
        "The robot is standing: both feet touch the floor, and the pelvis is over 70 cm above it and slower "
        "than 10 cm/s."
    )
    return state(name, "body", condition, standing, dwell=0.5)


def fallen(world: Any) -> bool:
    return any(world.on_robot(body) and body not in FEET for body in world.touching("floor"))


FALL = Rule("fall", "Any part of the robot but its feet touches the floor.", fallen)


def biped_of(world: Any, prefix: str = "", memory: Floats | None = None) -> "Biped":
    from roboproctor.suites.arena.biped import Biped  # Only now, since it imports the simulator.

    return Biped(world, prefix, memory)
