"""Driving a car that cannot move sideways: parking, a slalom, and reversing a trailer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import deadline, event, never_touches, state, teleport
from roboproctor.sim.control.car import (
    AXLE_TO_MIDDLE,
    HALF_SIZE,
    HITCH_OFFSET,
    MAX_STEERING,
    TRAILER_LENGTH,
    WHEELBASE,
    steer_at,
)
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.geometry import polar
from roboproctor.sim.passages import Passage
from roboproctor.sim.readings import Measured, Reading, under
from roboproctor.sim.robots import CAR
from roboproctor.sim.stages import apart
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.tasks.versions import keep_version_1_start

if TYPE_CHECKING:
    from roboproctor.sim.robots.car import CarScene

_BAY, _DOCK, _FINISH = (0.5, 0.24), (0.4, 0.27), (0.6, 0.5)
_CONES, _SLALOM_SECONDS = 5, 12


def _corners(world: Any, body: str, half: tuple[float, float], ahead: float) -> list[Floats]:
    frame = world.data.body(body)
    return [
        frame.xpos + frame.xmat.reshape(3, 3) @ (ahead + x * half[0], y * half[1], 0)
        for x, y in product((-1, 1), repeat=2)
    ]


def _overhang(world: Any, bay: str, half: tuple[float, float], *points: str | Floats) -> float:
    """Return how far the outermost of some points is outside a painted rectangle: negative if none is."""
    return float(max((np.abs(world.position_in(bay, point)[:2]) - half).max() for point in points))


def _axle_in(body: str, half: tuple[float, float]) -> Measured:
    what = "how far the axle's middle is outside the bay"
    return Measured(lambda w: [under(what, _overhang(w, "bay", half, body), 0)])


def _stopped_in(bay: str, half: tuple[float, float], body: str = "car") -> Measured:
    outline = (HALF_SIZE, AXLE_TO_MIDDLE) if body == "car" else ((0.27, HALF_SIZE[1]), 0.03)

    @Measured
    def stopped(world: Any) -> Iterator[Reading]:
        corners = _corners(world, body, *outline)
        yield under(f"how far a corner of the {body} sticks out", _overhang(world, bay, half, *corners), 0)
        yield under("the car's speed", world.speed("car"), 0.03, "m/s")

    return stopped


_PARKED, _FINISHED = _stopped_in("bay", _BAY), _stopped_in("finish", _FINISH)


def _parking_scene(scene: "CarScene") -> None:
    keep_version_1_start(scene)
    scene.room((2, 0), (6, 6), 2)
    if scene.version > 1:
        scene.overview_camera((2.3, 0), 5.5, first=True)
        x, y = scene.uniform(1.6, 3.4), scene.sign() * scene.uniform(0.55, 0.95)
    else:
        scene.overview_camera((1.6, -0.3), 4, first=True)
        x, y = scene.uniform(1.5, 2.1), -scene.uniform(0.55, 0.75)
    gap, side = scene.uniform(1.22, 1.32), math.copysign(1, y)
    scene.marker("bay", (x, y, 0), _BAY)
    scene.block(scene.body("kerb", (2, y + side * _BAY[1] + side * 0.43, 0)), (4, 0.4, 0.04), "wall")
    for name, way, colour in (("ahead", 1, "red"), ("behind", -1, "white")):
        scene.parked_car(name, (x + way * (gap / 2 + HALF_SIZE[0]) - AXLE_TO_MIDDLE, y), 0, colour)


def _roll(world: Any, speed: float, steering: float, done: Any) -> Rows:
    yield from [np.array([0, steering])] * 20
    for _ in range(500):
        if done():
            break
        yield np.array([speed, steering])


def _park(world: Any) -> Rows:
    bay, radius = world.position("bay"), WHEELBASE / math.tan(MAX_STEERING)
    out = -math.copysign(1, bay[1])  # Along y, from the bay to the road.

    def attempt(end: float, aside: float) -> Rows:
        """Park by two arcs at full lock, from `aside` of the bay's middle to `end` along it."""
        swing = math.acos(1 - aside / (2 * radius))
        start = bay + (end + 2 * radius * math.sin(swing), out * aside, 0)
        while (left := start[0] - world.position("car")[0]) > 0.004:
            yield np.array([min(0.6, 2 * left + 0.03), steer_at(world, start + (0.5 - left, 0, 0))])
        yield from _roll(world, -0.2, -out * MAX_STEERING, lambda: out * world.heading("car") > swing)
        yield from _roll(world, -0.2, out * MAX_STEERING, lambda: out * world.heading("car") < 0.015)
        yield from _roll(world, 0.2, 0, lambda: world.position("car")[0] > bay[0] - AXLE_TO_MIDDLE - 0.01)
        yield from wait(world, 0.5)

    def until_contact(rows: Rows) -> Rows:
        for row in rows:
            if world.touching("car") - {"floor"}:
                return
            yield row

    tries = (until_contact(attempt(*plan)) for plan in product((-0.43, -0.46, -0.4), (0.5, 0.45, 0.55)))
    yield from best_of(world, tries, lambda w: not _PARKED(w))


