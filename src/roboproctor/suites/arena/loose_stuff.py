"""Things with no shape of their own: beads, crumbs and a rope."""

import math
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.planner import best_of
from roboproctor.sim.stages import LET_GO, apart, grasp, let_go
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import UR5E, Rows, bearing, event, polar, state, wait, within
from roboproctor.suites.arena.guide import Guide, forward

if TYPE_CHECKING:
    from roboproctor.suites.arena.arms import Cell

_BEADS, _BEAD = [f"bead{index}" for index in range(12)], 0.008
_BEAKER, _BEAKER_HEIGHT, _BOWL, _BOWL_HEIGHT = 0.02, 0.11, 0.07, 0.05
_CRUMBS, _CRUMB, _PAN = [f"crumb{index}" for index in range(8)], 0.007, (0.06, 0.1)
_LINKS, _LINK, _ROPE = 16, 0.04, 0.005
_POSTS, _POST_HEIGHT = {"red": 0, "blue": 1}, 0.045


def _pour_scene(s: "Cell") -> None:
    s.bench()
    s.watch((0.58, 0, 0.1), 0.95)
    s.gripper((0.45, 0, 0.3), forward(0, 0.4))
    side = s.sign()
    at = np.array([s.uniform(0.58, 0.66), side * s.uniform(0.12, 0.22), 0])
    yaw = bearing(at) + s.uniform(-0.25, 0.25)
    s.tray(s.loose("beaker", at, yaw), (_BEAKER, _BEAKER), _BEAKER_HEIGHT, "sky", 0.006, 0.012, density=500)
    for name, (level, corner) in zip(_BEADS, product(range(3), range(4)), strict=True):
        place = at + polar(0.013, yaw + (corner + 0.5) * math.pi / 2 + 0.3 * level, 0.021 + 0.017 * level)
        s.shape(s.loose(name, place), "sphere", _BEAD, "orange", mass=0.003, condim=1, priority=1)
        s.spec.joint(name).damping[0] = 0.003  # Or they would slide round the bowl for ever.
    s.cup(
        s.body("bowl", (s.uniform(0.5, 0.6), -side * s.uniform(0.08, 0.18), 0)),
        _BOWL,
        _BOWL_HEIGHT,
        "white",
        0.01,
    )


def _in_bowl(world: Any) -> int:
    """Beads that are still in the beaker do not count."""

    def poured(bead: str) -> bool:
        x, y, z = world.seen_from("beaker", bead)
        inside_beaker = max(abs(x), abs(y)) < _BEAKER and 0 < z < _BEAKER_HEIGHT
        return (
            not inside_beaker
            and apart(world, bead, "bowl") < _BOWL
            and world.position(bead)[2] < _BOWL_HEIGHT
        )

    return sum(map(poured, _BEADS))


def _pour(world: Any) -> Rows:
    guide, home, bowl = Guide(world), world.position("beaker"), world.position("bowl")
    heading, hold, dip = world.heading("beaker"), np.array([-0.008, 0, 0.08]), 0.3
    yield from guide.move(home + polar(-0.1, heading, 0.25), forward(heading, dip), rest=0)
    yield from guide.move(home + polar(-0.09, heading, 0.13), forward(heading, dip))
    yield from guide.move(home + polar(hold[0], heading, hold[2]), speed=0.2)
    yield from guide.grip(0)
    yield from guide.shift((0, 0, 0.1))

    def pose(tip: float) -> tuple[Floats, Floats]:
        """With the beaker's lip over the bowl."""
        turned = rotations.as_matrix(
            rotations.compose(rotations.from_turn((0, 0, bearing(bowl))), rotations.from_turn((0, tip, 0)))
        )
        lip = bowl - polar(0.02, bearing(bowl)) + (0, 0, 0.075 + 0.11 * max(0, math.cos(tip)))
        return lip - turned @ ((_BEAKER, 0, _BEAKER_HEIGHT) - hold), forward(bearing(bowl), dip + tip)

    yield from guide.move(*pose(0))
    yield from guide.follow(lambda share: pose(1.3 * share), 1.5)
    yield from guide.follow(lambda share: pose(1.3 + 0.6 * share), 2.5)
    yield from wait(world, 0.8)
    yield from guide.follow(lambda share: pose(1.9 * (1 - share)), 1.5)
    yield from guide.carry("beaker", home + (0, 0, 0.08), rotations.from_turn((0, 0, heading)))
    yield from guide.carry("beaker", home + (0, 0, 0.001), speed=0.15)
    yield from guide.grip(1)
    yield from guide.shift(polar(-0.08, heading, 0.04))


