"""Thread a cable through upright rings with one gripper: feed the end in, let go, and draw it through."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import bearing, polar, smoothstep, wrap_angle
from roboproctor.sim.world import Floats

_OPEN, _SHUT = 0.32, 0.02
_LEAD = 0.092
"""How far from its end the cable is held while it is fed in, in metres."""
_BESIDE, _SHORT_OF = 0.019, 0.015
"""How far from a ring's plane the fingers work, and the cable's end is lined up, in metres."""
_HOP = 0.024
"""How far the gripper rises to clear the cable, in metres. To clear a ring it adds the width of the hole."""
_LOWEST, _MOST_PITCH = 0.011, 0.4
"""The least height of the tip, in metres, and the most by which the gripper leans back, in radians."""
_AIMING = 0.15
"""The share of its error by which the cable's end is corrected at each step."""


@dataclass(frozen=True)
class Threader:
    """Steers by the cable's exact shape. A ring's origin is its middle, and the cable goes along its +x.

    A *pose*, (6,), is the tip's position in the world frame, the heading of the cable between the fingers,
    how far the gripper leans back to raise the cable's end, and its opening.

    Attributes:
        world: The world that the rows are played on.
        centre_line: Gives the cable's ends and joints, (n, 3) in the world frame, from the leading end.
        fed: Gives the metres of cable that have gone through a ring.
        link: The distance between two joints, in metres.
        bore: The radius of a ring's hole, in metres.
    """

    world: Any
    centre_line: Callable[[], Floats]
    fed: Callable[[str], float]
    link: float
    bore: float

    def thread(self, ring: str, last: str | None, seed: int) -> Rows:
        """Take the cable from the table, or from beyond the ring `last`, and put it through `ring`.

        Args:
            seed: Varies the grip and the aim, so that a second try goes differently.
        """
        world, random = self.world, np.random.default_rng(seed)
        lead = _LEAD + random.uniform(-0.004, 0.004)
        if last:
            yield from self._release()
            yield from self._take(lambda: min(lead, self.fed(last) - _BESIDE), 0.55, _HOP)
        else:
            yield from self._move(lambda: self._grip_pose(lead) + (0, 0, 0.04, 0, 0, 0), 0.9)
            yield from self._take(lambda: lead, 0.25)
        heading = nearest(world.heading(ring), self._pose()[3], math.tau)
        axis, middle = polar(1, heading), world.position(ring) - world.moved(ring)
        aim = middle + random.normal(0, 0.0005, 3)
        # Coming in a little aslant, from the side of the last ring, keeps the cable from dragging that one.
        behind = world.position(last) if last else world.site("arm_tip")
        aslant = heading + np.clip(
            random.uniform(0.4, 0.8) * wrap_angle(bearing(middle - behind) - heading), -0.25, 0.25
        )
        seconds = 0.65 + 2.5 * float(np.linalg.norm(aim - self.centre_line()[0]))
        yield from self._steer_end(aim - polar(_SHORT_OF, aslant), aslant, seconds, random.uniform(0.2, 0.5))
        yield from self._steer_end(aim + polar(_SHORT_OF, aslant), aslant, 0.3)
        yield from self._move(lambda: np.array([*(middle - _BESIDE * axis), heading, 0.1, _SHUT]), 0.45)
        yield from self._release()
        if not self.fed(ring):
            return
        yield from self._take(lambda: self.fed(ring) - _BESIDE, 0.65, _HOP + 2 * self.bore)
        pull = _LEAD + 2 * _BESIDE - self.fed(ring)
        yield from self._move(
            lambda: np.array([*(middle + (_BESIDE + pull) * axis + (0, 0, 0.008)), heading, 0.1, _SHUT]), 0.5
        )
        yield from wait(world, 0.3)

    def _steer_end(self, goal: Floats, heading: float, seconds: float, lag: float = 0.0) -> Rows:
        """Bring the cable's end to the point `goal`, pointing along `heading` and as level as may be.

        Args:
            lag: How much later it rises than it travels, as a share of the time that each takes. To raise
                the cable while it is held close to a ring would lever that ring out of its place.
        """
        world, pose, start = self.world, self._pose(), self.centre_line()[0]
        steps = round(seconds * world.control_hz)
        for step in range(1, steps + 6):
            reach = self.centre_line()[0] - world.site("arm_tip")
            across, up = (smoothstep((1 + lag) * step / steps - late) for late in (0, lag))
            wanted = start + (across, across, up) * (goal - start)
            pose[:3] += 0.3 * (wanted - reach - pose[:3])
            pose[2] = max(pose[2], _LOWEST)
            pose[3] += _AIMING * across * (nearest(heading, bearing(reach), math.tau) - bearing(reach))
            pose[4] = min(pose[4] - _AIMING * up * reach[2] / _LEAD, _MOST_PITCH)
            yield self._row(pose)

    def _grip_pose(self, along: float) -> Floats:
        """Return the pose of an open gripper that straddles the cable `along` metres from its end."""
        points = self.centre_line()
        lengths = np.arange(len(points)) * self.link
        ahead, at, behind = np.transpose(
            [np.interp(along + np.array([-0.01, 0, 0.01]), lengths, part) for part in points.T]
        )
        heading = nearest(bearing(ahead - behind), self._pose()[3], math.tau)
        return np.array([*at[:2], max(at[2], _LOWEST), heading, 0, _OPEN])

    def _take(self, along: Callable[[], float], seconds: float, hop: float = 0.0) -> Rows:
        """Go to the place on the cable that `along` gives, in metres from its end, and grip it."""
        yield from self._move(lambda: self._grip_pose(along()), seconds, hop)
        yield from self._set_fingers(_SHUT)

    def _release(self) -> Rows:
        return self._set_fingers(_OPEN)

    def _set_fingers(self, opening: float) -> Rows:
        for _ in range(12):
            yield ArmController(self.world).gripper_row(opening)

    def _move(self, goal: Callable[[], Floats], seconds: float, hop: float = 0.0) -> Rows:
        """Go to a pose that may change. With a `hop`, in metres, go up, across and down."""
        start, steps = self._pose(), round(seconds * self.world.control_hz)
        for step in range(1, steps + 1):
            share = step / steps
            pose = start + smoothstep(2 * share - 0.5 if hop else share) * (goal() - start)
            pose[2] += hop * smoothstep(3 * min(share, 1 - share))
            yield self._row(pose)

    def _pose(self) -> Floats:
        """Return the pose of the present targets."""
        position, facing = ArmController(self.world).pose()
        forwards = rotations.as_matrix(facing)[:, 1]
        return np.array([*position, bearing(forwards), math.asin(forwards[2]), self.world.hold()[-1]])

    def _row(self, pose: Floats) -> Floats:
        turn = rotations.compose(
            rotations.from_rotvec((0, 0, pose[3])), rotations.from_rotvec((0, -pose[4], 0))
        )
        row = ArmController(self.world).aim(pose[:3], rotations.compose(turn, downward(math.pi / 2)))
        row[-1] = pose[5]
        return row
