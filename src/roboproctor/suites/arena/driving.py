"""A car that cannot move sideways: parking, cones and a trailer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.control.planner import best_of
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.readings import Measured, Reading, under
from roboproctor.sim.stages import apart
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rows, deadline, event, never_touches, polar, put, state, wait
from roboproctor.suites.arena.passages import Passage
from roboproctor.suites.arena.road import BODY, CAR, HITCH, LOCK, MIDDLE, TRAILER, WHEELBASE, steer_at

if TYPE_CHECKING:
    from roboproctor.suites.arena.car import Road

_BAY, _DOCK, _FINISH = (0.5, 0.24), (0.4, 0.27), (0.6, 0.5)
_CONES, _SLALOM_SECONDS = 5, 12


def _corners(world: Any, body: str, half: tuple[float, float], ahead: float) -> list[Floats]:
    frame = world.data.body(body)
    return [
        frame.xpos + frame.xmat.reshape(3, 3) @ (ahead + x * half[0], y * half[1], 0)
        for x, y in product((-1, 1), repeat=2)
    ]


def _overhang(world: Any, bay: str, half: tuple[float, float], *points: str | Floats) -> float:
    """How far the outermost of some points is outside a painted rectangle. Negative if all are over it."""
    return float(max((np.abs(world.seen_from(bay, point)[:2]) - half).max() for point in points))


def _axle_in(body: str, half: tuple[float, float]) -> Measured:
    what = "how far the axle's middle is outside the bay"
    return Measured(lambda w: [under(what, _overhang(w, "bay", half, body), 0)])


def _stopped_in(bay: str, half: tuple[float, float], body: str = "car") -> Measured:
    outline = (BODY, MIDDLE) if body == "car" else ((0.27, BODY[1]), 0.03)

    @Measured
    def stopped(world: Any) -> Iterator[Reading]:
        corners = _corners(world, body, *outline)
        yield under(f"how far a corner of the {body} sticks out", _overhang(world, bay, half, *corners), 0)
        yield under("the car's speed", world.speed("car"), 0.03, "m/s")

    return stopped


_PARKED, _FINISHED = _stopped_in("bay", _BAY), _stopped_in("finish", _FINISH)


def _street(s: "Road") -> None:
    s.room((2, 0), (6, 6), 2)
    if s.version > 1:
        s.overlook((2.3, 0), 5.5, first=True)
        x, y = s.uniform(1.6, 3.4), s.sign() * s.uniform(0.55, 0.95)
    else:
        s.overlook((1.6, -0.3), 4, first=True)
        x, y = s.uniform(1.5, 2.1), -s.uniform(0.55, 0.75)
    gap, side = s.uniform(1.22, 1.32), math.copysign(1, y)
    s.mark("bay", (x, y, 0), _BAY)
    s.block(s.body("kerb", (2, y + side * _BAY[1] + side * 0.43, 0)), (4, 0.4, 0.04), "wall")
    for name, way, colour in (("ahead", 1, "red"), ("behind", -1, "white")):
        s.parked(name, (x + way * (gap / 2 + BODY[0]) - MIDDLE, y), 0, colour)


def _roll(world: Any, speed: float, steering: float, done: Any) -> Rows:
    yield from [np.array([0, steering])] * 20
    for _ in range(500):
        if done():
            break
        yield np.array([speed, steering])


def _park(world: Any) -> Rows:
    bay, radius = world.position("bay"), WHEELBASE / math.tan(LOCK)
    out = -math.copysign(1, bay[1])  # Along y, from the bay to the road.

    def attempt(end: float, aside: float) -> Rows:
        """Two arcs at full lock, from `aside` of the bay's middle to `end` along it."""
        swing = math.acos(1 - aside / (2 * radius))
        start = bay + (end + 2 * radius * math.sin(swing), out * aside, 0)
        while (left := start[0] - world.position("car")[0]) > 0.004:
            yield np.array([min(0.6, 2 * left + 0.03), steer_at(world, start + (0.5 - left, 0, 0))])
        yield from _roll(world, -0.2, -out * LOCK, lambda: out * world.heading("car") > swing)
        yield from _roll(world, -0.2, out * LOCK, lambda: out * world.heading("car") < 0.015)
        yield from _roll(world, 0.2, 0, lambda: world.position("car")[0] > bay[0] - MIDDLE - 0.01)
        yield from wait(world, 0.5)

    def careful(rows: Rows) -> Rows:
        for row in rows:
            if world.touching("car") - {"floor"}:
                return
            yield row

    tries = (careful(attempt(*plan)) for plan in product((-0.43, -0.46, -0.4), (0.5, 0.45, 0.55)))
    yield from best_of(world, tries, lambda w: not _PARKED(w))


def _cones(s: "Road") -> None:
    s.room((4.5, 0), (9, 9), 2)
    s.overlook(*(((5.5, 0), 12) if s.version > 1 else ((4.8, 0), 10)))
    x, side = s.uniform(0, 0.4), s.sign()
    for index in range(_CONES):
        x, side = x + s.uniform(1.3, 1.7), -side
        colour = "red" if side > 0 else "yellow"
        cone = s.body(f"cone{index}", (x, s.uniform(-0.2, 0.2), 0), 0 if side > 0 else math.pi)
        for level in range(4):
            s.rod(
                cone,
                (0, 0, 0.06 * level),
                (0, 0, 0.06 * level + 0.06),
                0.07 - 0.015 * level,
                "white" if level == 2 else colour,
            )
        _beside(index).watch(s)
    ahead, aside = (
        (s.uniform(1.9, 2.9), s.uniform(-0.7, 0.7)) if s.version > 1 else (1.8, s.uniform(-0.3, 0.3))
    )
    s.mark("finish", (x + ahead, aside, 0), _FINISH)


