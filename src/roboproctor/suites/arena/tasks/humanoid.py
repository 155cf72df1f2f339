"""The G1 humanoid, with joint targets and no gait: squatting, balancing and walking."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from roboproctor.sim.camera import Camera
from roboproctor.sim.conditions import event, never_touches, state
from roboproctor.sim.control.biped import BipedController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import polar, smoothstep
from roboproctor.sim.readings import Measured, Reading, at_least, holds, over, under
from roboproctor.sim.robots import G1
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.standing import (
    HUMANOID_FALL,
    HUMANOID_FEET,
    both_feet_down,
    feet_down,
    humanoid_standing,
    humanoid_stands,
)
from roboproctor.sim.task import Rule, Stage
from roboproctor.suites.arena.tasks.versions import keep_version_1_g1

if TYPE_CHECKING:
    from roboproctor.sim.robots.unitree import HumanoidScene

_BAND, _MARK, _BEACON = 0.015, 0.25, 0.04
_BANDS = {"green": "band", "blue": "blue_band"}
"""By colour, in the order of the squats, the bodies that give their depths."""
_BENT, _RISEN, _TOO_LOW = 0.68, 0.7, 0.025
_PUSH_EVERY, _PUSHES = 6, 3


def _room_with_mat(scene: "HumanoidScene", distance: float = 1.0) -> None:
    keep_version_1_g1(scene)
    scene.room((0, 0), (5, 5), 3)
    scene.marker("mat", (0, 0, -0.001), (0.6, 0.6), colour="sky")
    front = Camera(
        "Fixed, ahead of the robot and to its right.", (1.5 * distance, -1.7 * distance, 1.0), (0.2, 0, 0.6)
    )
    scene.cameras = {"front": front} | scene.cameras


def _squat_scene(scene: "HumanoidScene") -> None:
    _room_with_mat(scene)
    heights = scene.random.uniform(0.45, 0.65, 2) if scene.version > 1 else [scene.uniform(0.46, 0.64)]
    places = {"gauge": (0.9, 0.35, 0), "blue_gauge": (0.9, -0.35, 0)}
    for (name, at), (colour, band), height in zip(places.items(), _BANDS.items(), heights, strict=False):
        gauge = scene.body(name, at)
        scene.block(gauge, (0.12, 0.12, 0.01), "slate")
        scene.block(gauge, (0.03, 0.03, 0.5), "white")
        scene.box(scene.body(band, (0, 0, height), on=gauge), (0.033, 0.033, _BAND), colour)
    scene.tally("bands", 2, heights, since=2)
    scene.tally("squats", since=2)
    scene.tally("bent", since=2)
    scene.after_step.append(_count_squats)
    scene.notes.append(
        "The origin of the pelvis is 10.3 cm above the hips' pitch axes, and starts 75 cm above the floor. "
        f"A squat begins when it sinks under {cm(_BENT)}, and ends when it is over {cm(_RISEN)} again."
    )


def _count_squats(world: Any) -> None:
    height, bent = world.position("pelvis")[2], world.count("bent")
    world.tally("bent")[0] = height <= _RISEN if bent else height < _BENT
    world.tally("squats")[0] += world.count("bent") > bent


def _squat_stage(index: int, name: str) -> Stage:
    colour, ordinal = list(_BANDS)[index], ("first", "second")[index]

    @Measured
    def level(world: Any) -> Iterator[Reading]:
        yield holds(f"it is the {ordinal} squat", world.count("squats") == index + 1)
        off = abs(world.position("pelvis")[2] - world.tally("bands")[index])
        yield under(f"the pelvis's height from the {colour} band's", off, _BAND)
        yield both_feet_down(world)

    condition = (
        f"In the {ordinal} squat, with both feet on the floor, the origin of the pelvis is within "
        f"{cm(_BAND)} of the height of the {colour} band's middle."
    )
    return event(name, "body", condition, level, dwell=1, precise=True)


def _too_low(world: Any) -> bool:
    band = world.tally("bands")[int(world.count("squats") > 1)]
    return bool(world.position("pelvis")[2] < band - _TOO_LOW)


def _squat(world: Any) -> Rows:
    biped, high = BipedController(world), world.position("pelvis")[2]
    for band in _BANDS.values():
        for step in range(280):
            drop = (high - world.position(band)[2]) * (smoothstep(step / 90) - smoothstep((step - 170) / 90))
            yield biped.stand(high - drop, lean=2 * drop)
    for _ in range(30):
        yield biped.stand(high)


def _push_scene(scene: "HumanoidScene") -> None:
    _room_with_mat(scene, 1.5)
    for index in range(_PUSHES):
        heading = scene.uniform(-0.5, 0.5) + math.pi * (scene.sign() < 0)
        scene.impulse(
            "torso_link",
            _PUSH_EVERY * index + scene.uniform(2.2, 3),
            polar(scene.uniform(15, 19), heading),
            10,
        )
    scene.notes.append(
        f"Its torso is pushed {_PUSHES} times, 2 to 3 s after the start and then about every {_PUSH_EVERY} "
        "s. A push lasts 0.2 s, gives 15 to 19 N s, and is within 30 degrees of +x or -x. Nothing announces "
        "it."
    )


def _survives_push(count: int) -> Stage:
    seconds = _PUSH_EVERY * count
    lasted = Measured(lambda w: [at_least("the time on your feet", w.time, seconds, "s")])
    return event(f"push-{count}", "body", f"{seconds} s have gone by.", lasted)


def _keep_balance(world: Any) -> Rows:
    def recover(foot: int, until: float) -> Rows:
        biped = BipedController(world)
        biped.step_now(foot)
        for _ in range(50):
            yield biped.walk()
        yield from biped.halt()
        while world.time < until:
            yield biped.stand()

    for index in range(1, _PUSHES + 1):
        biped = BipedController(world)
        yield biped.stand()
        while math.hypot(*biped.com_velocity[:2]) < 0.12:
            yield biped.stand()
        tries = (
            recover(foot, _PUSH_EVERY * index + 2.05)
            for foot in (int(biped.com_velocity[1] < 0), int(biped.com_velocity[1] >= 0))
        )
        yield from best_of(world, tries, lambda w: not humanoid_standing(w))


def _walk_scene(scene: "HumanoidScene") -> None:
    keep_version_1_g1(scene)
    scene.room((1, 0), (5, 5), 3)
    scene.overview_camera((1.2, 0), 6)
    scene.marker("mark", polar(scene.uniform(2.2, 3), scene.uniform(-1, 1)), _MARK)


def _walk(world: Any) -> Rows:
    biped = BipedController(world)
    while apart(world, "pelvis", "mark") > 0.1:
        yield biped.towards(world.position("mark"))
    yield from biped.halt()


def _beacon_scene(scene: "HumanoidScene") -> None:
    _room_with_mat(scene)
    if scene.version > 1:
        at = (scene.uniform(0.17, 0.35), scene.sign() * scene.uniform(0.06, 0.24), scene.uniform(0.13, 0.28))
    else:
        at = (scene.uniform(0.2, 0.34), scene.sign() * scene.uniform(0.06, 0.2), scene.uniform(0.14, 0.26))
    scene.shape(
        scene.body("beacon", at), "sphere", _BEACON if scene.version > 1 else 0.05, "green", solid=False
    )


def _on_one_foot(world: Any) -> Reading:
    return holds("exactly one foot touches the floor", feet_down(world) == 1)


@Measured
def _at_beacon(world: Any) -> Iterator[Reading]:
    yield _on_one_foot(world)
    free = [foot for foot in HUMANOID_FEET if not world.in_contact(foot, "floor")] or HUMANOID_FEET
    off = min(math.dist(world.position_in(foot, "beacon"), (0.1, 0, -0.02)) for foot in free)
    yield under("the toe's distance from the ball's centre", off, _BEACON)


def _toe_tap(world: Any) -> Rows:
    biped, beacon = BipedController(world), world.position("beacon") - (0.065, 0, 0.015)
    lifted = int(beacon[1] < 0)
    home = biped.soles[lifted]
    for step in range(90):
        yield biped.stand(share=0.5 + (0.5 - lifted) * smoothstep(step / 60))
    for step in range(290):
        up, out = (smoothstep((step - lag) / 55) - smoothstep((step - 230 + lag) / 55) for lag in (0, 15))
        yield biped.stand(share=1 - lifted, raised=home + (beacon - home) * (out, out, up))
    for step in range(110):
        yield biped.stand(share=0.5 + (0.5 - lifted) * smoothstep(1 - step / 60))


TASKS = [
    G1.task(
        "arena/humanoid-squat",
        "Squat twice, and no deeper than you must: first until the pelvis is level with the green band on "
        "one pole, then until it is level with the blue band on the other. Each time, stay there a second "
        "and rise again.",
        _squat_scene,
        _squat,
        [
            event(
                "bend",
                "body",
                f"The pelvis is under {cm(_BENT)} above the floor.",
                Measured(lambda w: [under("the pelvis's height", w.position("pelvis")[2], _BENT)]),
            ),
            _squat_stage(0, "squat"),
            _squat_stage(1, "squat-again"),
            humanoid_stands("rise"),
        ],
        [
            HUMANOID_FALL,
            Rule(
                "too-low",
                f"The pelvis is over {cm(_TOO_LOW)} below the middle of the green band in the first squat, "
                "or of the blue band after it.",
                _too_low,
            ),
        ],
        settle=2,
        version=2,
    ),
    G1.task(
        "arena/humanoid-pushes",
        f"Stay on your feet through {_PUSHES} pushes, and stand still afterwards. You may step.",
        _push_scene,
        _keep_balance,
        [*map(_survives_push, range(1, _PUSHES + 1)), humanoid_stands("stand")],
        [HUMANOID_FALL, never_touches("wall", "The robot touches a wall.", "pelvis", "walls")],
        horizon=60,
        settle=2,
        version=2,
    ),
    G1.task(
        "arena/humanoid-walk",
        "Walk to the green disc, and stand on it.",
        _walk_scene,
        _walk,
        [
            event(
                "set-off",
                "body",
                "The pelvis is 1 m from where it started, measured horizontally.",
                Measured(
                    lambda w: [over("the distance from the start", math.hypot(*w.moved("pelvis")[:2]), 1)]
                ),
            ),
            state(
                "arrive",
                "body",
                f"The pelvis is over the disc, within {100 * _MARK:g} cm of its centre.",
                Measured(
                    lambda w: [
                        under(
                            "the pelvis's distance from the disc's centre", apart(w, "pelvis", "mark"), _MARK
                        )
                    ]
                ),
            ),
            humanoid_stands("stand"),
        ],
        [HUMANOID_FALL],
        settle=2,
        family="arena/walk",
        version=2,
    ),
    G1.task(
        "arena/humanoid-one-leg",
        "Stand on one leg, hold the toe of the other in the floating green ball, and stand on both again.",
        _beacon_scene,
        _toe_tap,
        [
            event(
                "lift",
                "body",
                "Exactly one foot touches the floor.",
                Measured(lambda w: [_on_one_foot(w)]),
                dwell=0.5,
            ),
            event(
                "reach",
                "pose",
                "Exactly one foot touches the floor, and the other's toe, the point 10 cm ahead of its "
                "ankle's roll joint and 2 cm below it in the foot's frame, is within "
                f"{cm(_BEACON)} of the ball's centre.",
                _at_beacon,
                dwell=1,
            ),
            humanoid_stands("stand"),
        ],
        [HUMANOID_FALL],
        settle=2,
        version=2,
    ),
]
