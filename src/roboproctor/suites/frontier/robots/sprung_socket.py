"""A tool for the UR5e: a smooth socket that fits over a ball, on a mount that gives way sideways."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from roboproctor.sim.readings import Measured, Reading, over
from roboproctor.sim.task import Rule
from roboproctor.suites.frontier.robots import UR5E, RealRobot

BALL = 0.008
"""The radius of the balls that it fits, in metres."""
PLAY = 0.0003
"""The gap between such a ball and each wall of the bore."""
BORE, FUNNEL, MOUTH = 0.006, 0.01, 0.016
"""The bore's half length, the funnel's length, and the half width of the funnel's mouth."""
STIFFNESS, DAMPING, GIVE = 1000.0, 16.0, 0.025
"""Of the mount, along each of the tip's x and y axes: in N/m, in N s/m, and its travel either way."""
MASS = 0.16
"""Of the socket, in kilograms."""
UR5E_WITH_SOCKET = RealRobot(UR5E.ideal, "socket_scene:SocketScene")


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
