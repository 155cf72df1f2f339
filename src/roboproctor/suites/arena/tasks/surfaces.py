"""Wiping and drawing, with a tool that must be pressed firmly enough and no more."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import contact, event, state
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, under
from roboproctor.sim.robots import UR5E
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

_OUT_OF_SIGHT = (0, 0, -3)
_SPONGE, _SPONGE_STIFFNESS, _LEAST_PRESS, _MOST_PRESS = 0.03, 1000, 0.005, 0.025
_SPOTS, _RUBBING = 14, 0.03
_STAINS = {"coffee": "brown", "ink": "purple"}
_DOTS, _DOT_SPACING, _ON_LINE, _OFF_LINE, _NIB_TRAVEL = 150, 0.005, 0.006, 0.012, 0.012
_OPENING = 0.013


def _mocaps(world: Any, first: str, count: int) -> Floats:
    """Return a view of the positions of `count` mocap bodies, (count, 3), starting with the one named."""
    view: Floats = world.data.mocap_pos[world.model.body(first).mocapid[0] :][:count]
    return view


def _wipe_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.52, 0, 0.08))
    notes = "The tip is the middle of the sponge's face, when that is not pressed."
    sponge = scene.tool("sponge", 0.14, (0.4, 0, 0.3), notes, 0.03, _SPONGE_STIFFNESS)
    scene.rod(
        sponge,
        (0, 0, -0.02),
        (0, 0, 0),
        _SPONGE,
        "yellow",
        mass=0.05,
        friction=(0.3, 0.001, 0.0001),
        priority=1,
    )
    scene.rod(sponge, (0, 0, -0.055), (0, 0, -0.02), 0.007, "slate", solid=False)  # It slides into the shaft.
    tilt = rotations.from_rotvec((scene.uniform(-0.12, 0.12), -scene.uniform(0.15, 0.3), 0))
    board = scene.body("board", (0.56, 0, 0.1), quat=tilt)
    scene.box(board, (0.17, 0.25, 0.01), "white", (0, 0, -0.01))
    scene.block(scene.body("stand", (0.58, 0, 0)), (0.05, 0.1, 0.03), "slate")
    for side, (stain, colour) in zip(scene.random.permutation([-1, 1]), _STAINS.items(), strict=True):
        middle, along = (
            np.array([scene.uniform(-0.06, 0.06), side * scene.uniform(0.09, 0.15), 0]),
            scene.uniform(0, math.pi),
        )
        for index, travel in enumerate(np.linspace(-0.06, 0.06, _SPOTS)):
            local = middle + polar(travel, along) + polar(scene.uniform(0, 0.018), scene.uniform(0, math.tau))
            spot = scene.body(
                f"{stain}{index}", board.pos + rotations.as_matrix(tilt) @ local, quat=tilt, mocap=True
            )
            scene.shape(spot, "cylinder", (scene.uniform(0.008, 0.014), 0.0008), colour, solid=False)
    scene.tally("rubbed", _SPOTS * len(_STAINS))
    scene.tally("sponge_was", 3)
    scene.after_step.append(_rub)
    scene.practice_notes.append("Spots do not vanish in the copy.")
    scene.notes.append(
        f"The arm carries a round sponge, {200 * _SPONGE:g} cm wide, on a spring that gives 1 mm to the "
        f"newton. A spot vanishes once the sponge has slid {100 * _RUBBING:g} cm in all with the spot's "
        f"centre under it, pressed on the board with at least {_SPONGE_STIFFNESS * _LEAST_PRESS:g} N. "
        "`force` tells how hard it presses."
    )
    scene.add_sensor(
        "force",
        "How hard the tool is pressed along its shaft, in newtons.",
        lambda w: _SPONGE_STIFFNESS * w.joint("sponge"),
    )


@Measured
def _pressed(world: Any) -> Iterator[Reading]:
    force, least = _SPONGE_STIFFNESS * world.joint("sponge"), _SPONGE_STIFFNESS * _LEAST_PRESS
    yield contact(world, "sponge", "board")
    yield at_least("the force on the sponge", force, least, "N")


def _rub(world: Any) -> None:
    spots, rubbed, was = (
        _mocaps(world, "coffee0", _SPOTS * len(_STAINS)),
        world.tally("rubbed"),
        world.tally("sponge_was"),
    )
    at = world.position("sponge")
    if _pressed(world):
        rubbed += math.dist(at, was) * (np.linalg.norm(spots - at, axis=1) < _SPONGE)
        spots[rubbed >= _RUBBING] = _OUT_OF_SIGHT
    was[:] = at


def _spots_left(world: Any, stain: str) -> Floats:
    spots = _mocaps(world, f"{stain}0", _SPOTS)
    return np.asarray(spots[spots[:, 2] > 0])


def _wiped(stain: str, world: Any) -> Iterator[Reading]:
    yield at_most(f"{_STAINS[stain]} spots left", len(_spots_left(world, stain)), 0, "")


def _wipe(world: Any) -> Rows:
    arm, axes = ArmController(world), world.data.body("board").xmat.reshape(3, 3).copy()
    facing, normal = rotations.compose(world.orientation("board"), arm.pose()[1]), axes[:, 2]
    for stain in _STAINS:
        yield from arm.move(_spots_left(world, stain)[0] + 0.04 * normal, facing)
        while len(left := _spots_left(world, stain)):
            for spot, side in ((left[0], -1), (left[-1], 1)):
                yield from arm.move(spot + side * 0.015 * axes[:, 0] - 0.012 * normal, speed=0.12, rest=0)
        yield from arm.shift(0.05 * normal)


def _draw_scene(scene: "ArmScene") -> None:
    scene.workbench()
    scene.fixed_cameras((0.5, 0, 0.05), 0.75)
    pen = scene.tool(
        "pen", 0.2, (0.33, 0, 0.2), "The tip is the pen's point, when that is not pressed.", _NIB_TRAVEL, 300
    )
    scene.rod(
        pen,
        (0, 0, -0.06),
        (0, 0, -0.003),
        0.003,
        "blue",
        "capsule",
        mass=0.02,
        friction=(0.15, 0, 0),
        priority=1,
    )
    thickness = scene.uniform(0.01, 0.04)
    scene.box(
        scene.body("paper", (0.52, 0, thickness)),
        (0.14, 0.18, thickness / 2),
        "white",
        (0, 0, -thickness / 2),
    )
    middle, count, turned = (
        (scene.uniform(0.49, 0.55), scene.uniform(-0.06, 0.06), thickness),
        int(scene.random.integers(3, 6)),
        scene.uniform(0, math.tau),
    )
    for index in range(count):
        corner = middle + polar(
            scene.uniform(0.06, 0.085), turned + (index + scene.uniform(-0.1, 0.1)) * math.tau / count
        )
        scene.marker(f"corner{index}", corner, 0.005, colour="red")
    for index in range(_DOTS):
        scene.shape(
            scene.body(f"dot{index}", _OUT_OF_SIGHT, mocap=True),
            "box",
            (0.0025, 0.0025, 0.0007),
            "blue",
            solid=False,
        )
    scene.tally("dots")
    scene.tally("corners", start=count)
    scene.tally("slid", since=2)
    scene.tally("pen_was", 3, since=2)
    scene.after_step += [_ink, _measure_stroke]
    scene.practice_notes.append("The pen leaves no ink in the copy.")
    scene.notes.append(
        f"The arm carries a pen, on a spring that gives up to {1000 * _NIB_TRAVEL:g} mm. While it touches "
        f"the pad, it leaves a dot wherever there is none within {1000 * _DOT_SPACING:g} mm. It has ink for "
        f"{_DOTS} dots. The outline is the convex polygon whose corners are the red dots."
    )
    scene.add_sensor(
        "force", "How hard the tool is pressed along its shaft, in newtons.", lambda w: 300 * w.joint("pen")
    )


def _ink(world: Any) -> None:
    dots, used = _mocaps(world, "dot0", _DOTS), int(world.count("dots"))
    if used < _DOTS and world.in_contact("pen", "paper"):
        at = np.append(world.position("pen")[:2], world.position("paper")[2])
        if np.linalg.norm(dots - at, axis=1).min() >= _DOT_SPACING:
            dots[used], world.tally("dots")[0] = at, used + 1


def _measure_stroke(world: Any) -> None:
    """Add up how far the pen slides. `pen_was` holds its x and y, and whether it touched the pad."""
    was, at, down = world.tally("pen_was"), world.position("pen")[:2], world.in_contact("pen", "paper")
    if down and was[2]:
        world.tally("slid")[0] += math.dist(at, was[:2])
    was[:] = *at, down


def _corners(world: Any) -> list[Floats]:
    """Return the corners in order round the outline, with the first again at the end."""
    count = int(world.count("corners"))
    return [world.position(f"corner{index % count}") for index in range(count + 1)]


def _gaps(world: Any) -> Floats:
    """Return the distances from points 2 mm apart on the outline to each dot, (points, dots) in metres."""
    edges = pairwise(_corners(world))
    line = np.concatenate([np.linspace(a, b, round(500 * math.dist(a, b)), endpoint=False) for a, b in edges])
    dots = _mocaps(world, "dot0", int(world.count("dots")))
    return np.asarray(np.abs((line @ (1, 1j, 0))[:, None] - dots @ (1, 1j, 0)))


def _drawn(share: float, world: Any) -> Iterator[Reading]:
    inked = (_gaps(world).min(axis=1, initial=1) < _ON_LINE).mean()
    yield at_least("the share of the outline that is inked", inked, share, "")


def _widest_opening(world: Any) -> float:
    """Return the widest gap between one dot and the next, going round the outline's middle, in metres."""
    middle = np.mean(_corners(world)[1:], axis=0)
    dots = (_mocaps(world, "dot0", int(world.count("dots"))) - middle) @ (1, 1j, 0)
    dots = dots[np.argsort(np.angle(dots))]
    angles = np.angle(dots)
    return float((np.diff(angles, append=angles[0] + math.tau) * np.abs(dots)).max())


