"""The Go1, with joint targets and no gait."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.stages import apart, shifted
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import (
    Rig,
    Rows,
    bearing,
    event,
    never_touches,
    polar,
    put,
    state,
    wait,
    wrapped,
)
from roboproctor.suites.arena.passages import Passage
from roboproctor.suites.arena.trot import Trot

if TYPE_CHECKING:
    from roboproctor.suites.arena.legged import QuadrupedScene

GO1 = Rig("Unitree Go1", "quadruped", "legged.QuadrupedScene")
_MARK, _ZONE, _TREAD, _GATE = 0.2, 0.2, (0.3, 0.7), 0.5
_TREADS = 3
_TUCKED = np.tile((0, 1.35, -2.7), 4)
_FALL = Rule(
    "fall",
    "The trunk tilts by over 60 degrees, or touches the floor.",
    lambda w: w.tilt("trunk") > math.pi / 3 or "trunk" in w.touching("floor"),
)
_STANDING = "stands: it is over 22 cm high, tilted under 15 degrees, and slower than 10 cm/s"
_ALONG_STEPS = Passage(
    Crossing("the trunk", "the steps' middle", (_TREAD[1], math.inf), 1.0, _TREADS * _TREAD[0]),
    lambda w: w.seen_from("step1", "trunk"),
)
_UNDER_BOARD = Passage(
    Crossing("the trunk", "the gap under the board", (_GATE, 0.28), 0.45),
    lambda w: w.seen_from("gate", "trunk"),
)


@Measured
def _stands(world: Any) -> Iterator[Reading]:
    yield over("the trunk's height", world.position("trunk")[2], 0.22)
    yield under("its tilt", world.tilt("trunk"), math.radians(15), "rad")
    yield under("its speed", world.speed("trunk"), 0.1, "m/s")


@Measured
def _on_mark(world: Any) -> Iterator[Reading]:
    yield under("the distance from the disc's middle", apart(world, "trunk", "mark"), _MARK)
    yield from _stands.read(world)


_ARRIVE = state(
    "arrive",
    "body",
    f"The trunk's centre is over the disc, within {100 * _MARK:g} cm of its middle, and the trunk "
    f"{_STANDING}.",
    _on_mark,
    dwell=0.5,
)


def _yard(s: "QuadrupedScene", span: float = 5.5) -> None:
    s.room((1.5, 0), (5.5, 5), 3)
    s.overlook((span / 2 - 1, 0), span)


_WALL = replace(
    never_touches("wall", "The robot touches a wall.", "trunk", "walls"), example=put("trunk", (-4, 0, 0.3))
)


def _walk_scene(s: "QuadrupedScene") -> None:
    _yard(s)
    s.mark("mark", polar(s.uniform(2.2, 3), s.uniform(-0.9, 0.9)), _MARK)


def _stand_still(trot: Trot) -> Rows:
    yield from trot.halt()
    yield from wait(trot.world, _ARRIVE.dwell)


def _walk(world: Any) -> Rows:
    trot = Trot(world)
    yield from trot.go(world.position("mark"))
    yield from _stand_still(trot)


def _fallen_scene(s: "QuadrupedScene") -> None:
    _yard(s, 3.5)
    over = rotations.compose(
        rotations.from_rotvec((0, 0, s.uniform(-1, 1))),
        rotations.from_rotvec((math.pi + s.uniform(-0.2, 0.2), 0, 0)),
    )
    s.enter("", (0, 0, 0.13, *over))
    for leg in ("FR", "FL", "RR", "RL"):
        s.posture |= {
            f"{leg}_hip": s.uniform(-0.4, 0.4),
            f"{leg}_thigh": s.uniform(0.4, 1.6),
            f"{leg}_calf": s.uniform(-2.4, -1.3),
        }
    s.mark("mark", polar(s.uniform(1, 1.4), s.uniform(-1, 1)), _MARK)
    s.notes.append("Here it starts on its back, and may face another way.")


def _get_up(world: Any) -> Rows:
    generator = np.random.default_rng(0)

    def blend(end: Any, seconds: float) -> Rows:
        yield from np.linspace(world.hold(), end, round(seconds * world.control_hz))

    def roll() -> Rows:
        """Two poses drawn at random, the same for a front leg and the one behind it."""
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


def _steps_scene(s: "QuadrupedScene") -> None:
    _yard(s, 6.5 if s.version > 1 else 5.5)
    heading, rise = s.uniform(-0.35, 0.35), s.uniform(0.05, 0.075)
    start = polar(s.uniform(1, 1.4), s.uniform(-0.25, 0.25))
    for index, level in enumerate((1, 2, 1)):
        tread = s.body(f"step{index}", start + polar(2 * _TREAD[0] * index, heading, level * rise), heading)
        s.box(tread, (*_TREAD, level * rise / 2), "wood", (0, 0, -level * rise / 2))
        for edge in (-1, 1):
            s.box(tread, (0.015, _TREAD[1], 0.001), "yellow", (edge * (_TREAD[0] - 0.015), 0, 0), solid=False)
    _ALONG_STEPS.watch(s)
    _mark_beyond(s, start + polar(2.25, heading), heading)


def _mark_beyond(s: "QuadrupedScene", nearest: Floats, heading: float) -> None:
    """Paint the disc past an obstacle: at `nearest`, or farther along `heading` and to either side."""
    if s.version > 1:
        nearest = nearest + polar(s.uniform(0, 0.9), heading) + polar(s.uniform(-1, 1), heading + math.pi / 2)
    s.mark("mark", nearest, _MARK)


def _on_step(name: str, index: int, which: str, wholly: bool = False) -> Stage:
    @Measured
    def on(world: Any) -> Iterator[Reading]:
        outside = (np.abs(world.seen_from(f"step{index}", "trunk")[:2]) - _TREAD).max()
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
        below = (tread for tread in treads if (np.abs(world.seen_from(tread, point)[:2]) < _TREAD).all())
        return max((world.position(tread)[2] for tread in below), default=0.0)

    def attempt(speed: float, lift: float) -> Rows:
        trot = Trot(world, 0.29, lift, terrain)
        yield from trot.go(world.position("step0") - polar(0.7, heading), heading, near=0.2)
        for index in range(_TREADS):
            yield from trot.go(world.position(f"step{index}") + polar(0.3, heading), heading, speed, 0.3)
        yield from trot.go(world.position(f"step{_TREADS - 1}") + polar(0.85, heading), heading, speed, 0.25)
        yield from trot.go(world.position("mark"), None, speed)
        yield from _stand_still(trot)

    yield from best_of(
        world, (attempt(*style) for style in product((0.4, 0.5, 0.3), (0.1, 0.12))), lambda w: not _on_mark(w)
    )


def _box_scene(s: "QuadrupedScene") -> None:
    _yard(s, 7 if s.version > 1 else 5.5)
    if s.version > 1:
        at = polar(s.uniform(1, 1.7), s.uniform(-0.9, 0.9))
        heading = bearing(at) + s.uniform(-0.5, 0.5)
    else:
        at, heading = polar(s.uniform(1, 1.3), s.uniform(-0.4, 0.4)), s.uniform(-0.5, 0.5)
    box = s.loose("box", at, heading + s.uniform(-0.15, 0.15))
    s.block(box, (0.22, 0.3, 0.18), "wood", mass=4, friction=(0.35, 0.005, 0.0001), priority=1)
    s.block(box, (0.222, 0.03, 0.181), "brown", solid=False)
    s.mark("zone", at + polar(s.uniform(1.3, 1.7), heading), 0.55)
    s.notes.append("The box weighs 4 kg.")


@Measured
def _box_placed(world: Any) -> Iterator[Reading]:
    yield under("the box's distance from the circle's middle", apart(world, "box", "zone"), _ZONE)
    yield under("its tilt", world.tilt("box"), math.radians(10), "rad")
    yield under("its speed", world.speed("box"), 0.05, "m/s")


def _push(world: Any) -> Rows:
    trot, zone = Trot(world), world.position("zone")
    heading = bearing(zone - world.position("box"))
    yield from trot.go(world.position("box") - polar(0.7, heading), heading)

    def attempt(gain: float, speed: float) -> Rows:
        pusher = Trot(world)
        for _ in range(900):
            ahead, left, _ = world.seen_from("box", zone)
            if ahead < 0.03:
                break
            # Pushing off its middle turns the box towards the zone.
            aside = (
                np.clip(-gain * math.atan2(left, ahead + 0.2), -0.12, 0.12)
                - world.seen_from("box", "trunk")[1]
            )
            askew = wrapped(world.heading("box") - world.heading("trunk"))
            yield pusher.walk((speed, np.clip(2.5 * aside, -0.2, 0.2)), 1.5 * askew)
        yield from pusher.halt()

    yield from trot.halt()
    tries = (attempt(*style) for style in product((0.3, 0.15, 0.6), (0.3, 0.22)))
    yield from best_of(world, tries, lambda w: apart(w, "box", "zone"), 0.75 * _ZONE)


def _bar_scene(s: "QuadrupedScene") -> None:
    _yard(s, 6.5 if s.version > 1 else 4.5)
    heading, clear = s.uniform(-0.5, 0.5), s.uniform(0.285, 0.31)
    farthest, widest = (2, 0.6) if s.version > 1 else (1.5, 0.35)
    gate = s.body("gate", polar(s.uniform(1.2, farthest), s.uniform(-widest, widest)), heading)
    for side in (-1, 1):
        s.block(gate, (0.03, 0.03, 0.25), "white", (0, side * (_GATE + 0.03), 0))
    s.block(gate, (0.12, _GATE, 0.015), "red", (0, 0, clear))
    _UNDER_BOARD.watch(s)
    _mark_beyond(s, gate.pos + polar(1.1, heading), heading)
    s.notes.append(
        "The red board is 28 to 31 cm above the floor. As the robot stands, its back is at about 34 cm."
    )


def _crawl(world: Any) -> Rows:
    trot, gate, heading = Trot(world), world.position("gate"), world.heading("gate")
    yield from trot.go(gate - polar(0.75, heading), heading, near=0.12)
    trot.height, trot.lift = 0.18, 0.05
    yield from (trot.walk() for _ in range(50))
    yield from trot.go(gate + polar(0.65, heading), heading, 0.3)
    trot.height = 0.28
    yield from trot.go(world.position("mark"))
    yield from _stand_still(trot)


TASKS = [
    GO1.task(
        "quadruped-walk",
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
        [_FALL],
        family="arena/walk",
        version=2,
    ),
    GO1.task(
        "quadruped-get-up",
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
            event("stand", "body", f"The trunk {_STANDING}.", _stands, dwell=0.3),
            _ARRIVE,
        ],
        [_WALL],
        version=2,
    ),
    GO1.task(
        "quadruped-steps",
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
        [_FALL],
        version=2,
    ),
    GO1.task(
        "quadruped-push-box",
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
        [_FALL],
        version=2,
    ),
    GO1.task(
        "quadruped-crawl",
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
        [_FALL, never_touches("bump", "The robot touches the board or its posts.", "trunk", "gate")],
        version=2,
    ),
]
