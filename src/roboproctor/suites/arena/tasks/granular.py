"""Granular materials: pouring beads, and sweeping crumbs."""

import math
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import contact, event, in_box, state, upright
from roboproctor.sim.control.arm import ArmController, forward
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.readings import Measured, Reading, at_least
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import LET_GO, apart, grasp, released
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

_BEADS, _BEAD = [f"bead{index}" for index in range(12)], 0.008
_BEAKER, _BEAKER_HEIGHT, _BOWL, _BOWL_HEIGHT = 0.02, 0.11, 0.07, 0.05
_CRUMBS, _CRUMB, _PAN = [f"crumb{index}" for index in range(8)], 0.007, (0.06, 0.1)


def _pour_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.58, 0, 0.1), 0.95 if scene.version == 1 else 1.1)
    scene.gripper((0.45, 0, 0.3), forward(0, 0.4))
    side = scene.sign()
    if scene.version == 1:
        beaker_x, beaker_y, bowl_x, bowl_y = (0.58, 0.66), (0.12, 0.22), (0.5, 0.6), (0.08, 0.18)
    else:
        beaker_x, beaker_y, bowl_x, bowl_y = (0.55, 0.69), (0.1, 0.3), (0.48, 0.64), (0.08, 0.3)
    at = np.array([scene.uniform(*beaker_x), side * scene.uniform(*beaker_y), 0])
    yaw = bearing(at) + scene.uniform(-0.25, 0.25)
    scene.tray(
        scene.free_body("beaker", at, yaw),
        (_BEAKER, _BEAKER),
        _BEAKER_HEIGHT,
        "sky",
        0.006,
        0.012,
        density=500,
    )
    for name, (level, corner) in zip(_BEADS, product(range(3), range(4)), strict=True):
        place = at + polar(0.013, yaw + (corner + 0.5) * math.pi / 2 + 0.3 * level, 0.021 + 0.017 * level)
        scene.shape(scene.free_body(name, place), "sphere", _BEAD, "orange", mass=0.003, condim=1, priority=1)
        scene.spec.joint(name).damping[0] = 0.003  # Or they would slide round the bowl for ever.
    scene.cup(
        scene.body("bowl", (scene.uniform(*bowl_x), -side * scene.uniform(*bowl_y), 0)),
        _BOWL,
        _BOWL_HEIGHT,
        "white",
        0.01,
    )


def _in_bowl(world: Any) -> int:
    """Count the beads in the bowl, other than those that are still in the beaker."""

    def poured(bead: str) -> bool:
        x, y, z = world.position_in("beaker", bead)
        inside_beaker = max(abs(x), abs(y)) < _BEAKER and 0 < z < _BEAKER_HEIGHT
        return (
            not inside_beaker
            and apart(world, bead, "bowl") < _BOWL
            and world.position(bead)[2] < _BOWL_HEIGHT
        )

    return sum(map(poured, _BEADS))


def _poured(count: int) -> Measured:
    return Measured(lambda world: [at_least("beads in the bowl", _in_bowl(world), count, "")])


@Measured
def _set_down(world: Any) -> Iterator[Reading]:
    yield contact(world, "beaker", "table")
    yield upright(world, "beaker", 5)
    yield from released(world, "beaker", "beaker")


def _pour(world: Any) -> Rows:
    arm, home, bowl = ArmController(world), world.position("beaker"), world.position("bowl")
    heading, hold, dip = world.heading("beaker"), np.array([-0.008, 0, 0.08]), 0.3
    yield from arm.move(home + polar(-0.1, heading, 0.25), forward(heading, dip), rest=0)
    yield from arm.move(home + polar(-0.09, heading, 0.13), forward(heading, dip))
    yield from arm.move(home + polar(hold[0], heading, hold[2]), speed=0.2)
    yield from arm.grip(0)
    yield from arm.shift((0, 0, 0.1))

    def pose(tip: float) -> tuple[Floats, Floats]:
        """Return the gripper's pose that tips the beaker by `tip` radians, with its lip over the bowl."""
        turned = rotations.as_matrix(
            rotations.compose(
                rotations.from_rotvec((0, 0, bearing(bowl))), rotations.from_rotvec((0, tip, 0))
            )
        )
        lip = bowl - polar(0.02, bearing(bowl)) + (0, 0, 0.075 + 0.11 * max(0, math.cos(tip)))
        return lip - turned @ ((_BEAKER, 0, _BEAKER_HEIGHT) - hold), forward(bearing(bowl), dip + tip)

    yield from arm.move(*pose(0))
    yield from arm.follow(lambda share: pose(1.3 * share), 1.5)
    yield from arm.follow(lambda share: pose(1.3 + 0.6 * share), 2.5)
    yield from wait(world, 0.8)
    yield from arm.follow(lambda share: pose(1.9 * (1 - share)), 1.5)
    yield from arm.carry("beaker", home + (0, 0, 0.08), rotations.from_rotvec((0, 0, heading)))
    yield from arm.carry("beaker", home + (0, 0, 0.001), speed=0.15)
    yield from arm.grip(1)
    yield from arm.shift(polar(-0.08, heading, 0.04))


