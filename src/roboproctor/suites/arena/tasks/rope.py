"""Weaving a rope between posts."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import state
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.readings import Measured, Reading, holds, under
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import LET_GO, apart, grasp, released
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

_LINKS, _LINK, _ROPE = 16, 0.04, 0.005
_POSTS, _POST_HEIGHT = {"red": 0, "blue": 1}, 0.045


def _rope_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.52, 0, 0.03), 1.05 if scene.version == 1 else 1.2)
    scene.gripper((0.35, 0, 0.3))
    shift, splay = np.zeros(3), 0.9
    if scene.version > 1:
        shift[:2], splay = (scene.uniform(-0.07, 0.02), scene.uniform(-0.14, 0.08)), scene.uniform(0.8, 1.0)
    anchor = shift + (0.52, -0.3, _ROPE + 0.001)
    scene.block(scene.body("cleat", anchor * (1, 1, 0)), (0.025, 0.012, 0.012), "slate", (0, -0.015, 0))
    side = scene.sign()
    link, heading = None, math.pi / 2 + side * splay
    bend = -side * scene.uniform(0.075, 0.09)  # It lies in a bow, to one side of the posts.
    for index in range(_LINKS):
        link = scene.body(
            f"rope{index}", (_LINK, 0, 0) if index else anchor, bend if index else heading, link
        )
        scene.joint(link, "hinge", (0, 0, 1), damping=0.0002, armature=0.00002)
        scene.joint(link, "hinge", (0, 1, 0), f"rope{index}_up", damping=0.0002, armature=0.00002)
        scene.rod(
            link,
            (0, 0, 0),
            (_LINK, 0, 0),
            _ROPE,
            "white" if index % 2 else "yellow",
            "capsule",
            mass=0.004,
            friction=(0.5, 0, 0),
            priority=1,
        )
    knob = scene.body("knob", (_LINK + 0.01, 0, 0.012), on=link)
    scene.joint(knob, "ball", (0, 0, 1), damping=0.0005, armature=0.00002)
    scene.shape(knob, "sphere", 0.016, "purple", mass=0.02)
    scene.spec.add_exclude(bodyname1="knob", bodyname2=f"rope{_LINKS - 2}")
    for (colour, index), way in zip(_POSTS.items(), (side, -side), strict=True):
        at = shift + (
            0.52 + way * scene.uniform(0.0, 0.03),
            -0.15 + 0.17 * index + scene.uniform(-0.015, 0.015),
            0,
        )
        post = scene.body(colour, at)
        scene.rod(post, (0, 0, 0), (0, 0, _POST_HEIGHT), 0.01, colour)
        scene.marker(f"{colour}_lane", at + (way * 0.09, 0, 0), (0.08, 0.004), colour=colour)
    if scene.version == 1:
        spot = (scene.uniform(0.47, 0.57), scene.uniform(0.17, 0.2), 0)
    else:  # The rope reaches farther on the side of the last lane.
        spot = (0.52 - side * scene.uniform(-0.05, 0.15), scene.uniform(0.14, 0.2), 0)
    scene.marker("spot", shift + spot, 0.04)


def _crosses(colour: str, world: Any) -> Iterator[Reading]:
    """Yield the conditions for the rope to cross a lane an odd number of times, which a loop does not."""
    lane = f"{colour}_lane"
    points = [world.position_in(lane, f"rope{index}") for index in range(_LINKS)] + [
        world.position_in(lane, "knob")
    ]
    places = [a + (b - a) * a[1] / (a[1] - b[1]) for a, b in pairwise(points) if (a[1] < 0) != (b[1] < 0)]
    if places:
        yield under("how far from the lane's middle the rope passes", min(abs(x) for x, _, _ in places), 0.08)
    crossings = sum(abs(x) < 0.08 and z < 0.03 for x, _, z in places)
    yield holds("it crosses the lane an odd number of times, under 3 cm up", crossings % 2)


@Measured
def _parked(world: Any) -> Iterator[Reading]:
    yield under("the knob's distance from the disc's centre", apart(world, "knob", "spot"), 0.04)
    yield from released(world, "knob", "knob")
    yield holds("the robot does not touch the rope", not world.touches("rope0"))


def _route(world: Any) -> Rows:
    arm = ArmController(world)
    yield from arm.pick(
        world.position("knob") + (0, 0, 0.002), arm.downward_along(world.heading("knob") + math.pi / 2), 0.03
    )
    spot = world.position("spot")
    beside = [(world.position(colour) + 2 * world.position(f"{colour}_lane")) / 3 for colour in _POSTS]
    points = np.array([world.position("rope0"), *beside, spot])
    along = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())

    def laying(share: float) -> tuple[Floats, Floats]:
        """Return the gripper's pose as the rope is laid. What is not yet laid hangs straight down from it."""
        laid = 0.1 + share * (along[-1] - 0.1)
        x, y = (np.interp(laid, along, axis) for axis in points.T[:2])
        return np.array([x, y, max(_LINKS * _LINK - laid, 0.03)]), arm.pose()[1]

    yield from arm.move(laying(0)[0] + (0, 0.1, 0), speed=0.25)
    yield from arm.move(laying(0)[0], speed=0.1, rest=1)
    yield from arm.follow(laying, 6)

    def leave(short: float) -> Rows:
        """Let go `short` metres before the disc, since slack that has bunched up pushes the knob on."""
        yield from arm.move(spot + (0, -short, 0.019))
        yield from arm.grip(1)
        yield from arm.shift((0, 0, 0.1))

    yield from best_of(world, map(leave, (0, 0.025)), lambda w: apart(w, "knob", "spot"), 0.025)


def _press_on_post(world: Any) -> None:
    arm = ArmController(world)
    for row in chain(arm.grip(0), arm.move(world.position("red") + (0, 0, _POST_HEIGHT))):
        if not world.touches("red"):
            world.step(row)


TASKS = [
    UR5E.task(
        "arena/route-rope",
        "Weave the rope past the two posts, so that it lies across the painted lane beside each, and leave "
        "its purple knob on the green disc.",
        _rope_scene,
        _route,
        [
            grasp("knob", "knob"),
            *(
                state(
                    f"{colour}-lane",
                    "material",
                    f"The rope crosses the {colour} lane an odd number of times, under 3 cm above the table.",
                    Measured(partial(_crosses, colour)),
                    after=("grasp",),
                    target="rope0",
                )
                for colour in _POSTS
            ),
            state(
                "park",
                "relation",
                f"The knob's centre is over the disc, and it is {LET_GO}. Nor is the rope touched.",
                _parked,
                while_settling=True,
                after=("grasp",),
                target="knob",
            ),
        ],
        [
            Rule(
                "bump",
                "The robot touches a post.",
                lambda w: any(map(w.touches, _POSTS)),
                example=_press_on_post,
            )
        ],
        version=2,
    ),
]
