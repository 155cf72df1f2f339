"""The G1 on its own two feet, with joint targets and no gait."""

import math
from typing import TYPE_CHECKING, Any

from roboproctor.sim.camera import Camera
from roboproctor.sim.planner import best_of
from roboproctor.sim.stages import apart
from roboproctor.sim.task import Stage
from roboproctor.suites.arena.define import Rows, eased, event, polar, state
from roboproctor.suites.arena.upright import FALL, FEET, G1, STANDING, biped_of, standing

if TYPE_CHECKING:
    from roboproctor.suites.arena.legged import Gym

_BAND, _MARK, _BEACON = 0.015, 0.25, 0.05
_PUSH_EVERY, _PUSHES = 6, 3


def _stands(name: str) -> Stage:
    return state(name, "body", f"The robot is {STANDING}.", standing, dwell=0.5)


def _studio(s: "Gym", distance: float = 1.0) -> None:
    s.room((0, 0), (5, 5), 3)
    s.mark("mat", (0, 0, -0.001), (0.6, 0.6), colour="sky")
    front = Camera(
        "Fixed, ahead of the robot and to its right.", (1.5 * distance, -1.7 * distance, 1.0), (0.2, 0, 0.6)
    )
    s.cameras = {"front": front} | s.cameras


def _squat_scene(s: "Gym") -> None:
    _studio(s)
    gauge = s.body("gauge", (0.9, 0.35, 0))
    s.block(gauge, (0.12, 0.12, 0.01), "slate")
    s.block(gauge, (0.03, 0.03, 0.5), "white")
    s.box(s.body("band", (0, 0, s.uniform(0.46, 0.64)), on=gauge), (0.033, 0.033, _BAND), "green")
    s.notes.append(
        "The origin of the pelvis is 10.3 cm above the hips' pitch axes, and starts 75 cm above the floor."
    )


def _squat(world: Any) -> Rows:
    biped, high, low = biped_of(world), world.position("pelvis")[2], world.position("band")[2]
    for step in range(350):
        drop = (high - low) * (eased(step / 90) - eased((step - 190) / 90))
        yield biped.stand(high - drop, lean=2 * drop)


def _push_scene(s: "Gym") -> None:
    _studio(s, 1.5)
    for index in range(_PUSHES):
        heading = s.uniform(-0.5, 0.5) + math.pi * (s.sign() < 0)
        s.shove("torso_link", _PUSH_EVERY * index + s.uniform(2.2, 3), polar(s.uniform(15, 19), heading), 10)
    s.notes.append(
        f"Its torso is pushed {_PUSHES} times, 2 to 3 s after the start and then about every {_PUSH_EVERY} "
        "s. A push lasts 0.2 s, gives 15 to 19 N s, and is within 30 degrees of +x or -x. Nothing announces "
        "it."
    )


def _keep_balance(world: Any) -> Rows:
    def recover(foot: int, until: float) -> Rows:
        biped = biped_of(world)
        biped.catch_itself(foot)
        for _ in range(50):
            yield biped.walk()
        yield from biped.halt()
        while world.time < until:
            yield biped.stand()

    for index in range(1, _PUSHES + 1):
        biped = biped_of(world)
        yield biped.stand()
        while math.hypot(*biped.drift[:2]) < 0.12:
            yield biped.stand()
        tries = (
            recover(foot, _PUSH_EVERY * index + 2.05)
            for foot in (int(biped.drift[1] < 0), int(biped.drift[1] >= 0))
        )
        yield from best_of(world, tries, lambda w: not standing(w))


def _walk_scene(s: "Gym") -> None:
    s.room((1, 0), (5, 5), 3)
    s.overlook((1.2, 0), 6)
    s.mark("mark", polar(s.uniform(2.2, 3), s.uniform(-1, 1)), _MARK)


def _walk(world: Any) -> Rows:
    biped = biped_of(world)
    while apart(world, "pelvis", "mark") > 0.1:
        yield biped.towards(world.position("mark"))
    yield from biped.halt()


