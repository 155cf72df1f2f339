"""Sort groceries from a tray into the compartments of a bin."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.stages import LET_GO, grasp, lift, one_by_one, released
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.robosuite.common import make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

FLOOR, RIM, HALF_COMPARTMENT = 0.82, 0.9, (0.1, 0.125)
COMPARTMENTS = {"milk": (0.0, 0.155), "bread": (0.2, 0.155), "cereal": (0.0, 0.405), "can": (0.2, 0.405)}
NOUNS = {"milk": "milk carton", "bread": "loaf", "cereal": "cereal box", "can": "can"}
GRASPS = {"milk": (0.03, 0), "cereal": (0.03, math.pi / 2), "can": (0.02, 0), "bread": (0.005, math.pi / 2)}
"""For each item, tallest first: how far above its middle to grip, and the fingers' heading in its frame."""
NOTES = (
    "The groceries start in a light tray centred on (0.1, -0.25). Beside it is a dark bin with four "
    "compartments of 20 by 25 cm. Both have floors at z = 0.82 and walls up to z = 0.9. A see-through copy "
    "of each item to be sorted stands in its compartment; nothing collides with it."
)
PLACED = f"inside its own compartment, touching the bin with its centre below the rim, {LET_GO}"


def placed(item: str) -> Measured:
    """Return the check that an item lies in its own compartment, at rest and let go."""
    noun = NOUNS[item]

    def read(world: "MujocoWorld") -> Iterator[Reading]:
        *place, z = world.position(item)
        for axis, at, middle, half in zip("xy", place, COMPARTMENTS[item], HALF_COMPARTMENT, strict=True):
            yield under(
                f"the {noun}'s distance from its compartment's middle along {axis}", abs(at - middle), half
            )
        yield under(f"the {noun}'s height, against the rim's", z, RIM)
        yield over(f"the {noun}'s height, against the bin's floor's", z, FLOOR)
        yield holds(f"the {noun} touches the bin", world.in_contact(item, "bin2"))
        yield from released(world, item, noun)

    return Measured(read)


def scene_with(*items: str) -> RobosuiteScene:
    """Return the scene that holds only these items, each with its see-through copy."""
    names = [(item.title(), item) for item in items] + [(f"Visual{i.title()}", f"{i}_goal") for i in items]
    return RobosuiteScene("PickPlace", tuple(names), NOTES, view_centre=(0.1, 0.03, 0.82), view_scale=1.35)


def sort(items: list[str], robot: Robot) -> None:
    """Carry each item from the tray to its compartment."""
    arm = Handler(robot, height=1.09)
    for item in items:
        (position, quaternion), (above, across) = arm.body(item), GRASPS[item]
        heading = rotations.heading(quaternion) + across
        if item in ("milk", "can"):  # Round or square, so the fingers can open along the nearest wall.
            x, y = np.abs(position[:2] - (0.1, -0.25))
            wall = math.pi / 2 if 0.2 - x < 0.25 - y else 0
            heading = nearest(heading, wall, math.pi / 2) if item == "milk" else wall
        arm.pick(position + (0, 0, above), heading)
        x, y = np.subtract(COMPARTMENTS[item], (0.03, 0.04) if item == "can" else 0.01)  # Nearer the robot.
        arm.place(
            item,
            (x, y, max(position[2] + 0.003, 0.865)),
            math.pi / 2 * round(arm.neutral / (math.pi / 2)),
            0.9,
        )


def single_item_tasks(item: str, *robots: str) -> list[Task]:
    """Build the task of sorting one item, on each of `robots`."""
    noun = NOUNS[item]
    place = Stage(
        "place",
        f"The {noun} is {PLACED}.",
        placed(item),
        category="relation",
        target=item,
        while_settling=True,
    )
    return make_tasks(
        f"sort-{item}",
        robots,
        scene_with(item),
        f"Put the {noun} in the compartment centred on {COMPARTMENTS[item]}, and let go.",
        [grasp(noun, item), lift(noun, item), place],
        partial(sort, [item]),
        family="sort",
        level=1,
    )


TASKS = [
    *single_item_tasks("can", "panda", "ur5e", "iiwa"),
    *single_item_tasks("milk", "panda", "iiwa", "kinova"),
    *single_item_tasks("bread", "ur5e", "iiwa", "kinova"),
    *single_item_tasks("cereal", "panda", "ur5e", "sawyer"),
    *make_tasks(
        "sort-all",
        ["panda", "ur5e"],
        scene_with(*COMPARTMENTS),
        "Put each item in its compartment, in any order, and let go: "
        + ", ".join(f"the {NOUNS[item]} at {place}" for item, place in COMPARTMENTS.items())
        + ".",
        one_by_one("place", "items", PLACED, [placed(item) for item in COMPARTMENTS], while_settling=True),
        partial(sort, list(GRASPS)),
        family="sort",
        level=2,
    ),
]
