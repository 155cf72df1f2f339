"""Carry a loose case on the forearms to a mark, over a causeway of uneven slabs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.conditions import event, state, supported, teleport
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, holds, over, under
from roboproctor.sim.stages import apart, cm
from roboproctor.sim.standing import HUMANOID_FEET
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.suites.frontier.controllers.humanoid.slabs import Slab
from roboproctor.suites.frontier.levels import at_level
from roboproctor.suites.frontier.robots import G1

ID = "frontier/carry-load"
SET_OFF, UPRIGHT, STILL = 0.4, 0.65, 0.1
LANDING = 1.0
GROUND = ("floor", "causeway")
SLAB_COLOURS = ("wood", "sky")
"""They alternate, from the first slab to the landing."""


@dataclass(frozen=True)
class CausewayLevel:
    """What grows with the level.

    Attributes:
        slabs: How many lie before the landing. With none, the mark is on the floor.
        length: The least of a slab, in metres.
        width: Of every slab, in metres.
        gap: Between two slabs, in metres.
        rise: The most by which a slab is above or below the one before it, in metres.
        slope: The most that a slab slopes, along the way and across it, in metres a metre.
        mass: The most that the case weighs, in kilograms. The least is half of that.
        disc: The radius of the mark, in metres. It is smaller on the floor, where a blind walk might hit it.
        stride: The reference's longest step on one slab, in metres. The horizon follows from it.
    """

    slabs: int
    length: float
    width: float
    gap: float
    rise: float
    slope: float
    mass: float
    disc: float
    stride: float

    @classmethod
    def of(cls, level: int) -> "CausewayLevel":
        """Return the numbers of a level."""
        return cls(
            slabs=min(max(2 * level - 2, 5 * level - 11), 28),
            length=at_level(level, (0.4, 0.35, 0.31, 0.25, 0.21), 0.19, 2),
            width=at_level(level, (0.8, 0.68, 0.59, 0.42, 0.29), 0.26, 2),
            gap=at_level(level, (0, 0.04, 0.08, 0.12, 0.15), 0.19, 2),
            rise=at_level(level, (0, 0.025, 0.044, 0.065, 0.075), 0.11),
            slope=at_level(level, (0, 0.046, 0.08, 0.12, 0.135), 0.2),
            mass=at_level(level, (2, 3.4, 4.5, 5.5, 6), 9, 1),
            disc=0.2 if level > 1 else 0.14,
            stride=(0.04, 0.09, 0.165, 0.24, 0.255)[min(level, 5) - 1],
        )


def build_scene(level: CausewayLevel, scene: Any) -> None:
    """Lay the case on the robot's forearms, and the way to the mark ahead of it."""
    _add_case(level, scene)
    causeway = scene.body("causeway")
    slabs = _draw_slabs(level, scene) if level.slabs else []
    for index, slab in enumerate(slabs):
        middle = np.array([(slab.near + slab.far) / 2, 0, 0])
        middle[2] = slab.height(middle)
        half = ((slab.far - slab.near) / 2, level.width / 2, middle[2] / 2 + 0.05)
        centre = middle - half[2] * rotations.as_matrix(slab.orientation)[:, 2]
        scene.box(causeway, half, SLAB_COLOURS[index % 2], centre, quat=slab.orientation)
    scene.tally("slabs", 5 * len(slabs), [x for slab in slabs for x in (slab.near, slab.far, *slab.plane)])
    if slabs:
        mark = (slabs[-1].near + scene.uniform(0.4, 0.6), scene.uniform(-0.1, 0.1), slabs[-1].plane[0])
        scene.notes.append(
            f"The causeway is {cm(level.width)} wide, and runs along the x axis. It has {level.slabs} fixed "
            f"slabs, and then a level landing, {LANDING:g} m long, with the disc on it. The gaps between "
            f"them are {cm(level.gap)}. The side of each slab is square to its top."
        )
    else:
        mark = (scene.uniform(1.0, 1.45), scene.uniform(-0.7, 0.7), 0)
    scene.marker("mark", mark, level.disc)
    scene.clutter(10, (0.5, -2.5, 0), (mark[0] + 2, 2.5, 0), (0.06, 0.25), lambda at: abs(at[1]) > 1.3)