def _beside(index: int) -> Passage:
    """The metre of floor on a cone's proper side, which the cone's own y axis points to."""

    def locate(world: Any) -> Floats:
        along = world.position("car")[0] - world.position(f"cone{index}")[0]
        return np.array([along, world.seen_from(f"cone{index}", "car")[1] - 0.5, 0])

    return Passage(Crossing("the car", f"the lane at cone {index + 1}", (0.5, math.inf), 0.15), locate)


def _round(index: int) -> Stage:
    condition = (
        f"The middle of the rear axle passes cone {index + 1} on its proper side and within 1 m, from 15 cm "
        "before it in x to 15 cm past it."
    )
    return event(f"cone-{index + 1}", "body", condition, Measured(_beside(index).readings))


def _slalom(world: Any) -> Rows:
    gates = [
        world.position(f"cone{i}") + polar(0.42, world.heading(f"cone{i}") + math.pi / 2)
        for i in range(_CONES)
    ]
    finish = world.position("finish")
    xs, ys, _ = np.array([(0, 0, 0), *gates, finish - (0.6, 0, 0), finish + (2, 0, 0)]).T
    while (left := finish[0] - MIDDLE - (x := world.position("car")[0])) > 0.03:
        part = np.interp(x + 0.4, xs, range(len(xs)))
        y = np.interp(part - math.sin(math.tau * part) / math.tau * 0.6, range(len(xs)), ys)
        yield np.array([min(1.4, 2 * left + 0.05), steer_at(world, np.array([x + 0.45, y, 0]))])
    yield from wait(world, 0.5)


def _yard(s: "Road") -> None:
    s.room((-2, 0), (6, 6), 2)
    s.overlook((-2, 0), 6, first=True)
    s.trailer(s.uniform(-0.2, 0.2))
    side = s.sign()
    heading = -side * s.uniform(0.5, 0.9)
    bay = s.mark("bay", (-s.uniform(3.6, 4.2), side * s.uniform(1.1, 1.6), 0), _DOCK, heading)
    dock = s.body("dock", bay.pos, heading)
    s.block(dock, (0.15, 0.6, 0.15), "wall", (-_DOCK[0] - 0.2, 0, 0))
    for edge in (-1, 1):
        s.block(dock, (_DOCK[0], 0.12, 0.1), "wood", (-0.05, edge * (_DOCK[1] + 0.2), 0))


def _reverse(world: Any) -> Rows:
    while (left := world.seen_from("bay", "trailer")[0] + 0.03) > 0.01:
        aim = world.position("bay") + polar(left - 0.9, world.heading("bay"))
        x, y, _ = world.seen_from("trailer", aim)
        # A trailer follows an arc of curvature k when the hitch stands at about -k times its length.
        wanted = np.clip(-(TRAILER + HITCH) * 2 * y / (x * x + y * y), -0.55, 0.55)
        hitch = world.joint("hitch")
        steady = -WHEELBASE * math.sin(hitch) / (TRAILER + HITCH * math.cos(hitch))
        yield np.array([-min(0.35, 1.5 * left + 0.03), math.atan(steady + 2.5 * (wanted - hitch))])
    yield from wait(world, 0.5)


TASKS = [
    CAR.task(
        "car-park",
        "Park in the green bay between the two parked cars, without touching them or the kerb.",
        _street,
        _park,
        [
            event(
                "enter",
                "body",
                "The middle of the car's rear axle is over the bay.",
                _axle_in("car", _BAY),
            ),
            state(
                "park",
                "relation",
                "All four corners of its body are over the bay, and it is slower than 3 cm/s.",
                _PARKED,
            ),
        ],
        [
            never_touches(
                "bump",
                "The car touches another car, the kerb or a wall.",
                "car",
                "ahead",
                "behind",
                "kerb",
                "walls",
            )
        ],
        version=2,
    ),
    CAR.task(
        "car-slalom",
        f"Drive the slalom and stop in the green box, within {_SLALOM_SECONDS} s. Pass each red cone on its "
        "+y side, and each yellow one on its -y side.",
        _cones,
        _slalom,
        [
            *map(_round, range(_CONES)),
            state(
                "stop",
                "body",
                "All four corners of the car's body are over the box, and it is slower than 3 cm/s.",
                _FINISHED,
            ),
        ],
        [
            never_touches(
                "cone", "The car touches a cone.", "car", *(f"cone{index}" for index in range(_CONES))
            ),
            deadline(
                _SLALOM_SECONDS,
                "a corner of the car is not over the box, or the car moves at 3 cm/s or more",
                _FINISHED,
            ),
        ],
        horizon=60,
        version=2,
    ),
    CAR.task(
        "car-reverse-trailer",
        "Back the orange trailer into the green bay of the loading dock.",
        _yard,
        _reverse,
        [
            event(
                "back-up",
                "body",
                "The middle of the trailer's axle is within 1.5 m of the bay's.",
                Measured(
                    lambda w: [under("the trailer's distance from the bay", apart(w, "trailer", "bay"), 1.5)]
                ),
            ),
            event("enter", "relation", "It is over the bay.", _axle_in("trailer", _DOCK)),
            state(
                "dock",
                "relation",
                "All four corners of the trailer's box are over the bay, and the car is slower than 3 cm/s.",
                _stopped_in("bay", _DOCK, "trailer"),
            ),
        ],
        [
            Rule(
                "jackknife",
                "The hitch bends by over 60 degrees.",
                lambda w: abs(w.joint("hitch")) > math.pi / 3,
            ),
            replace(
                never_touches(
                    "bump", "The car or the trailer touches the dock or a wall.", "car", "dock", "walls"
                ),
                example=put("car", (3.5, 0, 0.07)),
            ),
        ],
        version=2,
    ),
]
