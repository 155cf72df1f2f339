"""Assembly of parts that fit with a millimetre or two to spare."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import event, never_touches, state, upright
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.handling import nearest
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import wrap_angle
from roboproctor.sim.readings import Measured, Reading, holds, over, under
from roboproctor.sim.robots import UR5E
from roboproctor.sim.stages import LET_GO, apart, grasp, lift, released
from roboproctor.sim.task import Rule

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

_HOUSING, _HOUSING_HEIGHT, _SPIGOT, _COVER_CLEARANCE = (0.05, 0.035), 0.05, 0.008, 0.002
_PEG, _KEY, _PEG_LENGTH, _PEG_CLEARANCE, _SOCKET_HEIGHT = 0.012, 0.004, 0.09, 0.001, 0.04
_CAP_HEIGHT, _CAP_TRAVEL = 0.06, 0.022
_SMOOTH = (0.3, 0.001, 0.0001)


def _add_arm_and_draw_places(scene: "ArmScene") -> list[tuple[float, float, float]]:
    scene.workbench()
    scene.fixed_cameras((0.5, 0, 0.06), 0.8)
    scene.gripper((0.36, 0, 0.3))
    return [
        (scene.uniform(0.45, 0.6), side * scene.uniform(0.1, 0.2), 0)
        for side in scene.random.permutation([-1, 1])
    ]


def _cover_scene(scene: "ArmScene") -> None:
    here, there = _add_arm_and_draw_places(scene)
    scene.tray(
        scene.free_body("housing", there, scene.uniform(-0.8, 0.8)),
        _HOUSING,
        _HOUSING_HEIGHT,
        "blue",
        density=700,
        friction=(0.15, 0.001, 0.0001),
        priority=1,
    )
    cover = scene.free_body("cover", np.add(here, (0, 0, _SPIGOT)), scene.uniform(-0.8, 0.8))
    scene.box(
        cover,
        (*np.subtract(_HOUSING, _COVER_CLEARANCE), _SPIGOT / 2),
        "steel",
        (0, 0, -_SPIGOT / 2),
        density=500,
    )
    scene.block(cover, (*np.add(_HOUSING, 0.006), 0.003), "orange", density=500)
    scene.block(cover, (0.018, 0.008, 0.015), "orange", (0, 0, 0.006), density=500)
    scene.notes.append(
        f"Under the cover is a plug, {1000 * _SPIGOT:g} mm deep, that fits the housing's mouth with "
        f"{1000 * _COVER_CLEARANCE:g} mm to spare on each side. The housing is light and slippery, and "
        "nothing holds it."
    )


@Measured
def _seated(world: Any) -> Iterator[Reading]:
    x, y, z = world.position_in("housing", "cover")
    turn = abs(nearest(world.heading("cover") - world.heading("housing"), 0, math.pi))
    yield under("the cover's distance from the housing's centre", math.hypot(x, y), 0.005)
    yield under("the cover's distance from the rim", abs(z - _HOUSING_HEIGHT), 0.002)
    yield under("the cover's turn from square", turn, math.radians(5), "rad")
    yield upright(world, "cover", 5)
    yield from released(world, "cover", "cover")


def _seat(world: Any) -> Rows:
    arm = ArmController(world)
    yield from arm.pick(
        world.position("cover") + (0, 0, 0.024), arm.downward_along(world.heading("cover") + math.pi / 2)
    )
    heading = nearest(world.heading("housing"), world.heading("cover"), math.pi)
    goal = world.position("housing") + (0, 0, _HOUSING_HEIGHT + 0.001)
    yield from arm.place("cover", goal, rotations.from_rotvec((0, 0, heading)), 0.03)


def _peg_scene(scene: "ArmScene") -> None:
    here, there = _add_arm_and_draw_places(scene)
    peg = scene.free_body("peg", here, scene.uniform(-math.pi, math.pi))
    scene.block(peg, (_PEG, _PEG, _PEG_LENGTH / 2), "orange", friction=_SMOOTH)
    scene.block(peg, (_KEY, _KEY, _PEG_LENGTH / 2), "red", (_PEG + _KEY, 0, 0), friction=_SMOOTH)
    socket, hole, slot, edge = (
        scene.body("socket", there, scene.uniform(-math.pi, math.pi)),
        _PEG + _PEG_CLEARANCE,
        _KEY + _PEG_CLEARANCE,
        0.045,
    )
    walls = [(-edge, -hole, -edge, edge), (hole + 2 * _KEY, edge, -edge, edge)]
    for side in (-1, 1):
        walls += [(-hole, hole, side * hole, side * edge), (hole, hole + 2 * _KEY, side * slot, side * edge)]
    for x0, x1, y0, y1 in walls:
        half = ((x1 - x0) / 2, abs(y1 - y0) / 2, _SOCKET_HEIGHT / 2)
        scene.block(socket, half, "sky", ((x0 + x1) / 2, (y0 + y1) / 2, 0), friction=_SMOOTH)
    scene.marker("pit", (0, 0, 0), (0.03, 0.03), on=socket, colour="black")
    scene.notes.append(
        f"The peg is {2000 * _PEG:g} mm square and {100 * _PEG_LENGTH:g} cm long, with a red key down one "
        f"face. The socket is fixed, and its hole has {1000 * _PEG_CLEARANCE:g} mm to spare on each side."
    )


def _in_hole(depth: float, world: Any) -> Iterator[Reading]:
    """Yield the conditions for the peg to be `depth` metres into the hole.

    Its turn counts too, since the arm is strong enough to force the key into the socket's wall.
    """
    turn = abs(wrap_angle(world.heading("peg") - world.heading("socket")))
    yield under("the foot's distance from the hole's axis", apart(world, "peg", "socket"), 0.005)
    yield over("the foot's depth in the hole", _SOCKET_HEIGHT - world.position("peg")[2], depth)
    yield under("the key's turn from its slot", turn, math.radians(15), "rad")


@Measured
def _inserted(world: Any) -> Iterator[Reading]:
    yield from _in_hole(_SOCKET_HEIGHT - 0.003, world)
    yield from released(world, "peg", "peg")


def _insert(world: Any) -> Rows:
    arm = ArmController(world)
    yield from arm.pick(
        world.position("peg") + (0, 0, _PEG_LENGTH - 0.015),
        arm.downward_along(world.heading("peg") + math.pi / 2),
    )
    socket, facing = world.position("socket"), world.orientation("socket")
    yield from arm.carry("peg", socket + (0, 0, 0.1), facing)
    yield from arm.place("peg", socket + (0, 0, 0.002), facing, _SOCKET_HEIGHT + 0.005)


def _latch_scene(scene: "ArmScene") -> None:
    at, way = _add_arm_and_draw_places(scene)[0], scene.sign()
    mount = scene.body("mount", at, scene.uniform(-1, 1))
    scene.rod(mount, (0, 0, 0), (0, 0, 0.015), 0.085, "slate")
    ledges = scene.body("ledges", on=mount)
    for side in (-1, 1):
        scene.block(ledges, (0.03, 0.006, 0.03), "green", (0, side * 0.07, 0.012))
        scene.box(ledges, (0.03, 0.015, 0.01), "green", (0, side * 0.057, _CAP_HEIGHT + 0.002))
    cap = scene.body("cap", (0, 0, _CAP_HEIGHT), on=mount)
    scene.joint(
        cap,
        "slide",
        (0, 0, -1),
        "press",
        range=(0, _CAP_TRAVEL + 0.006),
        stiffness=300,
        springref=-0.01,
        damping=10,
        armature=0.2,
    )
    scene.joint(
        cap,
        "hinge",
        (0, 0, way),
        "turn",
        range=(0, math.pi / 2 + 0.1),
        stiffness=0.01,
        damping=0.01,
        armature=0.001,
    )
    scene.rod(cap, (0, 0, -0.012), (0, 0, 0.008), 0.035, "orange", mass=0.05)
    scene.block(cap, (0.02, 0.007, 0.022), "orange", (0, 0, 0.008), mass=0.02)
    scene.box(cap, (0.055, 0.008, 0.005), "red", mass=0.02)
    scene.rod(mount, (0, 0, 0), (0, 0, _CAP_HEIGHT - 0.012), 0.02, "steel", solid=False)
    scene.marker("arrow", (0.058, way * 0.03, 0.015), 0.008, on=mount, colour="yellow")
    scene.notes.append(
        "Springs push the cap up and turn it back. It turns only one way: that which takes a red lug over "
        "the yellow dot. The lugs pass under the green ledges only while the cap is pressed down by about "
        "1.5 to 2.5 cm."
    )


def _latch(world: Any) -> Rows:
    arm = ArmController(world)
    facing = arm.downward_along(world.heading("cap") + math.pi / 2)
    yield from arm.pick(world.position("cap") + (0, 0, 0.04), facing, -0.019)
    quarter = rotations.from_rotvec(world.data.joint("turn").xaxis * math.pi / 2)
    yield from arm.move(arm.pose()[0], rotations.compose(quarter, facing), speed=0.25)
    yield from arm.shift((0, 0, 0.005))
    yield from arm.grip(1)
    yield from arm.shift((0, 0, 0.1))


@Measured
def _turned(world: Any) -> Iterator[Reading]:
    error = abs(world.joint("turn") - math.pi / 2)
    yield under("the cap's angle from a quarter turn", error, math.radians(10), "rad")
    yield over("how far the cap is pressed down", world.joint("press"), 0.01)


@Measured
def _latched(world: Any) -> Iterator[Reading]:
    yield from _turned.read(world)
    yield holds("the robot does not touch the cap", not world.touches("cap"))


TASKS = [
    UR5E.task(
        "arena/seat-cover",
        "Seat the orange cover squarely on the blue housing, without pushing the housing away.",
        _cover_scene,
        _seat,
        [
            grasp("cover", "cover"),
            lift("cover", "cover", 0.05),
            state(
                "seat",
                "relation",
                "The cover lies on the housing's rim to 2 mm, is centred to 5 mm, and is level and square "
                f"to it within 5 degrees, either way round. It is {LET_GO}.",
                _seated,
                while_settling=True,
                precise=True,
                target="cover",
            ),
        ],
        [
            Rule(
                "pushed",
                "The housing is over 1 cm from where it started.",
                lambda w: math.hypot(*w.moved("housing")) > 0.01,
            )
        ],
    ),
    UR5E.task(
        "arena/keyed-peg",
        "Put the peg all the way into the socket. It fits only one way round.",
        _peg_scene,
        _insert,
        [
            grasp("peg", "peg"),
            lift("peg", "peg", 0.04),
            event(
                "enter",
                "relation",
                "The peg's foot, the end that it stood on, is within 5 mm of the hole's axis and over 5 mm "
                "into it. The key is turned to its slot, within 15 degrees.",
                Measured(partial(_in_hole, 0.005)),
                precise=True,
                target="peg",
            ),
            state(
                "insert",
                "relation",
                f"So placed and turned, it is within 3 mm of the bottom, {LET_GO}.",
                _inserted,
                while_settling=True,
                precise=True,
                target="peg",
            ),
        ],
        [
            Rule(
                "toppled",
                "The peg touches the table while it is tilted by over 45 degrees.",
                lambda w: w.in_contact("peg", "table") and w.tilt("peg") > math.pi / 4,
            )
        ],
        version=2,
    ),
    UR5E.task(
        "arena/turn-latch",
        "Lock the orange bayonet cap: press it down, give it a quarter turn, and let it go.",
        _latch_scene,
        _latch,
        [
            event(
                "press",
                "mechanism",
                "The cap is pressed down by over 1.3 cm.",
                Measured(lambda w: [over("how far the cap is pressed down", w.joint("press"), 0.013)]),
                target="cap",
            ),
            event(
                "turn",
                "mechanism",
                "It is turned by 90 degrees, give or take 10, and is over 1 cm down.",
                _turned,
                precise=True,
                target="cap",
            ),
            state(
                "latch",
                "mechanism",
                "It is still so turned and down, and the robot does not touch it.",
                _latched,
                while_settling=True,
                dwell=0.5,
                target="cap",
            ),
        ],
        [never_touches("scrape", "The robot touches a green ledge.", "arm_base", "ledges")],
        version=2,
    ),
]
