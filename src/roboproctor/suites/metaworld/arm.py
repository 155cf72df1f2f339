"""The moves that reference solutions are written in. They go through the client, like any examinee's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Robot
from roboproctor.sim.world import Floats

OPEN, CLOSED = -1.0, 1.0
METRES_PER_UNIT = 0.01


def up(height: float) -> Floats:
    return np.array([0.0, 0.0, height])


class SawyerMover:
    """Straight moves of the gripper's tip, and exact readings of the scene. Works on either clock."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self._grip = OPEN

    def sense(self, name: str) -> Any:
        return self.robot.observe(cameras=[])["proprio"][name]

    def body(self, name: str) -> Floats:
        return np.array(self.robot.state()["bodies"][name]["pos"])

    def joint(self, name: str) -> dict[str, Any]:
        return dict(self.robot.state()["joints"][name])

    def goal(self) -> Floats:
        return np.array(self.robot.state()["markers"]["target"]["pos"])

    def wait(self, steps: int) -> None:
        self.robot.act([[0, 0, 0, self._grip]] * steps, wait=True)

    def grip(self, effort: float, steps: int = 40) -> None:
        self._grip = effort
        self.wait(steps)

    def shift(self, offset: ArrayLike, speed: float = 0.4, rest: int = 15) -> None:
        """Move the target by `offset` (metres) in a straight line at `speed` (cm a step), then rest."""
        units = np.asarray(offset, float) / METRES_PER_UNIT
        steps = max(1, int(np.ceil(np.linalg.norm(units) / speed)))
        rows = [[*(units / steps), self._grip]] * steps + [[0, 0, 0, self._grip]] * rest
        self.robot.act(rows, wait=True)

    def move(self, position: ArrayLike, speed: float = 0.4, rest: int = 15) -> None:
        """Move the target to `position`, in metres in the world frame."""
        self.shift(np.asarray(position) - self.sense("tip_target"), speed, rest)

    def align(self, position: ArrayLike) -> None:
        """Move there, then take out the spring's sag, so that the tip itself arrives. For free space."""
        self.move(position)
        for _ in range(2):
            self.shift(np.asarray(position) - self.sense("tip"))

    def pick(self, point: Floats, clearance: float = 0.1) -> None:
        """Come down on `point` from `clearance` above it, and close the fingers there."""
        self.align(np.add(point, (0, 0, clearance)))
        self.shift((0, 0, -clearance))
        self.grip(CLOSED)

    def carry(self, body: str, position: ArrayLike, speed: float = 0.4) -> None:
        """Bring the origin of the body that is held to `position`."""
        self.shift(np.asarray(position) - self.body(body), speed)

    def release(self, clearance: float = 0.1) -> None:
        self.grip(OPEN)
        self.shift((0, 0, clearance))

    def steer(self, body: str, position: ArrayLike, speed: float = 0.4) -> None:
        """Carry, then correct twice: a load slips in the fingers, and the arm falls short at full stretch."""
        for _ in range(3):
            self.carry(body, position, speed)

    def transfer(self, body: str, hold: Floats, place: Floats, height: float = 0.1) -> None:
        """Grasp at `hold`, carry the body `height` above the higher of its two places, and set it down."""
        self.pick(hold)
        start = self.body(body)
        level = max(start[2], place[2]) + height
        self.shift(up(level - start[2]))
        self.steer(body, (place[0], place[1], level))
        self.carry(body, place)
        self.release()
