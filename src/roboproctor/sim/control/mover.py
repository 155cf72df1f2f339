"""Smooth joint-space and straight-line moves for reference solutions, played through the client."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.world import Floats

_METRES_APART, _RADIANS_APART = 0.03, 0.2
"""How far apart the points are at which a straight line is solved for joints."""
_RADIANS_PER_METRE = 5
BASE = ("base_x", "base_y", "base_heading")
"""The columns of a mobile base."""


class Mover:
    """Moves a joint-driven robot smoothly, on the paused clock or in real time.

    Positions are (3,) in metres and quaternions (4,) with w first, in the world frame. `speed` is a mean in
    metres per second, and `rest` is how many seconds it waits after a move. A `chain` names an arm, and by
    default the first. Reading bodies, joints and markers needs the `state` switch, which a reference has.

    Attributes:
        robot: The client.
        row: The last row of targets, (columns,).
        mobile: Whether the robot has a base that drives.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        spec = robot.spec()
        self.row = np.array(spec["action"]["hold"])
        self._hz, self._names = spec["control_hz"], spec["action"]["names"]
        self._chains = {
            name: [self._names.index(column) for column in chain["columns"]]
            for name, chain in spec["chains"].items()
        }
        self.mobile = set(BASE) <= set(self._names)

    def _base(self) -> tuple[Floats, Floats]:
        """Return the position and quaternion of the kinematics call's frame, at the present targets."""
        x, y, heading = (self.row[self._names.index(name)] for name in BASE) if self.mobile else (0, 0, 0)
        return np.array([x, y, 0.0]), rotations.from_rotvec((0, 0, heading))

    def sense(self, name: str) -> Any:
        """Read one key of proprioception."""
        return self.robot.observe(cameras=[])["proprio"][name]

    def body(self, name: str) -> tuple[Floats, Floats]:
        """Return a body's position and quaternion."""
        found = self.robot.state()["bodies"][name]
        return np.array(found["pos"]), np.array(found["quat"])

    def joint(self, name: str) -> dict[str, Any]:
        """Return what `robot.state()` says of a joint in the scene, such as its `value` and `axis`."""
        return dict(self.robot.state()["joints"][name])

    def marker(self, name: str) -> Floats:
        """Return the position of a marker, which is a visible named site."""
        return np.array(self.robot.state()["markers"][name]["pos"])

    def tip(self, chain: str | None = None) -> tuple[Floats, Floats]:
        """Return the position and quaternion at which the present targets put the tip."""
        chain = chain or next(iter(self._chains))
        reply = self.robot.kinematics(self.row[self._chains[chain]], chain=chain)
        origin, turned = self._base()
        position = origin + rotations.as_matrix(turned) @ reply["position"]
        return position, rotations.compose(turned, reply["quaternion"])

    def wait(self, seconds: float) -> None:
        """Keep the present targets for `seconds`."""
        self._follow([self.row, self.row], seconds, 0)

    def set(self, values: Mapping[str, float], seconds: float = 0.5, rest: float = 0.2) -> None:
        """Bring action columns, such as a gripper's, to new values over `seconds`."""
        end = self.row.copy()
        end[[self._names.index(name) for name in values]] = list(values.values())
        self._follow([self.row, end], seconds, rest)

    def drive(self, x: float, y: float, heading: float, speed: float = 0.4) -> None:
        """Drive a mobile base straight to (x, y), turning the short way to `heading`, in radians."""
        origin, turned = self._base()
        now = self.row[self._names.index(BASE[2])]
        turn = rotations.rotvec_between(turned, rotations.from_rotvec((0, 0, heading)))[2]
        seconds = max(float(np.hypot(x - origin[0], y - origin[1])) / speed, abs(turn) / (2 * speed), 0.3)
        self.set(dict(zip(BASE, (x, y, now + turn), strict=True)), seconds)

    def move(
        self,
        position: ArrayLike,
        quaternion: ArrayLike | None = None,
        *,
        chain: str | None = None,
        speed: float = 0.25,
        rest: float = 0.2,
    ) -> None:
        """Move one tip in a straight line. With no `quaternion`, it keeps its orientation."""
        self.move_together({chain or next(iter(self._chains)): (position, quaternion)}, speed, rest)

    def shift(
        self, offset: ArrayLike, chain: str | None = None, speed: float = 0.25, rest: float = 0.2
    ) -> None:
        """Move one tip in a straight line by `offset`."""
        self.move(self.tip(chain)[0] + np.asarray(offset), chain=chain, speed=speed, rest=rest)

    def swing(self, anchor: Floats, turn: ArrayLike, follow: float = 1.0, speed: float = 0.15) -> None:
        """Move the tip along an arc, as when opening a door.

        Args:
            anchor: A point on the hinge's axis.
            turn: The rotation about it, as a rotation vector (3,) in radians.
            follow: How much of the rotation the tip itself takes on. With 0 it keeps its orientation.
            speed: The tip's speed.
        """
        (start, facing), pieces = self.tip(), int(np.ceil(np.linalg.norm(turn) / _RADIANS_APART))
        for share in np.linspace(0, 1, pieces + 1)[1:]:
            lever = rotations.as_matrix(rotations.from_rotvec(np.multiply(turn, share))) @ (start - anchor)
            turned = rotations.compose(rotations.from_rotvec(np.multiply(turn, share * follow)), facing)
            self.move(anchor + lever, turned, speed=speed, rest=0.2 * (share == 1))

    def move_together(
        self, goals: Mapping[str, tuple[ArrayLike, ArrayLike | None]], speed: float = 0.25, rest: float = 0.2
    ) -> None:
        """Move several tips at once in straight lines. `goals` has a position and quaternion by chain."""
        knots, metres = self._line(goals)
        # Near a singularity, a short line takes a long turn of some joint.
        radians = np.abs(np.diff(knots, axis=0)).sum(axis=0).max()
        self._follow(knots, max(metres, radians / _RADIANS_PER_METRE) / speed, rest)

    def _line(self, goals: Mapping[str, tuple[ArrayLike, ArrayLike | None]]) -> tuple[list[Floats], float]:
        """Return evenly spaced rows along straight lines, and the length in metres, turns included."""
        lines, pieces = {}, 0.1
        for chain, (position, quaternion) in goals.items():
            start, facing = self.tip(chain)
            travel = np.asarray(position, float) - start
            turn = rotations.rotvec_between(facing, facing if quaternion is None else quaternion)
            lines[chain] = start, facing, travel, turn
            lengths = np.linalg.norm(travel) / _METRES_APART, np.linalg.norm(turn) / _RADIANS_APART
            pieces = max(pieces, *map(float, lengths))
        knots = [self.row]
        origin, turned = self._base()
        for share in np.linspace(0, 1, int(np.ceil(pieces)) + 1)[1:]:
            knots.append(knot := knots[-1].copy())
            for chain, (start, facing, travel, turn) in lines.items():
                wanted = rotations.compose(rotations.from_rotvec(share * turn), facing)
                knot[self._chains[chain]] = self.robot.kinematics(
                    knot[self._chains[chain]],
                    position=(start + share * travel - origin) @ rotations.as_matrix(turned),
                    quaternion=rotations.compose(rotations.inverse(turned), wanted),
                    chain=chain,
                )["joints"]
        return knots, pieces * _METRES_APART

    def _rows(self, knots: list[Floats], seconds: float, rest: float) -> Floats:
        """Return rows that pass through evenly spaced `knots`, starting and stopping gently."""
        time = np.linspace(0, 1, max(1, round(seconds * self._hz)) + 1)[1:]
        along = np.concatenate([3 * time**2 - 2 * time**3, np.ones(round(rest * self._hz))])
        places = np.linspace(0, 1, len(knots))
        return np.column_stack([np.interp(along, places, column) for column in np.array(knots).T])

    def _follow(self, knots: list[Floats], seconds: float, rest: float) -> None:
        self.robot.act(self._rows(knots, seconds, rest), wait=True)
        self.row = knots[-1]