@Measured
def _closed(world: Any) -> Iterator[Reading]:
    yield from _drawn(0.97, world)
    yield under("the widest opening in the ink", _widest_opening(world), _OPENING)
    length = sum(math.dist(a, b) for a, b in pairwise(_corners(world)))
    yield at_least("how far the pen has slid on the pad", world.count("slid"), 0.8 * length)


def _draw(world: Any) -> Rows:
    arm, corners = ArmController(world), _corners(world)
    yield from arm.move(corners[0] + (0, 0, 0.03))
    for corner in corners:
        yield from arm.move(corner - (0, 0, 0.004), speed=0.08)
    yield from arm.shift((-0.05, 0, 0.08))


TASKS = [
    UR5E.task(
        "arena/wipe-stains",
        "Wipe the brown stain and the purple one off the sloping board, without pressing too hard.",
        _wipe_scene,
        _wipe,
        [
            event(
                "press",
                "pose",
                f"The sponge is pressed on the board with at least {_SPONGE_STIFFNESS * _LEAST_PRESS:g} N.",
                _pressed,
                precise=True,
                target="board",
            ),
            *(
                state(
                    f"wipe-{colour}",
                    "material",
                    f"No {colour} spot is left.",
                    Measured(partial(_wiped, stain)),
                    after=("press",),
                    target="board",
                )
                for stain, colour in _STAINS.items()
            ),
        ],
        [
            Rule(
                "too-hard",
                f"The sponge is pressed along its shaft with over {_SPONGE_STIFFNESS * _MOST_PRESS:g} N.",
                lambda w: w.joint("sponge") > _MOST_PRESS,
            )
        ],
    ),
    UR5E.task(
        "arena/draw-shape",
        "Join the red dots on the pad with straight lines, into a closed shape.",
        _draw_scene,
        _draw,
        [
            event(
                "touch",
                "pose",
                "The pen touches the pad.",
                Measured(lambda w: [holds("the pen touches the pad", w.in_contact("pen", "paper"))]),
                precise=True,
                target="paper",
            ),
            event(
                "draw-half",
                "material",
                f"At least 50% of the outline is within {1000 * _ON_LINE:g} mm of a dot of ink.",
                Measured(partial(_drawn, 0.5)),
                precise=True,
                target="paper",
            ),
            event(
                "draw-all",
                "material",
                f"At least 97% of it is. Going round, no opening between dots is {1000 * _OPENING:g} mm "
                "wide, and the pen has slid on the pad for at least 80% of the outline's length.",
                _closed,
                precise=True,
                target="paper",
            ),
        ],
        [
            Rule(
                "stray",
                f"There is ink over {1000 * _OFF_LINE:g} mm from the outline.",
                lambda w: w.in_contact("pen", "paper") and _gaps(w).min(axis=0).max(initial=0) > _OFF_LINE,
            ),
            Rule(
                "crushed",
                f"The pen's spring is pushed in by over {1000 * _NIB_TRAVEL - 1:g} mm.",
                lambda w: w.joint("pen") > _NIB_TRAVEL - 0.001,
            ),
        ],
        version=2,
    ),
]