def _slalom_scene(scene: "CarScene") -> None:
    keep_version_1_start(scene)
    scene.room((4.5, 0), (9, 9), 2)
    scene.overview_camera(*(((5.5, 0), 12) if scene.version > 1 else ((4.8, 0), 10)))
    x, side = scene.uniform(0, 0.4), scene.sign()
    for index in range(_CONES):
        x, side = x + scene.uniform(1.3, 1.7), -side
        colour = "red" if side > 0 else "yellow"
        cone = scene.body(f"cone{index}", (x, scene.uniform(-0.2, 0.2), 0), 0 if side > 0 else math.pi)
        for level in range(4):
            scene.rod(
                cone,
                (0, 0, 0.06 * level),
                (0, 0, 0.06 * level + 0.06),
                0.07 - 0.015 * level,
                "white" if level == 2 else colour,
            )
        _cone_passage(index).add_to(scene, since=2)
    ahead, aside = (
        (scene.uniform(1.9, 2.9), scene.uniform(-0.7, 0.7))
        if scene.version > 1
        else (1.8, scene.uniform(-0.3, 0.3))
    )
    scene.marker("finish", (x + ahead, aside, 0), _FINISH)


def _cone_passage(index: int) -> Passage:
    """Return the passage through the metre of floor beside a cone, on the side of the cone's own +y."""

    def locate(world: Any) -> Floats:
        along = world.position("car")[0] - world.position(f"cone{index}")[0]
        return np.array([along, world.position_in(f"cone{index}", "car")[1] - 0.5, 0])

    return Passage(Crossing("the car", f"the lane at cone {index + 1}", (0.5, math.inf), 0.15), locate)


def _cone_stage(index: int) -> Stage:
    condition = (
        f"The middle of the rear axle passes cone {index + 1} on its proper side and within 1 m, from 15 cm "
        "before it in x to 15 cm past it."
    )
    return event(f"cone-{index + 1}", "body", condition, Measured(_cone_passage(index).readings))


def _slalom(world: Any) -> Rows:
    gates = [
        world.position(f"cone{i}") + polar(0.42, world.heading(f"cone{i}") + math.pi / 2)
        for i in range(_CONES)
    ]
    finish = world.position("finish")
    xs, ys, _ = np.array([(0, 0, 0), *gates, finish - (0.6, 0, 0), finish + (2, 0, 0)]).T
    while (left := finish[0] - AXLE_TO_MIDDLE - (x := world.position("car")[0])) > 0.03:
        part = np.interp(x + 0.4, xs, range(len(xs)))
        y = np.interp(part - math.sin(math.tau * part) / math.tau * 0.6, range(len(xs)), ys)
        yield np.array([min(1.4, 2 * left + 0.05), steer_at(world, np.array([x + 0.45, y, 0]))])
    yield from wait(world, 0.5)


def _trailer_scene(scene: "CarScene") -> None:
    keep_version_1_start(scene)
    scene.room((-2, 0), (6, 6), 2)
    scene.overview_camera((-2, 0), 6, first=True)
    scene.add_trailer(scene.uniform(-0.2, 0.2))
    side = scene.sign()
    heading = -side * scene.uniform(0.5, 0.9)
    bay = scene.marker("bay", (-scene.uniform(3.6, 4.2), side * scene.uniform(1.1, 1.6), 0), _DOCK, heading)
    dock = scene.body("dock", bay.pos, heading)
    scene.block(dock, (0.15, 0.6, 0.15), "wall", (-_DOCK[0] - 0.2, 0, 0))
    for edge in (-1, 1):
        scene.block(dock, (_DOCK[0], 0.12, 0.1), "wood", (-0.05, edge * (_DOCK[1] + 0.2), 0))


def _reverse(world: Any) -> Rows:
    while (left := world.position_in("bay", "trailer")[0] + 0.03) > 0.01:
        aim = world.position("bay") + polar(left - 0.9, world.heading("bay"))
        x, y, _ = world.position_in("trailer", aim)
        # A trailer follows an arc of curvature k when the hitch stands at about -k times its length.
        wanted = np.clip(-(TRAILER_LENGTH + HITCH_OFFSET) * 2 * y / (x * x + y * y), -0.55, 0.55)
        hitch = world.joint("hitch")
        steady = -WHEELBASE * math.sin(hitch) / (TRAILER_LENGTH + HITCH_OFFSET * math.cos(hitch))
        yield np.array([-min(0.35, 1.5 * left + 0.03), math.atan(steady + 2.5 * (wanted - hitch))])
    yield from wait(world, 0.5)


TASKS = [
    CAR.task(
        "arena/car-park",
        "Park in the green bay between the two parked cars, without touching them or the kerb.",
        _parking_scene,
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
        "arena/car-slalom",
        f"Drive the slalom and stop in the green box, within {_SLALOM_SECONDS} s. Pass each red cone on its "
        "+y side, and each yellow one on its -y side.",
        _slalom_scene,
        _slalom,
        [
            *map(_cone_stage, range(_CONES)),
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
        "arena/car-reverse-trailer",
        "Back the orange trailer into the green bay of the loading dock.",
        _trailer_scene,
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
                example=teleport("car", (3.5, 0, 0.07)),
            ),
        ],
        version=2,
    ),
]
