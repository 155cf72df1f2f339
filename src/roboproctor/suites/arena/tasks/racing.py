"""A race against another car."""

import math
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import event
from roboproctor.sim.control.car import steer_at
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, polar, wrap_angle
from roboproctor.sim.readings import Measured, at_least, over
from roboproctor.sim.robots import CAR
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.tasks.versions import keep_version_1_start

if TYPE_CHECKING:
    from roboproctor.sim.robots.car import CarScene

_LANE, _GRID, _LAPS = 0.65, 0.3, 2


def _track_angle(world: Any, body: str) -> float:
    """Return how far round the circuit a car is, in radians from the start line."""
    (long, wide), (x, y, _) = world.tally("circuit"), world.position_in("circuit", body)
    angle = math.atan2(x / long, -y / wide)
    for _ in range(4):  # Towards the nearest point of the ellipse.
        tangent = np.array([long * math.cos(angle), wide * math.sin(angle)])
        offset = np.array([x - long * math.sin(angle), y + wide * math.cos(angle)])
        angle += offset @ tangent / (tangent @ tangent)
    return angle


def _track_point(long: float, wide: float, angle: float, outwards: float) -> Floats:
    """Return the point `outwards` metres outside the circuit's middle line, in the circuit's frame."""
    along = bearing((long * math.cos(angle), wide * math.sin(angle)))
    return np.asarray(
        polar(outwards, along - math.pi / 2) + (long * math.sin(angle), -wide * math.cos(angle), 0)
    )


def _follow_track(world: Any, car: str, outwards: float, speed: float) -> tuple[float, float]:
    """Return the speed and the steering that keep a car `outwards` metres outside the middle line."""
    (long, wide), ahead = world.tally("circuit"), _track_angle(world, car) + 0.3
    aim = world.data.body("circuit").xmat.reshape(3, 3) @ _track_point(long, wide, ahead, outwards)
    return speed, steer_at(world, world.position("circuit") + aim, car)


def _count_laps(world: Any) -> None:
    for car in ("car", "rival"):
        turned = world.tally(f"{car}_turned")
        turned[0] += wrap_angle(_track_angle(world, car) - turned[0])


def _laps(world: Any, car: str) -> float:
    return float(world.count(f"{car}_turned") / math.tau)


def _race_scene(scene: "CarScene") -> None:
    keep_version_1_start(scene)
    if scene.version > 1:
        wide = scene.uniform(2.1, 3.3)
        long = wide * scene.uniform(1.3, 1.75)
        yaw = scene.uniform(-0.4, 0.1)  # Any farther left, and the car would start against the outer kerb.
    else:
        long, wide, yaw = scene.uniform(3.2, 4), scene.uniform(2.1, 2.6), 0.0
    turned = rotations.from_rotvec((0, 0, yaw))
    axes = rotations.as_matrix(turned)
    scene.room((0, wide), (9, 9), 2)
    scene.overview_camera(
        (float(axes[0, 1] * wide), wide), 2 * long + 2.5 if scene.version > 1 else 9, first=True
    )
    circuit = scene.body("circuit", axes @ (0, wide + _GRID, 0), yaw)
    kerbs = scene.body("kerbs", on=circuit)
    for index, edge in product(range(40), (-_LANE - 0.05, _LANE + 0.05)):
        start, end = (
            _track_point(long, wide, (index + step) * math.tau / 40, edge) + (0, 0, 0.05) for step in (0, 1)
        )
        scene.rod(kerbs, start, end, 0.05, "red" if index % 2 else "white", "capsule")
    scene.marker("start", (0, -wide, 0), (0.04, _LANE), on=circuit, colour="white")
    scene.add_car("rival", tuple(axes[:2, :2] @ (0.9, 2 * _GRID)), "yellow").quat = turned
    scene.tally("circuit", 2, (long, wide))
    scene.tally("car_turned")
    scene.tally("rival_turned")
    scene.before_step.append(partial(_drive_rival, speed=scene.uniform(1.9, 2.2)))
    scene.after_step.append(_count_laps)
    scene.notes.append(
        f"The circuit is an oval, {2 * _LANE:g} m wide, driven anticlockwise. The yellow rival starts ahead, "
        "sets off at once, and drives at about 2 m/s. It keeps to the inside. Laps are counted at the white "
        "line, by the rear axle."
    )
    scene.practice_notes.append("The rival has no driver in the copy.")


def _drive_rival(world: Any, speed: float) -> None:
    world.drive("rival", *_follow_track(world, "rival", -_GRID, speed))


def _race(world: Any) -> Rows:
    def attempt(speed: float, outwards: float, wait_for: float) -> Rows:
        while _laps(world, "car") < _LAPS + 0.01 and not world.touching("car") - {"floor"}:
            passed = _laps(world, "car") > _laps(world, "rival") + 0.07
            yield np.array(
                _follow_track(
                    world, "car", 0 if passed else outwards, speed if world.time > wait_for else 1.2
                )
            )

    tries = (attempt(*style) for style in product((2.9, 2.75, 3.05), (0.25, 0.15), (0.8, 1.5)))
    yield from best_of(world, tries, lambda w: not _LAPS <= _laps(w, "car") > _laps(w, "rival"))


def _driven(laps: float) -> Measured:
    return Measured(lambda w: [at_least("laps driven", _laps(w, "car"), laps, "")])


def _race_is_over(world: Any) -> bool:
    return max(_laps(world, "car"), _laps(world, "rival")) >= _LAPS


TASKS = [
    CAR.task(
        "arena/car-race",
        f"Race the yellow car for {_LAPS} laps, and cross the line first, without touching it or a kerb.",
        _race_scene,
        _race,
        [
            event("half-lap", "body", "You are half way round.", _driven(0.5)),
            event(
                "overtake",
                "competition",
                "You are farther round than the rival.",
                Measured(lambda w: [over("your lead in laps", _laps(w, "car") - _laps(w, "rival"), 0, "")]),
            ),
            event("win", "competition", f"You have driven {_LAPS} laps.", _driven(_LAPS)),
        ],
        [
            Rule(
                "contact",
                "Before the race is over, your car touches the rival or a kerb.",
                lambda w: not _race_is_over(w) and bool(w.touching("car") - {"floor"}),
            ),
            Rule(
                "beaten",
                f"The rival has driven {_LAPS} laps before you.",
                lambda w: _laps(w, "rival") >= _LAPS > _laps(w, "car"),
            ),
        ],
        horizon=60,
        version=2,
        measures={
            "laps": lambda w: round(_laps(w, "car"), 3),
            "rival_laps": lambda w: round(_laps(w, "rival"), 3),
        },
    ),
]
