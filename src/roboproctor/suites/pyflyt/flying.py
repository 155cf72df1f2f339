"""A quadrotor hovers at a mark, visits waypoints, flies through gates and lands."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim import rotations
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


def near(colour: str, metres: float, world: "FlightWorld") -> bool:
    return math.dist(world.position, world.props[colour].position) <= metres


def visit(colour: str, name: str = "") -> Stage:
    words = f"The drone's centre is within {cm(PASSING)} of the {colour} ball's."
    return Stage(name or colour, words, partial(near, colour, PASSING), kind="event", category="body")


def crossed(colour: str, world: "FlightWorld") -> bool:
    gate = world.props[colour]
    before, after = (np.array([world.came_from, world.position]) - gate.position) @ rotations.as_matrix(
        gate.quaternion
    )
    return bool(before[0] < 0 <= after[0] and np.abs(after[1:]).max() < props.OPENING / 2)


def through(colour: str) -> Stage:
    words = f"The drone's centre passes through the {colour} gate's opening, going towards +x."
    return Stage(colour, words, partial(crossed, colour), kind="event", category="body", target=colour)


def above_pad(world: "FlightWorld") -> bool:
    x, y, z = world.position - world.props["pad"].position
    return bool(max(abs(x), abs(y)) <= HALF_PAD and z > 0)


def landed(world: "FlightWorld") -> bool:
    upright = rotations.as_matrix(world.pose()[3:])[2, 2] > math.cos(math.radians(10))
    low = world.position[2] - world.props["pad"].position[2] <= 0.02
    return bool(above_pad(world) and low and upright and math.hypot(*world.velocity) < STILL)


HOVER = Stage(
    "hover",
    f"It is within {cm(HOVERING)} of it, and slower than {cm(STILL)}/s.",
    lambda world: near("green", HOVERING, world) and math.hypot(*world.velocity) < STILL,
    category="body",
)
LANDING = [
    Stage("approach", "The drone's centre is above the pad.", above_pad, kind="event", category="body"),
    Stage(
        "touch",
        "So placed, it touches the pad.",
        lambda w: above_pad(w) and w.touches("pad"),
        kind="event",
        category="body",
        target="pad",
    ),
    Stage(
        "land",
        "Its centre is at most 2 cm above the pad, it is within 10 degrees of level, and slower than "
        f"{cm(STILL)}/s.",
        landed,
        category="body",
        target="pad",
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
) -> Task:
    def scene(seed: int) -> World:
        from roboproctor.suites.pyflyt.world import FlightWorld  # Only a worker has the simulator.

        return FlightWorld(furnish(np.random.default_rng(seed)), height=1.2)

    return Task(
        id=f"pyflyt/{name}",
        robot="Crazyflie",
        embodiment="aerial",
        instruction=instruction,
        stages=stages,
        scene=scene,
        reference=Rehearsal(rows),
    )


TASKS = [
    task(
        "hover",
        "Fly into the green ball, and hover there.",
        [visit("green", "arrive"), HOVER],
        partial(balls, 1),
        partial(tour, 0.02),
    ),
    task(
        "waypoints",
        f"Fly to the four balls in this order: {', '.join(COLOURS)}. Nothing collides with them.",
        [visit(colour) for colour in COLOURS],
        partial(balls, 4),
        partial(tour, 0.15),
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
