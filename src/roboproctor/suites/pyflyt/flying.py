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
VISIT_RADIUS, HOVER_RADIUS = 0.2, 0.1  # Metres from a ball's centre.
REST_SPEED = 0.1  # Metres a second.
PAD_HALF_WIDTH = 0.15


def near_ball(colour: str, metres: float, world: "FlightWorld") -> Reading:
    """Measure whether the drone's centre is within `metres` of the centre of the ball of that colour."""
    distance = math.dist(world.position, world.props[colour].position)
    return at_most(f"the drone's distance from the {colour} ball", distance, metres)


def at_rest(world: "FlightWorld") -> Reading:
    """Measure whether the drone is slower than `REST_SPEED`."""
    return under("its speed", math.hypot(*world.velocity), REST_SPEED, "m/s")


def visit_stage(colour: str, name: str = "") -> Stage:
    """Return the stage of passing by a ball. By default the stage is named after the ball's colour."""
    condition = f"The drone's centre is within {cm(VISIT_RADIUS)} of the {colour} ball's."
    reached = Measured(lambda world: [near_ball(colour, VISIT_RADIUS, world)])
    return Stage(name or colour, condition, reached, kind="event", category="body")


def gate_stage(colour: str) -> Stage:
    """Return the stage of flying through the gate of that colour."""

    @Measured
    def crossed(world: "FlightWorld") -> Iterator[Reading]:
        return props.GATE.readings(world.crossings[colour], world.props[colour].to_local(world.position))

    condition = (
        f"The drone's centre goes through the {colour} gate's opening, from {cm(props.GATE.clear)} before "
        f"the gate's plane, on the -x side, to {cm(props.GATE.clear)} past it."
    )
    return Stage(colour, condition, crossed, kind="event", category="body", target=colour)


@Measured
def above_pad(world: "FlightWorld") -> Iterator[Reading]:
    """Check that the drone's centre is somewhere above the pad."""
    x, y, z = world.position - world.props["pad"].position
    yield at_most("the drone's offset from the pad's middle, in x or y", max(abs(x), abs(y)), PAD_HALF_WIDTH)
    yield over("its height above the pad", z, 0)


@Measured
def on_pad(world: "FlightWorld") -> Iterator[Reading]:
    """Check that the drone is above the pad and touches it."""
    yield from above_pad.read(world)
    yield holds("it touches the pad", world.touches("pad"))


@Measured
def landed(world: "FlightWorld") -> Iterator[Reading]:
    """Check that the drone is on the pad, level and at rest."""
    yield from on_pad.read(world)
    tilt = math.acos(np.clip(rotations.as_matrix(world.orientation)[2, 2], -1, 1))
    yield under("its tilt", tilt, math.radians(10), "rad")
    yield at_rest(world)


HOVER = Stage(
    "hover",
    f"It is within {cm(HOVER_RADIUS)} of it, and slower than {cm(REST_SPEED)}/s.",
    Measured(lambda world: [near_ball("green", HOVER_RADIUS, world), at_rest(world)]),
    category="body",
    dwell=1,
)
LANDING = [
    Stage("approach", "The drone's centre is above the pad.", above_pad, kind="event", category="body"),
    Stage("touch", "So placed, it touches the pad.", on_pad, kind="event", category="body", target="pad"),
    Stage(
        "land",
        f"It touches the pad with its centre above that, within 10 degrees of level and slower than "
        f"{cm(REST_SPEED)}/s.",
        landed,
        category="body",
        target="pad",
        dwell=1,
    ),
]


def sample_balls(count: int, generator: np.random.Generator) -> list[props.Prop]:
    """Place `count` balls at random, more than 0.8 m from each other."""
    while True:
        places = generator.uniform((0.8, -1.5, 0.5), (3.2, 1.5, 1.8), (count, 3))
        if all(math.dist(one, other) > 0.8 for one, other in combinations(places, 2)):
            return [
                props.ball(name, at, colour)
                for (name, colour), at in zip(COLOURS.items(), places, strict=False)
            ]


