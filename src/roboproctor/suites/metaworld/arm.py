"""The moves that reference solutions are written in. They go through the client, like any examinee's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Robot
from roboproctor.sim.world import Floats

OPEN, CLOSED = -1.0, 1.0
METRES_PER_UNIT = 0.01
"""How far an action of 1 moves the gripper's target in one step."""


def up(height: float) -> Floats:
    """Return the vector, (3,), that points `height` metres straight up."""
    return np.array([0.0, 0.0, height])


class SawyerMover:
    """Moves the gripper's tip in straight lines, and reads exact positions from the scene.

    It works on either clock. Positions and offsets are (3,), in metres in the world frame. A `speed` is in
    centimetres a step, and a `rest` in steps.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self._grip = OPEN

    def sense(self, name: str) -> Any:
        """Return one entry of the robot's proprioception."""
        return self.robot.observe(cameras=[])["proprio"][name]

    def body(self, name: str) -> Floats:
        """Return the position of a body's origin."""
        return np.array(self.robot.state()["bodies"][name]["pos"])

    def joint(self, name: str) -> dict[str, Any]:
        """Return a joint's entry in the scene's `state`."""
        return dict(self.robot.state()["joints"][name])

    def goal(self) -> Floats:
        """Return the position of the goal's marker."""
        return np.array(self.robot.state()["markers"]["target"]["pos"])

    def wait(self, steps: int) -> None:
        """Hold still for some steps, keeping the grip."""
        self.robot.act([[0, 0, 0, self._grip]] * steps, wait=True)

    def grip(self, effort: float, steps: int = 40) -> None:
        """Set the fingers' effort, from `OPEN` to `CLOSED`, and wait for `steps`."""
        self._grip = effort
        self.wait(steps)

    def shift(self, offset: ArrayLike, speed: float = 0.4, rest: int = 15) -> None:
        """Move the gripper's target by `offset` in a straight line, and then rest."""
        units = np.asarray(offset, float) / METRES_PER_UNIT
        steps = max(1, int(np.ceil(np.linalg.norm(units) / speed)))
        rows = [[*(units / steps), self._grip]] * steps + [[0, 0, 0, self._grip]] * rest
        self.robot.act(rows, wait=True)

    def move(self, position: ArrayLike, speed: float = 0.4, rest: int = 15) -> None:
        """Move the gripper's target to `position` in a straight line, and then rest."""
        self.shift(np.asarray(position) - self.sense("tip_target"), speed, rest)

    def align(self, position: ArrayLike) -> None:
        """Bring the tip itself to `position`, correcting for the spring's sag. Use it only in free space."""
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
        """Open the fingers, and rise by `clearance`."""
        self.grip(OPEN)
        self.shift((0, 0, clearance))

    def steer(self, body: str, position: ArrayLike, speed: float = 0.4) -> None:
        """Carry a body to `position`, and then correct twice.

        A load slips in the fingers, and the arm falls short at full stretch.
        """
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
