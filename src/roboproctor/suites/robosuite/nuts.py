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
from roboproctor.suites.robosuite.define import SceneTerms, tasks

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

PEGS = {"square": "peg1", "round": "peg2"}
HANDLES = {"square": 0.06, "round": 0.066}
TOP, OFF_CENTRE, ABOVE = 0.82, 0.02, 0.03
NOTES = (
    f"The table's top is at z = {TOP}. A square brass peg, 3.2 cm wide, stands at (0.23, 0.1), and a round "
    "steel one, 4 cm across, at (0.23, -0.1). Both reach z = 0.95. A nut is a flat ring, 2 cm thick, with a "
    "handle. The square brass nut's hole is 4.5 cm wide, and the round steel nut's is 6.2 cm across."
)
SEATED = (
    f"around its own peg, with the middle of its hole within {cm(OFF_CENTRE)} of the peg's axis and under "
    f"{cm(ABOVE)} above the table, {LET_GO}"
)


def seated(shape: str) -> Measured:
    noun, nut = f"{shape} nut", f"{shape}_nut"

    def read(world: "MujocoWorld") -> Iterator[Reading]:
        yield at_most(
            f"the {noun}'s distance from its peg's axis", apart(world, nut, PEGS[shape]), OFF_CENTRE
        )
        height = world.position(nut)[2] - TOP
        yield under(f"the {noun}'s height above the table", height, ABOVE)
        yield over(f"the {noun}'s height above the table", height, 0)
        yield from released(world, nut, noun)

    return Measured(read)


def scene(*shapes: str) -> SceneTerms:
    names = tuple((f"{shape.title()}Nut", f"{shape}_nut") for shape in shapes)
    return SceneTerms("NutAssembly", names, NOTES, middle=(0.05, 0, 0.85))


def fit(shapes: list[str], robot: Robot) -> None:
    arm = Handler(robot, height=1.0)
    for shape in shapes:
        nut = f"{shape}_nut"
        position, turned = arm.body(nut)
        handle = rotations.heading(turned)
        arm.pick(
            position + rotations.as_matrix(turned)[:, 0] * HANDLES[shape], handle + math.pi / 2, opening=0.8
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
        arm.over(peg + HANDLES[shape] * np.array([math.cos(outward), math.sin(outward), 0]), heading)
        for height in (0.975, 0.975, 0.88):
            arm.shift((*peg[:2], height) - arm.body(nut)[0], speed=0.15)
        arm.grip(0.8)
        arm.rise()


def one(shape: str, *robots: str) -> list[Task]:
    noun, nut = f"{shape} nut", f"{shape}_nut"
    return tasks(
        f"nut-{shape}",
        robots,
        scene(shape),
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
    *one("square", "panda", "ur5e", "iiwa"),
    *one("round", "panda", "sawyer", "kinova"),
    *tasks(
        "nut-both",
        ["panda", "sawyer"],
        scene(*PEGS),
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
