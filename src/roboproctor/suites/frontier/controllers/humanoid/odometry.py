"""The G1's state, estimated from its inertial unit and from where its feet are planted."""

from collections.abc import Mapping

import numpy as np

from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.whole_body import FEET, FREQUENCY, WholeBody

_TYPICAL_DELAY = 0.008
"""From a row to its effect, in seconds."""
_TRUST = 0.3
"""The weight of the legs' reading of the capture point, against where the last row should have taken it."""


class Odometry:
    """Keeps a `WholeBody` in the robot's state. The robot starts over the origin, on both feet at z = 0."""

    def __init__(self, body: WholeBody) -> None:
        self._body = body
        self._anchors: Floats | None = None

    def update(self, sensed: Mapping[str, Floats]) -> None:
        """Take in the proprioception of the next step."""
        body = self._body
        qpos = np.concatenate([np.zeros(3), sensed["orientation"], sensed["joint_pos"]])
        qvel = np.concatenate([np.zeros(3), sensed["gyro"], sensed["joint_vel"]])
        body.set_state(qpos, qvel)
        soles = np.array([body.sole(foot) for foot in FEET])
        if self._anchors is None:
            self._anchors = soles - (0, 0, soles[:, 2].mean())
        firmest = int(np.argmax(body.memory.shares))
        qpos[:3], qvel[:3] = self._anchors[firmest] - soles[firmest], -body.sole_velocity(firmest)
        self._anchors = qpos[:3] + soles
        body.set_state(qpos, qvel)

    def look_ahead(self) -> None:
        """Advance the state to when the next row should take effect, and filter the pelvis's velocity."""
        body = self._body
        body.look_ahead(_TYPICAL_DELAY)
        if body.memory.expected is not None:
            qvel = body.data.qvel.copy()
            qvel[:2] += (1 - _TRUST) * FREQUENCY * (body.memory.expected - body.capture_point())
            body.set_state(body.data.qpos, qvel)
