"""Moves the sprung socket by velocity, and reads what it feels, from exact senses or from the client's."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.chains import Tip
from roboproctor.sim.control.handling import downward
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.robots.sprung_socket import DAMPING, STIFFNESS

PERIOD = 0.02
"""Of a control step, in seconds."""
_LEAD = 1 / (1 - math.exp(-PERIOD / 0.05))
"""By how many steps' travel a target must lead, for a servo that lags by 0.05 s to arrive in one."""
_DOWN = downward(0)
_WORLD_FROM_TIP = rotations.as_matrix(_DOWN)[:2]


class Feeler:
    """A UR5e whose sprung socket points down. It knows only its own senses and kinematics.

    Vectors are in the world frame, in metres and newtons. Play each row before asking for the next.

    Args:
        proprio: Reads the robot's senses.
        forward: Gives the tip's pose and Jacobian for joint positions.
        hold: The present row.

    Attributes:
        place: Where the rows so far should have brought the tip, (3,).
        push: The horizontal force that the socket exerts, (2,).
        ball: Where a ball in the socket is, (2,): the tip, plus what the mount has given way.
    """

    def __init__(
        self, proprio: Callable[[], Mapping[str, Any]], forward: Callable[[Floats], Tip], hold: ArrayLike
    ) -> None:
        self._proprio, self._forward, self._row = proprio, forward, np.array(hold, float)
        self.place = np.array(forward(self._row).position)
        self._bias, self._stretch = np.zeros(2), np.zeros(2)
        self._read()

    @classmethod
    def with_exact_senses(cls, world: Any) -> "Feeler":
        """Return one for a private copy of the world, whose senses have no errors."""
        return cls(world.proprio, world.chains["arm"].forward, world.hold())

    @classmethod
    def of_client(cls, robot: Robot) -> "Feeler":
        """Return one that has what any examinee has."""

        def forward(joints: Floats) -> Tip:
            found = robot.kinematics(joints)
            return Tip(*(np.asarray(found[part]) for part in Tip._fields))

        return cls(lambda: robot.observe(cameras=[])["proprio"], forward, robot.spec()["action"]["hold"])

    def _read(self) -> None:
        felt = self._proprio()
        self.push: Floats = -_WORLD_FROM_TIP @ felt["force"] - self._bias
        lag = DAMPING / PERIOD
        self._stretch = (self.push + lag * self._stretch) / (STIFFNESS + lag)
        self.ball: Floats = felt["tip"][:2] - self._stretch

    def step(self, velocity: ArrayLike, rise: float = 0.0) -> Rows:
        """Move for one step at a horizontal velocity, (2,), and an upward speed, in m/s."""
        travel = np.append(velocity, rise) * PERIOD
        tip = self._forward(self._row)
        error = np.append(
            self.place + _LEAD * travel - tip.position, rotations.rotvec_between(tip.quaternion, _DOWN)
        )
        self._row, self.place = self._row + np.linalg.solve(tip.jacobian, error), self.place + travel
        yield self._row
        self._read()

    def step_to(self, place: ArrayLike) -> Rows:
        """Move to a nearby place, (3,), in one step."""
        velocity = (np.asarray(place) - self.place) / PERIOD
        yield from self.step(velocity[:2], velocity[2])

    def glide(self, place: ArrayLike, acceleration: float) -> Rows:
        """Move to a place, (3,), in a straight line, with no more than that acceleration in m/s²."""
        start, offset = self.place, np.asarray(place) - self.place
        steps = math.ceil(math.sqrt(6 * math.hypot(*offset) / acceleration) / PERIOD)
        for step in range(1, steps + 1):
            yield from self.step_to(start + smoothstep(step / steps) * offset)

    def tare(self, steps: int = 12) -> Rows:
        """Hold still, and take the mean force as the sensor's bias. Nothing may push on the socket."""
        total = np.zeros(2)
        for _ in range(steps):
            yield from self.step((0, 0))
            total += self.push
        self._bias = self._bias + total / steps


def play(robot: Robot, rows: Rows) -> None:
    """Play rows through the client one by one, so that each can depend on what the last led to."""
    for row in rows:
        robot.act([row], wait=True)
