"""The Go1 quadruped, with joint targets and no gait: walking, getting up, climbing, pushing and crawling."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import event, never_touches, state, teleport
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.control.trot import TrotController
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.geometry import bearing, polar, wrap_angle
from roboproctor.sim.passages import Passage
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.robots import GO1
from roboproctor.sim.stages import apart, shifted
from roboproctor.sim.standing import QUADRUPED_FALL, QUADRUPED_STANDING, quadruped_standing
from roboproctor.sim.task import Stage
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.unitree import QuadrupedScene

_MARK, _ZONE, _TREAD, _GATE = 0.2, 0.2, (0.3, 0.7), 0.5
_TREADS = 3
_TUCKED = np.tile((0, 1.35, -2.7), 4)
_ALONG_STEPS = Passage(
    Crossing("the trunk", "the steps' middle", (_TREAD[1], math.inf), 1.0, _TREADS * _TREAD[0]),
    lambda w: w.position_in("step1", "trunk"),
)
_UNDER_BOARD = Passage(
    Crossing("the trunk", "the gap under the board", (_GATE, 0.28), 0.45),
    lambda w: w.position_in("gate", "trunk"),
)


@Measured
def _on_mark(world: Any) -> Iterator[Reading]:
    yield under("the distance from the disc's middle", apart(world, "trunk", "mark"), _MARK)
    yield from quadruped_standing.read(world)


_ARRIVE = state(
    "arrive",
    "body",
    f"The trunk's centre is over the disc, within {100 * _MARK:g} cm of its middle, and the trunk "
    f"{QUADRUPED_STANDING}.",
    _on_mark,
    dwell=0.5,
)


def _open_floor(scene: "QuadrupedScene", span: float = 5.5) -> None:
    scene.room((1.5, 0), (5.5, 5), 3)
    scene.overview_camera((span / 2 - 1, 0), span)


_WALL = replace(
    never_touches("wall", "The robot touches a wall.", "trunk", "walls"),
    example=teleport("trunk", (-4, 0, 0.3)),
)


def _walk_scene(scene: "QuadrupedScene") -> None:
    _open_floor(scene)
    scene.marker("mark", polar(scene.uniform(2.2, 3), scene.uniform(-0.9, 0.9)), _MARK)


def _stand_still(trot: TrotController) -> Rows:
    yield from trot.halt()
    yield from wait(trot.world, _ARRIVE.dwell)


def _walk(world: Any) -> Rows:
    trot = TrotController(world)
    yield from trot.walk_to(world.position("mark"))
    yield from _stand_still(trot)


def _fallen_scene(scene: "QuadrupedScene") -> None:
    _open_floor(scene, 3.5)
    over = rotations.compose(
        rotations.from_rotvec((0, 0, scene.uniform(-1, 1))),
        rotations.from_rotvec((math.pi + scene.uniform(-0.2, 0.2), 0, 0)),
    )
    scene.place_robot("", (0, 0, 0.13, *over))
    for leg in ("FR", "FL", "RR", "RL"):
        scene.start_angles |= {
            f"{leg}_hip": scene.uniform(-0.4, 0.4),
            f"{leg}_thigh": scene.uniform(0.4, 1.6),
            f"{leg}_calf": scene.uniform(-2.4, -1.3),
        }
    scene.marker("mark", polar(scene.uniform(1, 1.4), scene.uniform(-1, 1)), _MARK)
    scene.notes.append("Here it starts on its back, and may face another way.")


def _get_up(world: Any) -> Rows:
    generator = np.random.default_rng(0)

    def blend(end: Any, seconds: float) -> Rows:
        yield from np.linspace(world.hold(), end, round(seconds * world.control_hz))

    def roll() -> Rows:
        """Try to roll over by two random poses, in which each rear leg copies the front leg on its side."""
        for pose in generator.uniform((-0.8, 0.5, -2.7), (0.8, 4.2, -0.9), (2, 2, 3)):
            yield from blend(np.tile(pose.ravel(), 2), 0.5)
        yield from blend(_TUCKED, 0.5)
        yield from wait(world, 0.4)

    yield from blend(_TUCKED, 0.6)
    for _ in range(4):
        if world.tilt("trunk") > 0.3:
            yield from best_of(world, (roll() for _ in range(60)), lambda w: w.tilt("trunk"), 0.3)
    yield from blend(world.stance, 1.0)
    yield from wait(world, 0.7)
    yield from _walk(world)


def _steps_scene(scene: "QuadrupedScene") -> None:
    _open_floor(scene, 6.5 if scene.version > 1 else 5.5)
    heading, rise = scene.uniform(-0.35, 0.35), scene.uniform(0.05, 0.075)
    start = polar(scene.uniform(1, 1.4), scene.uniform(-0.25, 0.25))
    for index, level in enumerate((1, 2, 1)):
        tread = scene.body(
            f"step{index}", start + polar(2 * _TREAD[0] * index, heading, level * rise), heading
        )
        scene.box(tread, (*_TREAD, level * rise / 2), "wood", (0, 0, -level * rise / 2))
        for edge in (-1, 1):
            scene.box(
                tread, (0.015, _TREAD[1], 0.001), "yellow", (edge * (_TREAD[0] - 0.015), 0, 0), solid=False
            )
    _ALONG_STEPS.add_to(scene, since=2)
    _mark_beyond(scene, start + polar(2.25, heading), heading)


def _mark_beyond(scene: "QuadrupedScene", nearest: Floats, heading: float) -> None:
    """Paint the disc past an obstacle: at `nearest`, or farther along `heading` and to either side."""
    if scene.version > 1:
        nearest = (
            nearest
            + polar(scene.uniform(0, 0.9), heading)
            + polar(scene.uniform(-1, 1), heading + math.pi / 2)
        )
    scene.marker("mark", nearest, _MARK)


def _on_step(name: str, index: int, which: str, wholly: bool = False) -> Stage:
    @Measured
    def on(world: Any) -> Iterator[Reading]:
        outside = (np.abs(world.position_in(f"step{index}", "trunk")[:2]) - _TREAD).max()
        yield under("how far the trunk's centre is outside the step", outside, 0)
        yield holds("the robot touches the step", world.touches(f"step{index}"))
        if wholly:
            yield holds("the robot is off the floor", not world.touches("floor"))

    condition = f"The trunk's centre is above the {which} step, and the robot touches that step"
    return event(name, "body", condition + (" but not the floor." if wholly else "."), on)


def _cross(world: Any) -> Rows:
    heading = world.heading("step0")

    def terrain(point: Any) -> float:
        treads = (f"step{index}" for index in range(_TREADS))
        below = (tread for tread in treads if (np.abs(world.position_in(tread, point)[:2]) < _TREAD).all())
        return max((world.position(tread)[2] for tread in below), default=0.0)

    def attempt(speed: float, lift: float) -> Rows:
        trot = TrotController(world, 0.29, lift, terrain)
        yield from trot.walk_to(world.position("step0") - polar(0.7, heading), heading, near=0.2)
        for index in range(_TREADS):
            yield from trot.walk_to(world.position(f"step{index}") + polar(0.3, heading), heading, speed, 0.3)
        yield from trot.walk_to(
            world.position(f"step{_TREADS - 1}") + polar(0.85, heading), heading, speed, 0.25
        )
        yield from trot.walk_to(world.position("mark"), None, speed)
        yield from _stand_still(trot)

    yield from best_of(
        world, (attempt(*style) for style in product((0.4, 0.5, 0.3), (0.1, 0.12))), lambda w: not _on_mark(w)
    )


def _box_scene(scene: "QuadrupedScene") -> None:
    _open_floor(scene, 7 if scene.version > 1 else 5.5)
    if scene.version > 1:
        at = polar(scene.uniform(1, 1.7), scene.uniform(-0.9, 0.9))
        heading = bearing(at) + scene.uniform(-0.5, 0.5)
    else:
        at, heading = polar(scene.uniform(1, 1.3), scene.uniform(-0.4, 0.4)), scene.uniform(-0.5, 0.5)
    box = scene.free_body("box", at, heading + scene.uniform(-0.15, 0.15))
    scene.block(box, (0.22, 0.3, 0.18), "wood", mass=4, friction=(0.35, 0.005, 0.0001), priority=1)
    scene.block(box, (0.222, 0.03, 0.181), "brown", solid=False)
    scene.marker("zone", at + polar(scene.uniform(1.3, 1.7), heading), 0.55)
    scene.notes.append("The box weighs 4 kg.")


@Measured
def _box_placed(world: Any) -> Iterator[Reading]:
    yield under("the box's distance from the circle's middle", apart(world, "box", "zone"), _ZONE)
    yield under("its tilt", world.tilt("box"), math.radians(10), "rad")
    yield under("its speed", world.speed("box"), 0.05, "m/s")


def _push(world: Any) -> Rows:
    trot, zone = TrotController(world), world.position("zone")
    heading = bearing(zone - world.position("box"))
    yield from trot.walk_to(world.position("box") - polar(0.7, heading), heading)

    def attempt(gain: float, speed: float) -> Rows:
        pusher = TrotController(world)
        for _ in range(900):
            ahead, left, _ = world.position_in("box", zone)
            if ahead < 0.03:
                break
            # Pushing off its middle turns the box towards the zone.
            aside = (
                np.clip(-gain * math.atan2(left, ahead + 0.2), -0.12, 0.12)
                - world.position_in("box", "trunk")[1]
            )
            askew = wrap_angle(world.heading("box") - world.heading("trunk"))
            yield pusher.walk((speed, np.clip(2.5 * aside, -0.2, 0.2)), 1.5 * askew)
        yield from pusher.halt()

    yield from trot.halt()
    tries = (attempt(*style) for style in product((0.3, 0.15, 0.6), (0.3, 0.22)))
    yield from best_of(world, tries, lambda w: apart(w, "box", "zone"), 0.75 * _ZONE)


def _bar_scene(scene: "QuadrupedScene") -> None:
    _open_floor(scene, 6.5 if scene.version > 1 else 4.5)
    heading, clear = scene.uniform(-0.5, 0.5), scene.uniform(0.285, 0.31)
    farthest, widest = (2, 0.6) if scene.version > 1 else (1.5, 0.35)
    gate = scene.body("gate", polar(scene.uniform(1.2, farthest), scene.uniform(-widest, widest)), heading)
    for side in (-1, 1):
        scene.block(gate, (0.03, 0.03, 0.25), "white", (0, side * (_GATE + 0.03), 0))
    scene.block(gate, (0.12, _GATE, 0.015), "red", (0, 0, clear))
    _UNDER_BOARD.add_to(scene, since=2)
    _mark_beyond(scene, gate.pos + polar(1.1, heading), heading)
    scene.notes.append(
        "The red board is 28 to 31 cm above the floor. As the robot stands, its back is at about 34 cm."
    )


def _crawl(world: Any) -> Rows:
    trot, gate, heading = TrotController(world), world.position("gate"), world.heading("gate")
    yield from trot.walk_to(gate - polar(0.75, heading), heading, near=0.12)
    trot.height, trot.lift = 0.18, 0.05
    yield from (trot.walk() for _ in range(50))
    yield from trot.walk_to(gate + polar(0.65, heading), heading, 0.3)
    trot.height = 0.28
    yield from trot.walk_to(world.position("mark"))
    yield from _stand_still(trot)


TASKS = [
    GO1.task(
        "arena/quadruped-walk",
        "Walk to the green disc, and stand on it.",
        _walk_scene,
        _walk,
        [
            event(
                "set-off",
                "body",
                "The trunk is 1 m from where it started, measured horizontally.",
                Measured(
                    lambda w: [over("the distance from the start", math.hypot(*w.moved("trunk")[:2]), 1)]
                ),
            ),
            _ARRIVE,
        ],
        [QUADRUPED_FALL],
        family="arena/walk",
        version=2,
    ),
    GO1.task(
        "arena/quadruped-get-up",
        "The robot has fallen on its back. Get up, and go and stand on the green disc.",
        _fallen_scene,
        _get_up,
        [
            event(
                "roll-over",
                "body",
                "The trunk tilts by under 30 degrees from upright.",
                Measured(lambda w: [under("the trunk's tilt", w.tilt("trunk"), math.pi / 6, "rad")]),
                dwell=0.3,
            ),
            event("stand", "body", f"The trunk {QUADRUPED_STANDING}.", quadruped_standing, dwell=0.3),
            _ARRIVE,
        ],
        [_WALL],
        version=2,
    ),
    GO1.task(
        "arena/quadruped-steps",
        "Walk up the steps and down the other side, and stand on the green disc.",
        _steps_scene,
        _cross,
        [
            _on_step("climb", 0, "first"),
            _on_step("top", 1, "top", wholly=True),
            _on_step("descend", 2, "last"),
            event(
                "cross",
                "body",
                "The trunk's centre has gone from 10 cm before the first step to 10 cm past the last, "
                "without leaving them by a side.",
                Measured(_ALONG_STEPS.readings),
            ),
            _ARRIVE,
        ],
        [QUADRUPED_FALL],
        version=2,
    ),
    GO1.task(
        "arena/quadruped-push-box",
        "Push the box to the middle of the green circle.",
        _box_scene,
        _push,
        [
            event(
                "reach",
                "body",
                "The robot touches the box.",
                Measured(lambda w: [holds("the robot touches the box", w.touches("box"))]),
                target="box",
            ),
            shifted("box", "box", 0.5),
            state(
                "place",
                "relation",
                "The box is upright to 10 degrees, slower than 5 cm/s, and centred on the circle to "
                f"{100 * _ZONE:g} cm.",
                _box_placed,
                target="box",
                while_settling=True,
            ),
        ],
        [QUADRUPED_FALL],
        version=2,
    ),
    GO1.task(
        "arena/quadruped-crawl",
        "Crawl under the red board without touching it, and stand on the green disc.",
        _bar_scene,
        _crawl,
        [
            event(
                "crouch",
                "body",
                "The trunk's centre is under 23 cm high.",
                Measured(lambda w: [under("the trunk's height", w.position("trunk")[2], 0.23)]),
            ),
            event(
                "pass",
                "body",
                "It goes under the board, between the posts, from 45 cm before the board's middle, on the -x "
                "side, to 45 cm past it.",
                Measured(_UNDER_BOARD.readings),
            ),
            _ARRIVE,
        ],
        [QUADRUPED_FALL, never_touches("bump", "The robot touches the board or its posts.", "trunk", "gate")],
        version=2,
    ),
]