def _sweep_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.52, 0, 0.05))
    brush = scene.tool(
        "brush",
        0.17,
        (0.35, 0, 0.2),
        "The tip is the middle of the brush's lower edge, which lies along its y axis.",
        0.02,
        400,
    )
    scene.box(brush, (0.008, 0.05, 0.018), "yellow", (0, 0, -0.018), mass=0.05, friction=(0.6, 0.001, 0.0001))
    scene.box(brush, (0.012, 0.054, 0.008), "brown", (0, 0, -0.044), solid=False)
    heading = scene.sign() * scene.uniform(1.25, 1.85)
    middle = np.array([scene.uniform(0.5, 0.56), 0, 0])
    pan = scene.body("pan", middle + polar(0.2, heading), heading)
    slope = 0.05  # Its lip lies flush with the table.
    scene.box(pan, (_PAN[0] + 0.01, _PAN[1], 0.01), "green", (0, 0, -0.007), (0, -slope, 0))
    scene.block(pan, (0.004, _PAN[1], 0.025), "green", (_PAN[0] + 0.01, 0, 0))
    scene.rod(pan, (_PAN[0] + 0.01, 0, 0.04), (_PAN[0] + 0.13, 0, 0.05), 0.01, "green")
    for side in (-1, 1):
        scene.block(pan, (_PAN[0] + 0.007, 0.004, 0.02), "green", (0.007, side * (_PAN[1] + 0.004), 0))
    cells = scene.random.permutation(list(product(np.linspace(-0.14, 0.02, 5), np.linspace(-0.13, 0.13, 7))))
    for name, (along, across) in zip(_CRUMBS, cells, strict=False):
        at = (
            middle
            + polar(along, heading, _CRUMB)
            + polar(across + scene.uniform(-0.01, 0.01), heading + math.pi / 2)
        )
        scene.box(
            scene.free_body(name, at, scene.uniform(0, math.pi)),
            (_CRUMB,) * 3,
            "red",
            mass=0.004,
            friction=(0.4, 0.001, 0.0001),
        )
    scene.notes.append(
        "The arm carries a stiff brush, 10 cm wide, on a spring that gives up to 2 cm. The pan is fixed."
    )


def _unswept(world: Any) -> list[str]:
    return [crumb for crumb in _CRUMBS if not in_box(world, crumb, "pan", (_PAN[0] + 0.002, _PAN[1]), 0.05)]


def _swept(count: int) -> Measured:
    return Measured(lambda w: [at_least("crumbs in the pan", len(_CRUMBS) - len(_unswept(w)), count, "")])


def _sweep(world: Any) -> Rows:
    arm, pan = ArmController(world), world.position("pan")
    while left := _unswept(world):
        farthest = world.position(min(left, key=lambda crumb: world.position_in("pan", crumb)[0]))
        across = np.clip(world.position_in("pan", farthest)[1], -0.04, 0.04)
        end = pan + polar(across, world.heading("pan") + math.pi / 2)
        in_line = abs(world.position_in("pan", farthest)[1]) < 0.08
        heading = (
            world.heading("pan") if in_line else bearing(end - polar(0.06, world.heading("pan")) - farthest)
        )
        end = end if in_line else end - polar(0.06, world.heading("pan"))
        start = end + polar((farthest - end) @ polar(1, heading) - 0.035, heading, 0.003)
        yield from arm.move(start + (0, 0, 0.05), arm.downward_along(heading), rest=0)
        yield from arm.move(start, rest=0)
        yield from arm.move(end + polar(-0.015, heading, 0.004), speed=0.15)
        yield from arm.shift(polar(-0.015, heading, 0.07), rest=0)


TASKS = [
    UR5E.task(
        "arena/pour-beads",
        "Pour all the beads from the blue beaker into the white bowl without spilling, and stand the "
        "beaker on the table again.",
        _pour_scene,
        _pour,
        [
            grasp("beaker", "beaker"),
            event(
                "pour-one",
                "material",
                "A bead is out of the beaker, and in the bowl below its rim.",
                _poured(1),
                target="beaker",
            ),
            state(
                "pour-all",
                "material",
                f"All {len(_BEADS)} are.",
                _poured(len(_BEADS)),
                target="beaker",
            ),
            state(
                "set-down",
                "relation",
                f"The beaker stands on the table, tilted under 5 degrees, {LET_GO}.",
                _set_down,
                while_settling=True,
                target="beaker",
            ),
        ],
        [
            Rule(
                "spill",
                "A bead touches the table or the floor.",
                lambda w: not {*_BEADS}.isdisjoint(w.touching("table") | w.touching("floor")),
            )
        ],
        version=2,
    ),
    UR5E.task(
        "arena/sweep-crumbs",
        "Sweep all the red crumbs into the green dustpan.",
        _sweep_scene,
        _sweep,
        [
            event(
                "sweep-one",
                "material",
                "A crumb's centre is inside the pan.",
                _swept(1),
            ),
            event(
                "sweep-half",
                "material",
                f"At least {len(_CRUMBS) // 2} of the {len(_CRUMBS)} are.",
                _swept(len(_CRUMBS) // 2),
            ),
            state("sweep-all", "material", "All are.", _swept(len(_CRUMBS))),
        ],
        [
            Rule(
                "spill",
                "A crumb touches the floor.",
                lambda w: not {*_CRUMBS}.isdisjoint(w.touching("floor")),
            )
        ],
        horizon=120,
    ),
]
