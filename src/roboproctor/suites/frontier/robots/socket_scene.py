"""The scene of a UR5e that carries the sprung socket."""

import math

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward
from roboproctor.sim.geometry import polar
from roboproctor.suites.frontier.robots.sprung_socket import (
    BALL,
    BORE,
    DAMPING,
    FUNNEL,
    GIVE,
    MASS,
    MOUTH,
    PLAY,
    STIFFNESS,
    mm,
)
from roboproctor.suites.frontier.robots.ur5e import RealArmScene

_LENGTH, _WALL = 0.12, 0.002


class SocketScene(RealArmScene):
    """A scene for one UR5e, which the task adds with `socket`."""

    def socket(self, start: ArrayLike) -> None:
        """Add the arm with the tool, which is the body "socket", and describe the tool in the brief.

        Args:
            start: Exactly where the tip starts, (3,) in the world frame.
        """
        where = "The tip is where the middle of the socket's bore is while the mount is at rest."
        socket = self.tool("socket", _LENGTH, start, where)
        self._starts["arm"] = start, downward(0)
        # MuJoCo cannot find the last servo by its name until a deletion makes it index the actuators again.
        self.spec.delete(self.spec.add_actuator())
        for name, axis in (("socket_x", (1, 0, 0)), ("socket_y", (0, 1, 0))):
            self.joint(socket, "slide", axis, name, range=(-GIVE, GIVE), stiffness=STIFFNESS, damping=DAMPING)
        inside = BALL + PLAY
        flare, slope = math.atan2(MOUTH - inside, FUNNEL), math.hypot(MOUTH - inside, FUNNEL)
        lip_radius = (inside + MOUTH) / 2 + _WALL * math.cos(flare)
        lip_height = BORE + FUNNEL / 2 - _WALL * math.sin(flare)
        smooth = {"condim": 1, "priority": 2, "mass": MASS / 8}
        for angle in np.arange(4) * math.pi / 2:
            turn = rotations.from_rotvec((0, 0, angle))
            wall = polar(inside + _WALL, angle)
            self.box(socket, (_WALL, inside + 2 * _WALL, BORE), "steel", wall, quat=turn, **smooth)
            lip = polar(lip_radius, angle, lip_height)
            flared = rotations.compose(turn, rotations.from_rotvec((0, flare, 0)))
            self.box(socket, (_WALL, MOUTH, slope / 2), "steel", lip, quat=flared, **smooth)
        self.rod(socket, (0, 0, -0.022), (0, 0, -BORE), 0.013, "slate", solid=False)
        self.notes.append(
            f"The tool is a frictionless socket of {MASS:g} kg that fits over a ball {mm(2 * BALL)} across. "
            f"Its bore is square, {mm(2 * inside)} wide and {mm(2 * BORE)} long. Beyond that, a funnel "
            f"{mm(FUNNEL)} long widens to {mm(2 * MOUTH)}. The shaft ends 20 mm behind the tip. The socket's "
            "mount is rigid along the shaft. Along the tip's x and y axes it gives way by up to "
            f"{mm(GIVE)}, on springs of {STIFFNESS:g} N/m with damping of {DAMPING:g} N s/m."
        )