def _sweep_scene(s: "Cell") -> None:
    s.bench()
    s.watch((0.52, 0, 0.05))
    brush = s.tool(
        "brush",
        0.17,
        (0.35, 0, 0.2),
        "The tip is the middle of the brush's lower edge, which lies along its y axis.",
        0.02,
        400,
    )
    s.box(brush, (0.008, 0.05, 0.018), "yellow", (0, 0, -0.018), mass=0.05, friction=(0.6, 0.001, 0.0001))
    s.box(brush, (0.012, 0.054, 0.008), "brown", (0, 0, -0.044), solid=False)
    heading = s.sign() * s.uniform(1.25, 1.85)
    middle = np.array([s.uniform(0.5, 0.56), 0, 0])
    pan = s.body("pan", middle + polar(0.2, heading), heading)
    slope = 0.05  # Its lip lies flush with the table.
    s.box(pan, (_PAN[0] + 0.01, _PAN[1], 0.01), "green", (0, 0, -0.007), (0, -slope, 0))
    s.block(pan, (0.004, _PAN[1], 0.025), "green", (_PAN[0] + 0.01, 0, 0))
    s.rod(pan, (_PAN[0] + 0.01, 0, 0.04), (_PAN[0] + 0.13, 0, 0.05), 0.01, "green")
    for side in (-1, 1):
        s.block(pan, (_PAN[0] + 0.007, 0.004, 0.02), "green", (0.007, side * (_PAN[1] + 0.004), 0))
    cells = s.random.permutation(list(product(np.linspace(-0.14, 0.02, 5), np.linspace(-0.13, 0.13, 7))))
    for name, (along, across) in zip(_CRUMBS, cells, strict=False):
        at = (
            middle
            + polar(along, heading, _CRUMB)
            + polar(across + s.uniform(-0.01, 0.01), heading + math.pi / 2)
        )
        s.box(
            s.loose(name, at, s.uniform(0, math.pi)),
            (_CRUMB,) * 3,
            "red",
            mass=0.004,
            friction=(0.4, 0.001, 0.0001),
        )
    s.notes.append(
        "The arm carries a stiff brush, 10 cm wide, on a spring that gives up to 2 cm. The pan is fixed."
    )


def _unswept(world: Any) -> list[str]:
    return [crumb for crumb in _CRUMBS if not within(world, crumb, "pan", (_PAN[0] + 0.002, _PAN[1]), 0.05)]


def _sweep(world: Any) -> Rows:
    guide, pan = Guide(world), world.position("pan")
    while left := _unswept(world):
        farthest = world.position(min(left, key=lambda crumb: world.seen_from("pan", crumb)[0]))
        across = np.clip(world.seen_from("pan", farthest)[1], -0.04, 0.04)
        end = pan + polar(across, world.heading("pan") + math.pi / 2)
        in_line = abs(world.seen_from("pan", farthest)[1]) < 0.08
        heading = (
            world.heading("pan") if in_line else bearing(end - polar(0.06, world.heading("pan")) - farthest)
        )
        end = end if in_line else end - polar(0.06, world.heading("pan"))
        start = end + polar((farthest - end) @ polar(1, heading) - 0.035, heading, 0.003)
        yield from guide.move(start + (0, 0, 0.05), guide.square_to(heading), rest=0)
        yield from guide.move(start, rest=0)
        yield from guide.move(end + polar(-0.015, heading, 0.004), speed=0.15)
        yield from guide.shift(polar(-0.015, heading, 0.07), rest=0)


