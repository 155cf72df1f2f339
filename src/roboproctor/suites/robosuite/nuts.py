"""Fit nuts over pegs."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler, nearest
from roboproctor.sim.readings import Measured, Reading, at_most, over, under
from roboproctor.sim.stages import LET_GO, apart, cm, grasp, lift, one_by_one, released
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.robosuite.common import make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

PEGS = {"square": "peg1", "round": "peg2"}
HANDLE_OFFSETS = {"square": 0.06, "round": 0.066}
"""The distance from the middle of each nut's hole to where the reference grips its handle, in metres."""
TOP, MAX_OFFSET, MAX_HEIGHT = 0.82, 0.02, 0.03
NOTES = (
    f"The table's top is at z = {TOP}. A square brass peg, 3.2 cm wide, stands at (0.23, 0.1), and a round "
    "steel one, 4 cm across, at (0.23, -0.1). Both reach z = 0.95. A nut is a flat ring, 2 cm thick, with a "
    "handle. The square brass nut's hole is 4.5 cm wide, and the round steel nut's is 6.2 cm across."
)
SEATED = (
    f"around its own peg, with the middle of its hole within {cm(MAX_OFFSET)} of the peg's axis and under "
    f"{cm(MAX_HEIGHT)} above the table, {LET_GO}"
)


def seated(shape: str) -> Measured:
    """Return the check that the "square" or the "round" nut lies around its peg, at rest and let go."""
    noun, nut = f"{shape} nut", f"{shape}_nut"

    def read(world: "MujocoWorld") -> Iterator[Reading]:
        yield at_most(
            f"the {noun}'s distance from its peg's axis", apart(world, nut, PEGS[shape]), MAX_OFFSET
        )
        height = world.position(nut)[2] - TOP
        yield under(f"the {noun}'s height above the table", height, MAX_HEIGHT)
        yield over(f"the {noun}'s height above the table", height, 0)
        yield from released(world, nut, noun)

    return Measured(read)


def scene_with(*shapes: str) -> RobosuiteScene:
    """Return the scene that holds only the nuts of these shapes."""
    names = tuple((f"{shape.title()}Nut", f"{shape}_nut") for shape in shapes)
    return RobosuiteScene("NutAssembly", names, NOTES, view_centre=(0.05, 0, 0.85))


def fit(shapes: list[str], robot: Robot) -> None:
    """Pick up each nut by its handle, and lower it over its peg."""
    arm = Handler(robot, height=1.0)
    for shape in shapes:
        nut = f"{shape}_nut"
        position, quaternion = arm.body(nut)
        handle = rotations.heading(quaternion)
        arm.pick(
            position + rotations.as_matrix(quaternion)[:, 0] * HANDLE_OFFSETS[shape],
            handle + math.pi / 2,
            opening=0.8,
        )
        # The handle must not end beyond the peg, which is at the edge of some arms' reach.
        held = nearest(rotations.heading(arm.tip()[1]), arm.neutral, math.tau)
        handle = rotations.heading(arm.body(nut)[1])
        ends = [
            nearest(held + turn - handle, arm.neutral, math.tau)
            for turn in (math.pi, math.pi / 2, -math.pi / 2)
        ]
        peg = arm.body(PEGS[shape])[0]
        heading = min(ends, key=lambda end: abs(end - arm.neutral))
        outward = handle + heading - held
        arm.over(peg + HANDLE_OFFSETS[shape] * np.array([math.cos(outward), math.sin(outward), 0]), heading)
        for height in (0.975, 0.975, 0.88):
            arm.shift((*peg[:2], height) - arm.body(nut)[0], speed=0.15)
        arm.grip(0.8)
        arm.rise()


def single_nut_tasks(shape: str, *robots: str) -> list[Task]:
    """Build the task of fitting one nut, on each of `robots`."""
    noun, nut = f"{shape} nut", f"{shape}_nut"
    return make_tasks(
        f"nut-{shape}",
        robots,
        scene_with(shape),
        f"Slip the {noun} over the {shape} peg, so that it lies on the table, and let go.",
        [
            grasp(noun, nut),
            lift(noun, nut),
            Stage(
                "seat",
                f"The {noun} is {SEATED}.",
                seated(shape),
                category="relation",
                precise=True,
                target=nut,
                while_settling=True,
            ),
        ],
        partial(fit, [shape]),
        family="nut",
        level=1,
    )


TASKS = [
    *single_nut_tasks("square", "panda", "ur5e", "iiwa"),
    *single_nut_tasks("round", "panda", "sawyer", "kinova"),
    *make_tasks(
        "nut-both",
        ["panda", "sawyer"],
        scene_with(*PEGS),
        "Slip each nut over the peg of its own shape, in any order, so that it lies on the table, and let "
        "go.",
        one_by_one(
            "seat", "nuts", SEATED, [seated(shape) for shape in PEGS], precise=True, while_settling=True
        ),
        partial(fit, list(PEGS)),
        family="nut",
        level=2,
    ),
]