def _add_case(level: CausewayLevel, scene: Any) -> None:
    """Add the case, with the robot's arms bent and its body leant back to suit the level's mean mass."""
    lean, bend = 0.045 + 0.008 * level.mass, -0.2 - 0.03 * level.mass
    angles = {"hip_pitch": -0.312 - lean, "ankle_pitch": -0.357 + lean, "shoulder_pitch": 0, "elbow": bend}
    for side, outward in (("left", 1), ("right", -1)):
        scene.start_angles |= {f"{side}_{joint}": angle for joint, angle in angles.items()}
        scene.start_angles[f"{side}_shoulder_roll"] = 0.08 * outward
    half = np.array(
        [
            scene.vary("the case's depth", 0.14, 0.18, "m") / 2,
            scene.vary("the case's width", 0.44, 0.52, "m") / 2,
            scene.vary("the case's height", 0.04, 0.06, "m") / 2,
        ]
    )
    pitch = rotations.from_rotvec((0, bend, 0))
    elbow, from_elbow = np.array([0.016, 0, 0.852]), (0.11 + half[0], 0, 0.028 + half[2])
    case = scene.free_body("case", elbow + rotations.as_matrix(pitch) @ from_elbow)
    case.quat = pitch
    mass = scene.vary("the case's mass", level.mass / 2, level.mass, "kg")
    shell = scene.box(
        case, half, str(scene.random.choice(["red", "blue", "purple", "yellow"])), mass=mass / 2
    )
    offset = scene.vary("the offset of the case's centre of mass to the left", -0.04, 0.04, "m")
    scene.box(case, half * (0.8, 0.3, 0.8), None, (0, 2 * offset, 0), mass=mass / 2, contype=0, conaffinity=0)
    scene.set_friction([shell], "the case", 0.5, 0.8)
    scene.notes.append("The case starts lying loose across the robot's forearms.")


def _draw_slabs(level: CausewayLevel, scene: Any) -> list[Slab]:
    """Draw the slabs and the landing. One that would dip into the floor is drawn again."""
    slabs, near = list[Slab](), scene.uniform(1.1, 1.25)
    while len(slabs) <= level.slabs:
        rise = scene.sign() * scene.vary(
            "the step up or down onto each slab, at the middle of its edge", level.rise / 2, level.rise, "m"
        )
        far, along, across = near + LANDING, 0.0, 0.0
        if len(slabs) < level.slabs:
            far = near + scene.vary("each slab's length", level.length, level.length + 0.06, "m")
            along, across = (
                scene.vary("each slab's slope along x, and along y", -level.slope, level.slope) for _ in "xy"
            )
        height = rise + (slabs[-1].height((slabs[-1].far, 0)) if slabs else 0)
        if height + min(along * (far - near), 0) - abs(across) * level.width / 2 > 0.005:
            slabs.append(Slab(near, far, (height - along * near, along, across)))
            near = far + level.gap
    return slabs


def slabs_of(world: Any) -> list[Slab]:
    """Return a world's slabs, with the landing last."""
    return [Slab(near, far, (a, b, c)) for near, far, a, b, c in world.tally("slabs").reshape(-1, 5).tolist()]


def _carried(world: Any) -> Reading:
    return holds("the robot holds the case", world.touches("case"))


@Measured
def _set_off(world: Any) -> Iterator[Reading]:
    yield over("the pelvis's distance from the start", math.hypot(*world.moved("pelvis")[:2]), SET_OFF)
    yield _carried(world)


def _feet_on(world: Any, ground: str) -> Reading:
    return at_least(f"feet on the {ground}", sum(world.in_contact(f, ground) for f in HUMANOID_FEET), 2, "")


@Measured
def _crossed(world: Any) -> Iterator[Reading]:
    hindmost = min(world.position(foot)[0] for foot in HUMANOID_FEET)
    yield over("the hind ankle's distance past the landing's edge", hindmost - slabs_of(world)[-1].near, 0)
    yield _carried(world)


