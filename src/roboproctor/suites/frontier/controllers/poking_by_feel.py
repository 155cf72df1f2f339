"""A solution to loaded-stack from the sensors alone: feel for the loose bars, and strike out the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roboproctor.client.robot import Robot, points
from roboproctor.sim import rotations
from roboproctor.sim.geometry import bearing, polar
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.colours import coloured
from roboproctor.suites.frontier.controllers.outlines import rectangle
from roboproctor.suites.frontier.controllers.poking import FOLLOW_THROUGH, RUN_UP, Poker

_SIZE, _FEWEST_PIXELS = 320, 120
_LOOKOUT, _BELOW_SLAB = 0.13, 0.1
"""Where the tip is when the wrist camera looks: metres from the stack's axis, and below the slab's top."""
_SHORT, _PROBE_STRIDE, _PROBE_STEPS = 0.009, 0.0006, 32
"""A probe starts this many metres short of a bar, and then takes that many strides."""
_TIGHT, _WINDOW = 0.75, 4
"""A bar bears weight if it resists with these newtons, as a mean over that many steps."""


@dataclass(frozen=True)
class StackPlan:
    """What the level's brief says.

    Attributes:
        choices: The colours of the layers from which any one bar must go.
        bearers: The colours of the single bars that must go.
        pitch: The metres from one bar's middle to its neighbour's.
    """

    choices: Sequence[str]
    bearers: Sequence[str]
    pitch: float


def take_bars(plan: StackPlan, robot: Robot) -> None:
    """Face each side of the stack in turn, and take the bars whose ends show there, from the top down."""
    seen = robot.observe(["top"], depth=True, size=_SIZE)
    slab = points(seen, "top")[coloured(seen["images"]["top"], "yellow")]
    slab = slab[slab[:, 2] > 0.15]
    slab = slab[np.abs(slab[:, 2] - np.median(slab[:, 2])) < 0.008]
    middle, heading, _ = rectangle(slab)
    pivot = np.append(middle, np.median(slab[:, 2]) - _BELOW_SLAB)
    left = bearing(pivot) + (heading - bearing(pivot)) % (math.pi / 2)

    def inverse(position: Floats, quaternion: Floats, joints: Floats) -> Floats:
        return np.array(robot.kinematics(joints, position, quaternion)["joints"])

    row = np.array(robot.spec()["action"]["hold"])
    poker = Poker(inverse, pivot, row, np.array(robot.kinematics(row)["position"]))
    wanted = {*plan.choices, *plan.bearers}
    for side in (left, left - math.pi / 2):
        if not wanted:
            break
        robot.act([*poker.move(pivot - polar(_LOOKOUT, side), side, 0.4), *[poker.row] * 10], wait=True)
        ends = _painted_ends(robot, poker, sorted(wanted))
        for colour in sorted(ends, key=lambda colour: -np.median(ends[colour][:, 2])):
            wanted.remove(colour)
            if colour in plan.bearers:
                _strike_out(robot, poker, _middle(ends[colour], side))
            else:
                _push_out_loose(robot, poker, _middle(ends[colour], side), plan.pitch)


def _painted_ends(robot: Robot, poker: Poker, colours: Sequence[str]) -> dict[str, Floats]:
    """Return the points, (n, 3) in the world frame, of each colour that shows on the stack's near side."""
    seen = robot.observe(["wrist"], depth=True, size=_SIZE)
    axes = rotations.as_matrix(rotations.from_rotvec((0, 0, poker.heading)))
    cloud = points(seen, "wrist") @ axes.T + poker.position
    near = (np.abs((cloud - poker.pivot) @ axes - (-0.045, 0, 0.03)) < (0.015, 0.055, 0.08)).all(axis=-1)
    ends = {colour: cloud[near & coloured(seen["images"]["wrist"], colour)] for colour in colours}
    return {colour: found for colour, found in ends.items() if len(found) >= _FEWEST_PIXELS}


def _middle(face: Floats, heading: float) -> Floats:
    axes = rotations.as_matrix(rotations.from_rotvec((0, 0, heading)))
    return np.asarray(axes @ np.percentile(face @ axes, (4, 96), axis=0).mean(axis=0))


def _strike_out(robot: Robot, poker: Poker, end: Floats) -> None:
    start = end - polar(RUN_UP, poker.heading)
    robot.act(
        [*poker.move(start), *poker.strike(RUN_UP + FOLLOW_THROUGH), *poker.move(start, speed=0.5)], wait=True
    )


def _push_out_loose(robot: Robot, poker: Poker, middle: Floats, pitch: float) -> None:
    """Push out the first bar of a layer that gives way. The last is loose if the others are not."""
    ahead, across = polar(1, poker.heading), polar(pitch, poker.heading + math.pi / 2)
    for slot in (0, 1, -1):
        end = middle + slot * across
        robot.act([*poker.move(end - _SHORT * ahead), *[poker.row] * 3], wait=True)
        if slot == -1 or _gives_way(robot, poker):
            break
    through = poker.move(end + 3 * pitch * ahead, speed=0.15)
    robot.act([*through, *poker.move(end - 0.04 * ahead, speed=0.5)], wait=True)


def _gives_way(robot: Robot, poker: Poker) -> bool:
    """Creep ahead, and return whether nothing resisted. If something does, draw back at once."""

    def push_back(row: Floats) -> float:
        robot.act([row], wait=True)
        return -float(robot.observe([])["proprio"]["force"][0])

    start, felt = poker.position, []
    unloaded = np.mean([push_back(poker.row) for _ in range(8)])
    for step in range(1, _PROBE_STEPS + 1):
        felt.append(push_back(poker.place(start + polar(step * _PROBE_STRIDE, poker.heading), poker.heading)))
        if sum(force - unloaded for force in felt[-_WINDOW:]) > _TIGHT * _WINDOW:
            robot.act([poker.place(start, poker.heading)] * 4, wait=True)
            return False
    return True
