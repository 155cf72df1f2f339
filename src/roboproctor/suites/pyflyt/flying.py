"""A quadrotor hovers at a mark, visits waypoints, flies through gates and lands."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.readings import Measured, Reading, at_most, holds, over, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import Floats, World
from roboproctor.suites.pyflyt import props

if TYPE_CHECKING:
    from roboproctor.suites.pyflyt.world import FlightWorld

COLOURS = {
    "green": (0.1, 0.8, 0.2, 1),
    "red": (0.9, 0.1, 0.1, 1),
    "blue": (0.1, 0.3, 1, 1),
    "yellow": (1, 0.8, 0, 1),
}
GATES = list(COLOURS)[:3]
PASSING, HOVERING, STILL = 0.2, 0.1, 0.1
HALF_PAD = 0.15


def near(colour: str, metres: float, world: "FlightWorld") -> Reading:
    away = math.dist(world.position, world.props[colour].position)
    return at_most(f"the drone's distance from the {colour} ball", away, metres)


def still(world: "FlightWorld") -> Reading:
    return under("its speed", math.hypot(*world.velocity), STILL, "m/s")


def visit(colour: str, name: str = "") -> Stage:
    words = f"The drone's centre is within {cm(PASSING)} of the {colour} ball's."
    reached = Measured(lambda world: [near(colour, PASSING, world)])
    return Stage(name or colour, words, reached, kind="event", category="body")


def through(colour: str) -> Stage:
    @Measured
    def crossed(world: "FlightWorld") -> Iterator[Reading]:
        return props.GATE.readings(world.crossings[colour], world.props[colour].seen(world.position))

    words = (
        f"The drone's centre goes through the {colour} gate's opening, from {cm(props.GATE.clear)} before "
        f"the gate's plane, on the -x side, to {cm(props.GATE.clear)} past it."
    )
    return Stage(colour, words, crossed, kind="event", category="body", target=colour)


@Measured
def above_pad(world: "FlightWorld") -> Iterator[Reading]:
    x, y, z = world.position - world.props["pad"].position
    yield at_most("the drone's offset from the pad's middle, in x or y", max(abs(x), abs(y)), HALF_PAD)
    yield over("its height above the pad", z, 0)


@Measured
def on_pad(world: "FlightWorld") -> Iterator[Reading]:
    yield from above_pad.read(world)
    yield holds("it touches the pad", world.touches("pad"))


@Measured
def landed(world: "FlightWorld") -> Iterator[Reading]:
    yield from on_pad.read(world)
    tilt = math.acos(np.clip(rotations.as_matrix(world.pose()[3:])[2, 2], -1, 1))
    yield under("its tilt", tilt, math.radians(10), "rad")
    yield still(world)


HOVER = Stage(
    "hover",
    f"It is within {cm(HOVERING)} of it, and slower than {cm(STILL)}/s.",
    Measured(lambda world: [near("green", HOVERING, world), still(world)]),
    category="body",
    dwell=1,
)
LANDING = [
    Stage("approach", "The drone's centre is above the pad.", above_pad, kind="event", category="body"),
    Stage("touch", "So placed, it touches the pad.", on_pad, kind="event", category="body", target="pad"),
    Stage(
        "land",
        f"It touches the pad with its centre above that, within 10 degrees of level and slower than "
        f"{cm(STILL)}/s.",
        landed,
        category="body",
        target="pad",
        dwell=1,
    ),
]


def balls(count: int, generator: np.random.Generator) -> list[props.Prop]:
    while True:
        places = generator.uniform((0.8, -1.5, 0.5), (3.2, 1.5, 1.8), (count, 3))
        if all(math.dist(one, other) > 0.8 for one, other in combinations(places, 2)):
            return [
                props.ball(name, at, colour)
                for (name, colour), at in zip(COLOURS.items(), places, strict=False)
            ]


def gates(generator: np.random.Generator) -> list[props.Prop]:
    return [
        props.gate(
            name,
            generator.uniform((x, -0.7, 0.6), (x + 0.2, 0.7, 1.5)),
            COLOURS[name],
            generator.uniform(-0.5, 0.5),
        )
        for name, x in zip(GATES, (1.0, 2.2, 3.4), strict=True)
    ]


def landing_pad(generator: np.random.Generator) -> list[props.Prop]:
    return [props.pad("pad", generator.uniform((1, -1.2, 0.2), (3, 1.2, 0.6)), HALF_PAD)]


def fly_to(world: "FlightWorld", goal: Floats, within: float) -> Iterator[Floats]:
    while math.dist(world.position, goal) > within or math.hypot(*world.velocity) > within:
        wanted = goal - world.position - 0.3 * world.velocity
        yield np.append(wanted / max(1, math.hypot(*wanted)), 0)


def tour(within: float, world: "FlightWorld") -> Iterator[Floats]:
    for ball in world.props.values():
        yield from fly_to(world, ball.position, within)


def thread(world: "FlightWorld") -> Iterator[Floats]:
    for gate in world.props.values():
        for ahead, within in ((-0.35, 0.06), (0.25, 0.12)):
            yield from fly_to(
                world, gate.position + ahead * rotations.as_matrix(gate.quaternion)[:, 0], within
            )


def land(world: "FlightWorld") -> Iterator[Floats]:
    yield from fly_to(world, world.props["pad"].position + (0, 0, 0.25), 0.03)
    yield from [np.array([0, 0, -0.25, 0])] * 3 * int(world.control_hz)


def task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    furnish: Callable[[np.random.Generator], list[props.Prop]],
    rows: Callable[["FlightWorld"], Iterator[Floats]],
    **rest: Any,
) -> Task:
    def scene(seed: int, version: int = 2) -> World:
        from roboproctor.suites.pyflyt.world import FlightWorld  # Only a worker has the simulator.

        return FlightWorld(furnish(np.random.default_rng(seed)), height=1.2, version=version)

    return Task(
        id=f"pyflyt/{name}",
        robot="Crazyflie",
        embodiment="aerial",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=Rehearsal(rows),
        version=2,
        earlier_scenes={1: partial(scene, version=1)},
        **rest,
    )


TASKS = [
    task(
        "hover",
        "Fly into the green ball, and hover there.",
        [visit("green", "arrive"), HOVER],
        partial(balls, 1),
        partial(tour, 0.02),
        family="pyflyt/fly-to",
        level=1,
    ),
    task(
        "waypoints",
        f"Fly to the four balls in this order: {', '.join(COLOURS)}. Nothing collides with them.",
        [visit(colour) for colour in COLOURS],
        partial(balls, 4),
        partial(tour, 0.15),
        family="pyflyt/fly-to",
        level=2,
    ),
    task(
        "gates",
        f"Fly through the three gates in this order: {', '.join(GATES)}. They are solid, with openings 40 "
        "cm square.",
        [through(colour) for colour in GATES],
        gates,
        thread,
    ),
    task(
        "land",
        "Land on top of the green block, 30 cm square, and stay there. The motors cannot be switched off, "
        "but asking to sink for a while after touching down winds them back.",
        LANDING,
        landing_pad,
        land,
    ),
]
