"""Flying a quadrotor by its attitude: through gates, onto a moving pad, and with a load that swings."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import event, never_touches, state, teleport
from roboproctor.sim.control.drone import fly_to, fly_towards
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.geometry import polar, smoothstep
from roboproctor.sim.passages import Passage
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.robots import DRONE
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.task import Rule, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.tasks.versions import keep_version_1_start

if TYPE_CHECKING:
    from roboproctor.sim.robots.drone import DroneScene

_GATES, _OPENING = ("red", "yellow", "blue"), 0.45
_PAD, _DECK = (0.35, 0.35), 0.3
_CORD, _LOAD, _SPOT = 0.8, 0.05, 0.12
_CLEAR, _FENCE, _HARD = 0.3, 1.5, 2.5
"""How far from a gate's plane all of the drone is clear of it; the fence's half width; and m/s."""
_THROUGH = {
    colour: Passage.of(
        "drone", colour, Crossing("the drone", f"the {colour} gate", (_OPENING, _OPENING), _CLEAR)
    )
    for colour in _GATES
}
# The fence stands on the floor and must not be touched, so only its ends bound the way over it.
_OVER_FENCE = Passage.of("load", "fence", Crossing("the load", "the fence", (_FENCE, math.inf), 0.15))
_AIRBORNE = event(
    "take-off",
    "body",
    "The drone's centre is over 60 cm high.",
    Measured(lambda w: [over("the drone's height", w.position("drone")[2], 0.6)]),
)
_HARD_LANDING = Rule(
    "hard-landing",
    f"The drone hits something while it sinks faster than {_HARD:g} m/s.",
    lambda w: w.count("sinking") > _HARD and bool(w.touching("drone")),
)
_TUMBLE = Rule("tumble", "The drone tilts by over 70 degrees.", lambda w: w.tilt("drone") > math.radians(70))


def _track_descent(scene: "DroneScene") -> None:
    """Record how fast the drone sinks as each step begins, since an impact is over within the step."""

    def note(world: Any) -> None:
        world.tally("sinking")[0] = -world.velocity("drone")[2]

    scene.tally("sinking", since=2)
    scene.before_step.append(note)


def _gates_scene(scene: "DroneScene") -> None:
    keep_version_1_start(scene)
    _track_descent(scene)
    scene.overview_camera((4.1, 0), 10)
    side = scene.sign()
    for index, colour in enumerate(_GATES):
        height = scene.uniform(1, 2)
        gate = scene.body(
            colour, (2 + 2 * index, (side := -side) * scene.uniform(0.4, 1), height), scene.uniform(-0.4, 0.4)
        )
        for edge in (-_OPENING - 0.04, _OPENING + 0.04):
            scene.box(gate, (0.03, _OPENING + 0.08, 0.04), colour, (0, 0, edge))
            scene.box(gate, (0.03, 0.04, _OPENING), colour, (0, edge, 0))
            scene.rod(gate, (0, edge, -height), (0, edge, -_OPENING), 0.02, "steel")
        _THROUGH[colour].add_to(scene, since=2)
    x, y = (scene.uniform(7.5, 8.8), scene.uniform(-2, 2)) if scene.version > 1 else (8, scene.uniform(-1, 1))
    scene.marker("pad", (x, y, 0), 0.4)


def _gate_stage(colour: str) -> Stage:
    condition = (
        f"Its centre goes through the {colour} gate's opening, from {cm(_CLEAR)} before the gate's plane, on "
        f"the -x side, to {cm(_CLEAR)} past it."
    )
    return event(f"{colour}-gate", "body", condition, Measured(_THROUGH[colour].readings))


def _landed_on(world: Any, ground: str) -> Iterator[Reading]:
    yield holds(f"the drone touches the {ground}", world.in_contact("drone", ground))
    yield holds("its motors are off", not world.count("autopilot"))
    yield under("its tilt", world.tilt("drone"), math.radians(10), "rad")


@Measured
def _on_disc(world: Any) -> Iterator[Reading]:
    yield from _landed_on(world, "floor")
    yield under("its distance from the disc's centre", apart(world, "drone", "pad"), 0.4)


@Measured
def _above_pad(world: Any) -> Iterator[Reading]:
    x, y, z = world.position_in("pad", "drone")
    yield under("the drone's offset from the pad's middle, along or across it", max(abs(x), abs(y)), _PAD[0])
    yield over("its height above the pad", z, 0)


@Measured
def _rides(world: Any) -> Iterator[Reading]:
    yield from _landed_on(world, "pad")
    yield from _above_pad.read(world)


def _race(world: Any) -> Rows:
    yield from fly_to(world, (0, 0, 0.9), 0.3)
    for colour in _GATES:
        for ahead in (-0.6, 0.55):
            yield from fly_to(world, world.position(colour) + polar(ahead, world.heading(colour)))
    yield from fly_to(world, world.position("pad") + (0, 0, 0.5))
    yield from fly_to(world, world.position("pad") + (0, 0, 0.05), 0.06)
    yield from [np.zeros(5)] * 25


def _pad_scene(scene: "DroneScene") -> None:
    keep_version_1_start(scene)
    _track_descent(scene)
    radius = scene.uniform(1.2, 1.6)
    middle = polar(radius + scene.uniform(1.1, 1.9), scene.uniform(-0.7, 0.7))
    scene.overview_camera((2.3, 0), 8)
    track = scene.body("track", middle)
    for angle in np.arange(36) * math.tau / 36:
        scene.box(track, (0.02, 0.07, 0.003), "yellow", polar(radius, angle), (0, 0, angle), solid=False)
    crank = scene.body("crank", yaw=scene.uniform(0, math.tau), on=track)
    scene.joint(crank, "hinge", (0, 0, 1), armature=10)
    scene.motor("crank", scene.sign() * scene.uniform(0.6, 0.9) / radius)
    pad = scene.body("pad", (radius, 0, _DECK), on=crank)
    scene.box(pad, (*_PAD, 0.02), "green", (0, 0, -0.02))
    scene.box(pad, (0.22, 0.3, 0.09), "slate", (0, 0, -0.13))
    for half, x in (((0.025, 0.16), -0.11), ((0.025, 0.16), 0.11), ((0.11, 0.025), 0)):
        scene.box(pad, (*half, 0.002), "white", (x, 0, 0), solid=False)
    for x, y in np.multiply([(1, 1), (1, -1), (-1, 1), (-1, -1)], (0.25, 0.2)):
        scene.rod(pad, (x - 0.03, y, 0.1 - _DECK), (x + 0.03, y, 0.1 - _DECK), 0.1, "black", solid=False)
    scene.notes.append("The pad is 70 cm square, and drives round a circle at a steady 0.6 to 0.9 m/s.")


def _land(world: Any) -> Rows:
    yield from fly_to(world, (0, 0, 1.1), 0.3)
    height = 0.8
    while not world.in_contact("drone", "pad"):
        height -= 0.008 * (apart(world, "drone", "pad") < 0.12)
        inward = (
            (world.position("track") - world.position("pad"))
            * (1, 1, 0)
            * world.data.joint("crank").qvel ** 2
        )
        yield fly_towards(world, world.position("pad") + (0, 0, height), world.velocity("pad"), inward)
    yield from [np.zeros(5)] * 75


def _sling_scene(scene: "DroneScene") -> None:
    keep_version_1_start(scene)
    scene.overview_camera((1.7, 0), 5.5)
    load = scene.free_body("load", polar(0.45, scene.uniform(0, math.tau), _LOAD))
    scene.box(load, (_LOAD,) * 3, "red", mass=0.25)
    load.add_site(name="eye", pos=(0, 0, _LOAD), group=5)
    scene.spec.joint("load").damping[0] = 0.002
    scene.drone.add_site(name="hook", pos=(0, 0, -0.022), group=5)
    cord = scene.spec.add_tendon(
        name="cord", range=(0, _CORD), limited=True, width=0.004, rgba=(0.95, 0.8, 0.1, 1)
    )
    for site in ("hook", "eye"):
        cord.wrap_site(site)
    heading, height = scene.uniform(-0.6, 0.6), scene.uniform(0.4, 0.8)
    scene.block(
        scene.body("fence", polar(1.6, heading), heading), (0.04, _FENCE, scene.uniform(0.4, 0.55)), "wood"
    )
    _OVER_FENCE.add_to(scene, since=2)
    plinth = scene.body("plinth", polar(scene.uniform(3, 3.6), heading + scene.uniform(-0.2, 0.2), height))
    scene.box(plinth, (0.2, 0.2, height / 2), "white", (0, 0, -height / 2))
    scene.marker("spot", (0, 0, 0), _SPOT, on=plinth)
    scene.notes.append(
        f"The red load, a cube of 10 cm and 250 g, hangs from the drone on a cord of {100 * _CORD:g} cm, "
        "which cannot be released."
    )


@Measured
def _set_down(world: Any) -> Iterator[Reading]:
    yield holds("the load touches the plinth", world.in_contact("load", "plinth"))
    yield under("its distance from the spot's centre", apart(world, "load", "spot"), _SPOT)
    yield under("its speed", world.speed("load"), 0.02, "m/s")
    yield under("the distance between the cord's ends", world.data.ten_length[0], _CORD - 0.02)
    yield holds("the drone touches nothing", not world.touching("drone"))
    yield holds("its motors run", world.count("autopilot"))


def _deliver(world: Any) -> Rows:
    def carry(goal: Floats, seconds: float, rest: float) -> Rows:
        start = world.position("drone")
        for step in range(round((seconds + rest) * world.control_hz)):
            swing = (
                (world.position("load") - world.position("drone")) * (1, 1, 0) * (not world.touching("load"))
            )
            yield fly_towards(
                world,
                start + smoothstep(step / seconds / world.control_hz) * (goal - start),
                acceleration=5 * swing,
            )

    below, spot = world.position("load") * (1, 1, 0), world.position("spot")
    yield from carry(below + (0, 0, 0.7), 1.5, 0.5)
    yield from carry(below + (0, 0, 2.3), 2.5, 0)
    yield from carry(np.append(spot[:2], 2.3), 5, 1)
    yield from carry(spot + (0, 0, _CORD + 0.25), 1.5, 2)
    yield from carry(spot + (0, 0, _CORD - 0.1), 2, 1.5)
    yield from wait(world, 0.1)


TASKS = [
    DRONE.task(
        "arena/drone-gates",
        "Fly through the red, yellow and blue gates in that order, land on the green disc, and stop the "
        "motors.",
        _gates_scene,
        _race,
        [
            _AIRBORNE,
            *map(_gate_stage, _GATES),
            state(
                "land",
                "body",
                "It stands on the floor, level to 10 degrees, with its centre over the disc and its motors "
                "off.",
                _on_disc,
                while_settling=True,
            ),
        ],
        [
            never_touches("crash", "The drone touches a gate or a wall.", "drone", *_GATES, "walls"),
            _TUMBLE,
            _HARD_LANDING,
        ],
        version=2,
    ),
    DRONE.task(
        "arena/drone-moving-pad",
        "Take off, land on the moving green pad, and stop the motors.",
        _pad_scene,
        _land,
        [
            _AIRBORNE,
            event(
                "match",
                "dynamic",
                "Its centre is above the pad.",
                _above_pad,
                dwell=1,
            ),
            state(
                "land",
                "dynamic",
                "It rides on the pad, with its centre above that, level to 10 degrees, with its motors off.",
                _rides,
                while_settling=True,
                dwell=1,
                target="pad",
            ),
        ],
        [
            replace(
                never_touches("crash", "The drone touches a wall.", "drone", "walls"),
                example=teleport("drone", (-4, 0, 1)),
            ),
            _TUMBLE,
            _HARD_LANDING,
        ],
        version=2,
    ),
    DRONE.task(
        "arena/drone-slung-load",
        "Fly the red load over the fence, and set it down on the green spot on the plinth. Keep hovering, "
        "with the cord slack.",
        _sling_scene,
        _deliver,
        [
            event(
                "lift",
                "body",
                "The load is 30 cm higher than it started.",
                Measured(lambda w: [over("the load's rise", w.moved("load")[2], 0.3)]),
            ),
            event(
                "over-fence",
                "body",
                "Its centre goes over the fence, between the fence's ends, from 15 cm before it to 15 cm "
                "past it.",
                Measured(_OVER_FENCE.readings),
            ),
            event(
                "carry",
                "dynamic",
                "It is within 30 cm of the spot's centre, measured horizontally.",
                Measured(
                    lambda w: [under("the load's distance from the spot", apart(w, "load", "spot"), 0.3)]
                ),
            ),
            state(
                "set-down",
                "relation",
                "It lies on the plinth with its centre over the spot, slower than 2 cm/s, and the cord is "
                "slack by 2 cm. The drone touches nothing, and its motors run.",
                _set_down,
                dwell=0.5,
            ),
        ],
        [
            Rule(
                "crash",
                "The drone or the load touches the fence or a wall.",
                lambda w: not {"fence", "walls"}.isdisjoint(w.touching("drone") | w.touching("load")),
            ),
            _TUMBLE,
        ],
        version=2,
    ),
]
