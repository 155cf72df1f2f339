"""A tool for the UR5e: a smooth socket that fits over a ball, on a mount that gives way sideways."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured, Reading, over
from roboproctor.sim.task import Rule

BALL = 0.008
"""The radius of the balls that it fits, in metres."""
PLAY = 0.0003
"""The gap between such a ball and each wall of the bore."""
BORE, FUNNEL, MOUTH = 0.006, 0.01, 0.016
"""The bore's half length, the funnel's length, and the half width of the funnel's mouth."""
STIFFNESS, DAMPING, GIVE = 1000.0, 16.0, 0.025
"""Of the mount, along each of the tip's x and y axes: in N/m, in N s/m, and its travel either way."""
MASS = 0.16
_LENGTH, _WALL = 0.12, 0.002


def add_arm(scene: Any, start: ArrayLike) -> None:
    """Add the arm with the tool, which is the body "socket", and describe the tool in the brief.

    Args:
        start: Where the tip starts, (3,) in the world frame.
    """
    where = "The tip is where the middle of the socket's bore is while the mount is at rest."
    socket = scene.tool("socket", _LENGTH, start, where)
    # MuJoCo cannot find the last servo by its name until a deletion makes it index the actuators again.
    scene.spec.delete(scene.spec.add_actuator())
    for name, axis in (("socket_x", (1, 0, 0)), ("socket_y", (0, 1, 0))):
        scene.joint(socket, "slide", axis, name, range=(-GIVE, GIVE), stiffness=STIFFNESS, damping=DAMPING)
    inside = BALL + PLAY
    flare, slope = math.atan2(MOUTH - inside, FUNNEL), math.hypot(MOUTH - inside, FUNNEL)
    lip_radius = (inside + MOUTH) / 2 + _WALL * math.cos(flare)
    lip_height = BORE + FUNNEL / 2 - _WALL * math.sin(flare)
    smooth = {"condim": 1, "priority": 2, "mass": MASS / 8}
    for angle in np.arange(4) * math.pi / 2:
        turn = rotations.from_rotvec((0, 0, angle))
        wall = polar(inside + _WALL, angle)
        scene.box(socket, (_WALL, inside + 2 * _WALL, BORE), "steel", wall, quat=turn, **smooth)
        lip = polar(lip_radius, angle, lip_height)
        flared = rotations.compose(turn, rotations.from_rotvec((0, flare, 0)))
        scene.box(socket, (_WALL, MOUTH, slope / 2), "steel", lip, quat=flared, **smooth)
    scene.rod(socket, (0, 0, -0.022), (0, 0, -BORE), 0.013, "slate", solid=False)
    scene.notes.append(
        f"The tool is a frictionless socket of {MASS:g} kg that fits over a ball {mm(2 * BALL)} across. Its "
        f"bore is square, {mm(2 * inside)} wide and {mm(2 * BORE)} long. Beyond that, a funnel {mm(FUNNEL)} "
        f"long widens to {mm(2 * MOUTH)}. The shaft ends 20 mm behind the tip. The socket's mount is rigid "
        f"along the shaft. Along the tip's x and y axes it gives way by up to {mm(GIVE)}, on springs of "
        f"{STIFFNESS:g} N/m with damping of {DAMPING:g} N s/m."
    )


def mm(metres: float) -> str:
    """Write a small length for a brief, such as "1.5 mm"."""
    return f"{round(metres * 1000, 2):g} mm"


def force_limit(newtons: float) -> Rule:
    """Return the rule "forced", which limits the force on the socket."""

    @Measured
    def forced(world: Any) -> Iterator[Reading]:
        force = world.data.body("socket").cfrc_ext[3:]
        yield over("the force on the socket", math.hypot(*force), newtons, "N")

    return Rule(
        "forced",
        f"At the end of a step, the contacts' net force on the socket is over {newtons:g} N.",
        forced,
    )


def touches_only(noun: str, bodies: Sequence[str]) -> Rule:
    """Return the rule "stray-touch", which lets nothing but the socket touch, and it nothing but `bodies`."""

    def strayed(world: Any) -> bool:
        touched = world.touching("arm_base")
        return not touched <= set(bodies) or any(
            name != "socket" and world.on_robot(name) for body in touched for name in world.touching(body)
        )

    return Rule("stray-touch", f"The robot touches anything, other than {noun} with the socket.", strayed)