def _rope_scene(s: "Cell") -> None:
    s.bench()
    s.watch((0.52, 0, 0.03), 1.05)
    s.gripper((0.35, 0, 0.3))
    anchor = np.array([0.52, -0.3, _ROPE + 0.001])
    s.block(s.body("cleat", anchor * (1, 1, 0)), (0.025, 0.012, 0.012), "slate", (0, -0.015, 0))
    side = s.sign()
    link, heading = None, math.pi / 2 + side * 0.9
    bend = -side * s.uniform(0.075, 0.09)  # It lies in a bow, to one side of the posts.
    for index in range(_LINKS):
        link = s.body(f"rope{index}", (_LINK, 0, 0) if index else anchor, bend if index else heading, link)
        s.joint(link, "hinge", (0, 0, 1), damping=0.0002, armature=0.00002)
        s.joint(link, "hinge", (0, 1, 0), f"rope{index}_up", damping=0.0002, armature=0.00002)
        s.rod(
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
    knob = s.body("knob", (_LINK + 0.01, 0, 0.012), on=link)
    s.joint(knob, "ball", (0, 0, 1), damping=0.0005, armature=0.00002)
    s.shape(knob, "sphere", 0.016, "purple", mass=0.02)
    s.spec.add_exclude(bodyname1="knob", bodyname2=f"rope{_LINKS - 2}")
    for (colour, index), way in zip(_POSTS.items(), (side, -side), strict=True):
        at = (0.52 + way * s.uniform(0.0, 0.03), -0.15 + 0.17 * index + s.uniform(-0.015, 0.015), 0)
        post = s.body(colour, at)
        s.rod(post, (0, 0, 0), (0, 0, _POST_HEIGHT), 0.01, colour)
        s.mark(f"{colour}_lane", np.add(at, (way * 0.09, 0, 0)), (0.08, 0.004), colour=colour)
    s.mark("spot", (s.uniform(0.47, 0.57), s.uniform(0.17, 0.2), 0), 0.04)


def _crosses(world: Any, lane: str) -> bool:
    """An odd number of times, so that a loop laid over it does not count."""
    points = [world.seen_from(lane, f"rope{index}") for index in range(_LINKS)] + [
        world.seen_from(lane, "knob")
    ]
    places = (a + (b - a) * a[1] / (a[1] - b[1]) for a, b in pairwise(points) if (a[1] < 0) != (b[1] < 0))
    return sum(abs(x) < 0.08 and z < 0.03 for x, _, z in places) % 2 == 1


def _route(world: Any) -> Rows:
    guide = Guide(world)
    yield from guide.pick(
        world.position("knob") + (0, 0, 0.002), guide.square_to(world.heading("knob") + math.pi / 2), 0.03
    )
    spot = world.position("spot")
    beside = [(world.position(colour) + 2 * world.position(f"{colour}_lane")) / 3 for colour in _POSTS]
    points = np.array([world.position("rope0"), *beside, spot])
    along = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())

    def laying(share: float) -> tuple[Floats, Floats]:
        """What is not yet laid hangs straight down from the knob."""
        laid = 0.1 + share * (along[-1] - 0.1)
        x, y = (np.interp(laid, along, axis) for axis in points.T[:2])
        return np.array([x, y, max(_LINKS * _LINK - laid, 0.03)]), guide.pose()[1]

    yield from guide.move(laying(0)[0] + (0, 0.1, 0), speed=0.25)
    yield from guide.move(laying(0)[0], speed=0.1, rest=1)
    yield from guide.follow(laying, 6)

    def leave(short: float) -> Rows:
        """Slack that has bunched up pushes the knob on once it is let go."""
        yield from guide.move(spot + (0, -short, 0.019))
        yield from guide.grip(1)
        yield from guide.shift((0, 0, 0.1))

    yield from best_of(world, map(leave, (0, 0.025)), lambda w: apart(w, "knob", "spot"), 0.025)


TASKS = [
    UR5E.task(
        "pour-beads",
        "Pour all the beads from the blue beaker into the white bowl without spilling, and stand the "
        "beaker on the table again.",
        _pour_scene,
        _pour,
        [
            grasp("beaker", "beaker"),
            event(
                "pour-one",
                "material",
                "A bead is out of the beaker, and in the bowl below its rim.",
                lambda w: _in_bowl(w) >= 1,
                target="beaker",
            ),
            state(
                "pour-all",
                "material",
                f"All {len(_BEADS)} are.",
                lambda w: _in_bowl(w) == len(_BEADS),
                target="beaker",
            ),
            state(
                "set-down",
                "relation",
                f"The beaker stands on the table, tilted under 5 degrees, {LET_GO}.",
                lambda w: (
                    w.in_contact("beaker", "table")
                    and w.tilt("beaker") < math.radians(5)
                    and let_go(w, "beaker")
                ),
                target="beaker",
            ),
        ],
        [
            Rule(
                "spill",
                "A bead touches the table or the floor.",
                lambda w: not {*_BEADS}.isdisjoint(w.touching("table") | w.touching("floor")),
            )
        ],
    ),
    UR5E.task(
        "sweep-crumbs",
        "Sweep all the red crumbs into the green dustpan.",
        _sweep_scene,
        _sweep,
        [
            event(
                "sweep-one",
                "material",
                "A crumb's centre is inside the pan.",
                lambda w: len(_unswept(w)) < len(_CRUMBS),
            ),
            event(
                "sweep-half",
                "material",
                f"At least {len(_CRUMBS) // 2} of the {len(_CRUMBS)} are.",
                lambda w: 2 * len(_unswept(w)) <= len(_CRUMBS),
            ),
            state("sweep-all", "material", "All are.", lambda w: not _unswept(w)),
        ],
        [
            Rule(
                "spill",
                "A crumb touches the floor.",
                lambda w: not {*_CRUMBS}.isdisjoint(w.touching("floor")),
            )
        ],
        horizon=120,
    ),
    UR5E.task(
        "route-rope",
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
                    lambda w, colour=colour: _crosses(w, f"{colour}_lane"),
                    after=("grasp",),
                    target="rope0",
                )
                for colour in _POSTS
            ),
            state(
                "park",
                "relation",
                f"The knob's centre is over the disc, and it is {LET_GO}.",
                lambda w: apart(w, "knob", "spot") < 0.04 and let_go(w, "knob"),
                after=("grasp",),
                target="knob",
            ),
        ],
        [Rule("bump", "The robot touches a post.", lambda w: any(map(w.touches, _POSTS)))],
    ),
]
