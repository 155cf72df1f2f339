# /// script
# dependencies = ["mjlab==1.6.1"]
# [tool.roboproctor]
# no-deps = true
# ///
"""A task for a quadruped, solved by the trot. Try it with: roboproctor check examples/trot_gates.py"""

from roboproctor import Measured, under
from roboproctor.sim.conditions import event, never_touches, state
from roboproctor.sim.control.rows import wait
from roboproctor.sim.control.trot import TrotController
from roboproctor.sim.crossings import Crossing
from roboproctor.sim.geometry import polar
from roboproctor.sim.passages import Passage
from roboproctor.sim.robots import GO1
from roboproctor.sim.stages import apart
from roboproctor.sim.standing import QUADRUPED_FALL, QUADRUPED_STANDING, quadruped_standing

SIDE, HEIGHT = 0.35, 0.55  # Half of a gate's width, and its height.
GATES = {
    colour: Passage.of("trunk", colour, Crossing("the trunk", f"the {colour} gate", (SIDE, HEIGHT), 0.4))
    for colour in ("red", "blue")
}


def build_scene(scene):
    scene.overview_camera((2, 0), span=6)
    at, heading = polar(0.2, 0), 0
    for colour, passage in GATES.items():
        heading += scene.uniform(-0.6, 0.6)
        at = at + polar(scene.uniform(1.3, 1.6), heading)
        gate = scene.body(colour, at, heading)
        for y in (-SIDE, SIDE):
            scene.rod(gate, (0, y, 0), (0, y, HEIGHT), 0.025, colour)
        scene.rod(gate, (0, -SIDE, HEIGHT), (0, SIDE, HEIGHT), 0.025, colour, "capsule")
        passage.add_to(scene)
    scene.marker("disc", at + polar(1.2, heading + scene.uniform(-0.5, 0.5)), 0.2)


def through(colour):
    condition = f"The trunk's centre goes through the {colour} gate, from 40 cm before it to 40 cm past it."
    return event(f"{colour}-gate", "body", condition, Measured(GATES[colour].readings))


@Measured
def on_disc(world):
    yield under("the trunk's distance from the disc's centre", apart(world, "trunk", "disc"), 0.2)
    yield from quadruped_standing.read(world)


def solve(world):
    trot = TrotController(world)
    for colour in GATES:
        heading = world.heading(colour)
        for ahead in (-0.55, 0.55):
            yield from trot.walk_to(world.position(colour) + polar(ahead, heading), heading, near=0.1)
    yield from trot.walk_to(world.position("disc"))
    yield from trot.halt()
    yield from wait(world, 0.5)


ARRIVED = f"The trunk's centre is within 20 cm of the disc's, seen from above, and it {QUADRUPED_STANDING}."
TASK = GO1.task(
    "examples/trot-gates",
    "Walk through the red gate and then the blue one, each from its near side, and stand on the green disc.",
    build_scene,
    solve,
    stages=[*map(through, GATES), state("arrive", "body", ARRIVED, on_disc, dwell=0.5)],
    rules=[QUADRUPED_FALL, never_touches("bump", "The robot touches a gate.", "trunk", *GATES)],
    horizon=60,
)