def _stages(level: CausewayLevel) -> list[Stage]:
    ground = GROUND[bool(level.slabs)]

    @Measured
    def arrived(world: Any) -> Iterator[Reading]:
        yield under(
            "the pelvis's distance from the disc's centre", apart(world, "pelvis", "mark"), level.disc
        )
        yield _feet_on(world, ground)
        yield over("the pelvis's height above the disc", world.position_in("mark", "pelvis")[2], UPRIGHT)
        yield under("the pelvis's speed", world.speed("pelvis"), STILL, "m/s")
        yield _carried(world)

    set_off = f"The robot touches the case, and its pelvis is {cm(SET_OFF)} from the start, seen from above."
    cross = "The robot touches the case, and both ankles are further along x than the landing's near edge."
    arrive = (
        f"The robot touches the case, and stands with both feet on the {ground}. Its pelvis is over the "
        f"green disc, whose radius is {cm(level.disc)}, more than {cm(UPRIGHT)} above it, and slower than "
        f"{cm(STILL)}/s."
    )
    return [
        event("set-off", "body", set_off, _set_off),
        *[event("cross", "body", cross, _crossed)] * bool(level.slabs),
        state("arrive", "body", arrive, arrived, dwell=0.5),
    ]


def _fallen(world: Any) -> bool:
    touching = set().union(*map(world.touching, (*GROUND, "clutter")))
    return any(world.on_robot(body) and body not in HUMANOID_FEET for body in touching)


def _off_the_causeway(world: Any) -> bool:
    near = world.count("slabs")
    return any(world.position(foot)[0] > near and world.in_contact(foot, "floor") for foot in HUMANOID_FEET)


def _rules(level: CausewayLevel) -> list[Rule]:
    beside = Rule(
        "off-the-causeway",
        "A foot touches the floor while its ankle is further along x than the causeway's near edge.",
        _off_the_causeway,
        teleport("pelvis", (2, 0.8, 0.75)),
    )
    return [
        Rule("dropped", "The case touches anything but the robot.", lambda world: supported(world, "case")),
        Rule(
            "fall", "Any part of the robot but its feet touches the ground, or anything fixed to it.", _fallen
        ),
        *[beside] * bool(level.slabs),
    ]


def _share_of_the_way(level: CausewayLevel, world: Any) -> float:
    whole = math.hypot(*world.position("mark")[:2])
    return float(np.clip((whole - apart(world, "pelvis", "mark")) / (whole - level.disc), 0, 1))


def solve(level: CausewayLevel, world: Any) -> Rows:
    """Walk to the mark, and go back a few steps for another try after each stumble."""
    from roboproctor.suites.frontier.controllers.humanoid.carrying import carry
    from roboproctor.suites.frontier.controllers.humanoid.gait import WalkingRoute

    route, rules = WalkingRoute(slabs_of(world), world.position("mark")[:2]), _rules(level)
    arrived = _stages(level)[-1].check
    yield from carry(world, route, level.stride, lambda w: any(rule.check(w) for rule in rules), arrived)


def solve_by_sight(level: CausewayLevel, robot: Robot) -> None:
    """Walk to the mark with the same gait, from the sensors alone."""
    from roboproctor.suites.frontier.controllers.humanoid.carrying import carry_by_sight

    carry_by_sight(robot, level.stride, level.gap, level.disc)


def _horizon(level: CausewayLevel) -> float:
    """Return the seconds allowed: from 2.5 times what the reference takes at level 1, to 1.55 times."""
    before, on_slabs = (1.0, 0.4) if level.slabs else (1.25, 0)
    steps = (before + on_slabs) / level.stride + 2 * level.slabs + (4.5 if level.slabs else 2.5)
    return round(max(2.5 - 0.08 * level.slabs, 1.55) * (2.6 + 0.44 * steps))


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = CausewayLevel.of(number)
    way = "along the causeway " * bool(level.slabs)
    return G1.task(
        f"{ID}-{number}",
        f"Carry the case {way}to the green disc, and stand there holding it.",
        partial(build_scene, level),
        partial(solve, level),
        _stages(level),
        rules=_rules(level),
        progress=ProgressMeasure("share of the way carried", 1, partial(_share_of_the_way, level)),
        horizon=_horizon(level),
        sensor_reference=partial(solve_by_sight, level) if number <= 3 else None,
        slow_reference=True,
        version=2,
    )


FAMILY = Family(ID, generate)