def sample_gates(generator: np.random.Generator) -> list[props.Prop]:
    """Place three gates one after another along +x, each at a random offset, height and heading."""
    return [
        props.gate(
            name,
            generator.uniform((x, -0.7, 0.6), (x + 0.2, 0.7, 1.5)),
            COLOURS[name],
            generator.uniform(-0.5, 0.5),
        )
        for name, x in zip(GATES, (1.0, 2.2, 3.4), strict=True)
    ]


def sample_pad(generator: np.random.Generator) -> list[props.Prop]:
    """Place a landing pad of random height."""
    return [props.pad("pad", generator.uniform((1, -1.2, 0.2), (3, 1.2, 0.6)), PAD_HALF_WIDTH)]


def fly_to(world: "FlightWorld", goal: Floats, within: float) -> Iterator[Floats]:
    """Yield rows that fly straight to `goal`, (3,) in the world frame, and slow down there.

    It stops once the distance, in metres, and the speed, in metres a second, are both at most `within`.
    """
    while math.dist(world.position, goal) > within or math.hypot(*world.velocity) > within:
        wanted = goal - world.position - 0.3 * world.velocity
        yield np.append(wanted / max(1, math.hypot(*wanted)), 0)


def visit_balls(within: float, world: "FlightWorld") -> Iterator[Floats]:
    """Yield rows that fly to each ball in turn, with the tolerance that `fly_to` takes."""
    for ball in world.props.values():
        yield from fly_to(world, ball.position, within)


def fly_through_gates(world: "FlightWorld") -> Iterator[Floats]:
    """Yield rows that line up before each gate in turn, and fly through it."""
    for gate in world.props.values():
        for ahead, within in ((-0.35, 0.06), (0.25, 0.12)):
            yield from fly_to(
                world, gate.position + ahead * rotations.as_matrix(gate.quaternion)[:, 0], within
            )


def land(world: "FlightWorld") -> Iterator[Floats]:
    """Yield rows that stop above the pad, and then sink for three seconds."""
    yield from fly_to(world, world.props["pad"].position + (0, 0, 0.25), 0.03)
    yield from [np.array([0, 0, -0.25, 0])] * 3 * int(world.control_hz)


def make_task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    sample_props: Callable[[np.random.Generator], list[props.Prop]],
    rows: Callable[["FlightWorld"], Iterator[Floats]],
    **fields: Any,
) -> Task:
    """Build a task for the Crazyflie.

    Args:
        sample_props: Places the objects of one scene, with a generator made from the seed.
        rows: The reference solution, as `Rehearsal` takes it.
        fields: Further fields of `Task`.
    """

    def scene(seed: int, version: int = 2) -> World:
        from roboproctor.suites.pyflyt.world import FlightWorld  # Only a worker has the simulator.

        return FlightWorld(sample_props(np.random.default_rng(seed)), height=1.2, version=version)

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
        **fields,
    )


TASKS = [
    make_task(
        "hover",
        "Fly into the green ball, and hover there.",
        [visit_stage("green", "arrive"), HOVER],
        partial(sample_balls, 1),
        partial(visit_balls, 0.02),
        family="pyflyt/fly-to",
        level=1,
    ),
    make_task(
        "waypoints",
        f"Fly to the four balls in this order: {', '.join(COLOURS)}. Nothing collides with them.",
        [visit_stage(colour) for colour in COLOURS],
        partial(sample_balls, 4),
        partial(visit_balls, 0.15),
        family="pyflyt/fly-to",
        level=2,
    ),
    make_task(
        "gates",
        f"Fly through the three gates in this order: {', '.join(GATES)}. They are solid, with openings 40 "
        "cm square.",
        [gate_stage(colour) for colour in GATES],
        sample_gates,
        fly_through_gates,
    ),
    make_task(
        "land",
        "Land on top of the green block, 30 cm square, and stay there. The motors cannot be switched off, "
        "but asking to sink for a while after touching down winds them back.",
        LANDING,
        sample_pad,
        land,
    ),
]
