"""The Go1 as its controllers see it: one rigid body on four light legs.

Arrays over legs are in the order of the columns: front right, front left, rear right, rear left.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.geometry import bearing
from roboproctor.sim.world import Floats

PERIOD = 0.02
"""Of a row, in seconds."""
UP = np.array([0.0, 0.0, 1.0])
CORNERS = np.array([(1, -1), (1, 1), (-1, -1), (-1, 1)])
"""For each leg, 1 or -1 for front or rear, and for left or right."""
FOOT_RADIUS = 0.023
FOOT_SHARE = 0.016
"""The share of the whole mass that moves with one foot."""
_HIPS, _THIGH_OUT, _LINK = np.column_stack([CORNERS * (0.1881, 0.04675), np.zeros(4)]), 0.08, 0.213


def skew(vector: Floats) -> Floats:
    """Return the matrix, (3, 3), that takes the cross product of `vector` with a column."""
    x, y, z = vector.tolist()
    return np.array([(0, -z, y), (z, 0, -x), (-y, x, 0)])


class Legs:
    """The legs' kinematics at twelve joint angles, in the trunk's frame.

    Attributes:
        angles: (4, 3), in radians.
        feet: The centres of the feet, (4, 3) in metres.
        jacobians: (4, 3, 3): for each leg and joint, the foot's velocity for 1 rad/s.
        joint_axes: (4, 3, 3): for each leg and joint, its axis.
    """

    def __init__(self, angles: Floats) -> None:
        self.angles = np.reshape(angles, (4, 3))
        roll, thigh, knee = self.angles.T
        sin, cos, out, zero = np.sin(roll), np.cos(roll), CORNERS[:, 1] * _THIGH_OUT, np.zeros(4)
        calf_x, calf_down = -_LINK * np.sin(thigh + knee), _LINK * np.cos(thigh + knee)
        x, down = calf_x - _LINK * np.sin(thigh), calf_down + _LINK * np.cos(thigh)
        y, z = out * cos + down * sin, out * sin - down * cos
        self.feet = _HIPS + np.array([x, y, z]).T
        self.jacobians = np.array(
            [(zero, -z, y), (-down, x * sin, -x * cos), (-calf_down, calf_x * sin, -calf_x * cos)]
        ).transpose(2, 0, 1)
        self.joint_axes = np.array([(zero + 1, zero, zero), *[(zero, cos, sin)] * 2]).transpose(2, 0, 1)


@dataclass(frozen=True)
class Body:
    """The robot at one moment, with all that it carries. Vectors are in the world frame, and in SI units.

    Attributes:
        centre: The centre of mass.
        velocity: That of the centre of mass.
        orientation: The trunk's quaternion.
        spin: The trunk's angular velocity.
        forces: With which each foot is pressed, (4,).
        balance_point: The centre of mass, in the trunk's frame.
    """

    centre: Floats
    velocity: Floats
    orientation: Floats
    spin: Floats
    legs: Legs
    forces: Floats
    mass: float
    balance_point: Floats

    @property
    def axes(self) -> Floats:
        """The trunk's axes, as the columns of a matrix."""
        return rotations.as_matrix(self.orientation)

    @property
    def heading(self) -> float:
        """Where the trunk points, in radians from +x towards +y."""
        return rotations.heading(self.orientation)

    @property
    def feet(self) -> Floats:
        """The centres of the feet, (4, 3)."""
        return np.asarray(self.centre + (self.legs.feet - self.balance_point) @ self.axes.T)


Sense = Callable[[], Body]
"""Returns the robot as it is now. Controllers call it before each row, so play a row before the next."""


def facing(feet: Floats) -> float:
    """Return the heading that suits four feet, (4, 3): from the rear pair to the front one, in radians."""
    return bearing(CORNERS[:, 0] @ feet)


def exact_body(world: Any, loads: Sequence[str] = ()) -> Body:
    """Read the robot from a world's exact state. The loose bodies `loads` count as fixed to it."""
    mujoco.mj_subtreeVel(world.model, world.data)
    trunk, senses, names = world.data.body("trunk"), world.proprio(), ("trunk", *loads)
    masses = np.array([world.model.body(name).subtreemass[0] for name in names])
    centre = masses @ [world.data.body(name).subtree_com for name in names] / masses.sum()
    spin = trunk.xmat.reshape(3, 3) @ senses["gyro"]
    return Body(
        centre,
        trunk.subtree_linvel + skew(spin) @ (centre - trunk.subtree_com),
        senses["orientation"],
        spin,
        Legs(senses["joint_pos"]),
        senses["foot_force"],
        float(masses.sum()),
        world.position_in("trunk", centre),
    )