def _beacon_scene(s: "Gym") -> None:
    _studio(s)
    at = (s.uniform(0.2, 0.34), s.sign() * s.uniform(0.06, 0.2), s.uniform(0.14, 0.26))
    s.shape(s.body("beacon", at), "sphere", _BEACON, "green", solid=False)


def _at_beacon(world: Any) -> bool:
    return any(math.dist(world.seen_from(foot, "beacon"), (0.1, 0, -0.02)) < _BEACON for foot in FEET)


def _on_one_foot(world: Any) -> bool:
    return sum(world.in_contact(foot, "floor") for foot in FEET) == 1


def _toe_tap(world: Any) -> Rows:
    biped, beacon = biped_of(world), world.position("beacon") - (0.065, 0, 0.015)
    lifted = int(beacon[1] < 0)
    home = biped.soles[lifted]
    for step in range(90):
        yield biped.stand(share=0.5 + (0.5 - lifted) * eased(step / 60))
    for step in range(290):
        up, out = (eased((step - lag) / 55) - eased((step - 230 + lag) / 55) for lag in (0, 15))
        yield biped.stand(share=1 - lifted, raised=home + (beacon - home) * (out, out, up))
    for step in range(110):
        yield biped.stand(share=0.5 + (0.5 - lifted) * eased(1 - step / 60))


TASKS = [
    G1.task(
        "humanoid-squat",
        "Squat until the pelvis is level with the green band on the pole, stay there a second, and rise "
        "again.",
        _squat_scene,
        _squat,
        [
            event(
                "bend",
                "body",
                "The pelvis is under 68 cm above the floor.",
                lambda w: w.position("pelvis")[2] < 0.68,
            ),
            event(
                "squat",
                "body",
                f"The origin of the pelvis is within {100 * _BAND:g} cm of the height of the band's middle.",
                lambda w: abs(w.position("pelvis")[2] - w.position("band")[2]) < _BAND,
                dwell=1,
                precise=True,
            ),
            _stands("rise"),
        ],
        [FALL],
        settle=2,
    ),
    G1.task(
        "humanoid-pushes",
        f"Stay on your feet through {_PUSHES} pushes, and stand still afterwards. You may step.",
        _push_scene,
        _keep_balance,
        [
            *(
                event(
                    f"push-{count}",
                    "body",
                    f"{_PUSH_EVERY * count} s have gone by.",
                    lambda w, count=count: w.time >= _PUSH_EVERY * count,
                )
                for count in range(1, _PUSHES + 1)
            ),
            _stands("stand"),
        ],
        [FALL],
        horizon=60,
        settle=2,
    ),
    G1.task(
        "humanoid-walk",
        "Walk to the green disc, and stand on it.",
        _walk_scene,
        _walk,
        [
            event(
                "set-off",
                "body",
                "The pelvis is 1 m from where it started, measured horizontally.",
                lambda w: math.hypot(*w.moved("pelvis")[:2]) > 1,
            ),
            state(
                "arrive",
                "body",
                f"The pelvis is over the disc, within {100 * _MARK:g} cm of its centre.",
                lambda w: apart(w, "pelvis", "mark") < _MARK,
            ),
            _stands("stand"),
        ],
        [FALL],
        settle=2,
    ),
    G1.task(
        "humanoid-one-leg",
        "Stand on one leg, hold the toe of the other in the floating green ball, and stand on both again.",
        _beacon_scene,
        _toe_tap,
        [
            event("lift", "body", "Exactly one foot touches the floor.", _on_one_foot, dwell=0.5),
            event(
                "reach",
                "pose",
                "A toe, the point 10 cm ahead of an ankle's roll joint and 2 cm below it in the foot's "
                f"frame, is within {100 * _BEACON:g} cm of the ball's centre.",
                _at_beacon,
                dwell=1,
            ),
            _stands("stand"),
        ],
        [FALL],
        settle=2,
    ),
]
