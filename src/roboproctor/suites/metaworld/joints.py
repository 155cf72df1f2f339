"""Stages, moves and start poses for things on hinges and slides."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.readings import Measured, Reading, at_least, at_most
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Kind, Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import CLOSED, METRES_PER_UNIT, SawyerMover
from roboproctor.suites.metaworld.layouts import FIRST_OBJECT_JOINT, start_at
from roboproctor.suites.metaworld.trackers import Tracker, travel_by_other_means

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

UNNAMED = FIRST_OBJECT_JOINT
"""The id of a joint that upstream leaves without a name: the first after the robot's."""
FAR_FINGER = np.array([0.0, 0.05, 0.0])
"""From the tip to the open finger at +y, which reaches places where the hand is too wide to follow."""
CLEAR_START = (0.0, 0.4, 0.15)


@dataclass(frozen=True)
class Mechanism:
    """A part on one joint, whose reading is 0 at one end of its travel and grows towards the other.

    Attributes:
        joint: The joint's name, or its id if it has none.
        what: The reading's name.
        sign: The sign of the joint's values, or 0 if it may go either way.
        hinge: Whether it turns. If so, bounds are given in degrees, though readings are in radians.
    """

    body: str
    joint: str | int
    what: str
    sign: int = 1
    hinge: bool = False

    def reading(self, world: "SawyerWorld") -> float:
        """Return how far the part is along its travel, in metres or radians."""
        value = float(world.data.joint(self.joint).qpos[0])
        return value * self.sign if self.sign else abs(value)

    def at_least(self, name: str, condition: str, bound: float, kind: Kind = "state") -> Stage:
        """Return a stage that needs a reading of `bound` or more. `condition` has {} for the bound."""
        return self._stage(name, condition, at_least, bound, kind)

    def at_most(self, name: str, condition: str, bound: float, kind: Kind = "state") -> Stage:
        """Return a stage that needs a reading of `bound` or less. `condition` has {} for the bound."""
        return self._stage(name, condition, at_most, bound, kind)

    def travel_unless(self, by_intended_means: Callable[["SawyerWorld"], bool | None]) -> Tracker:
        """Track how far the joint has moved other than as intended, as `travel_by_other_means` does."""
        return travel_by_other_means(lambda world: [self.reading(world)], by_intended_means)

    def travel_unless_touched_at(self, on_grip: Callable[[Floats], Any]) -> Tracker:
        """Track how far the joint has moved other than by a touch on the part's handle.

        Args:
            on_grip: Given the robot's contact points, (n, 3) in the body's frame, says which are on the
                handle.
        """

        def by_grip(world: "SawyerWorld") -> bool | None:
            points = world.touch_points(self.body)
            return bool(on_grip(points).any()) if len(points) else None

        return self.travel_unless(by_grip)

    def _stage(
        self, name: str, condition: str, compare: Callable[..., Reading], bound: float, kind: Kind
    ) -> Stage:
        limit, unit = (math.radians(bound), "rad") if self.hinge else (bound, "m")

        @Measured
        def check(world: "SawyerWorld") -> Iterator[Reading]:
            yield compare(self.what, self.reading(world), limit, unit)

        amount = f"{bound:g} degrees" if self.hinge else cm(bound)
        return Stage(name, condition.format(amount), check, kind=kind, category="mechanism", target=self.body)


def slider_state(world: "SawyerWorld", base: str, slides: tuple[str, str]) -> tuple[Floats, float]:
    """Return the position (x, y) and the speed of an object on an x and a y slide from the body `base`."""
    x, y = (world.data.joint(name) for name in slides)
    position = np.add(world.position(base)[:2], (x.qpos[0], y.qpos[0]))
    return position, float(np.hypot(x.qvel[0], y.qvel[0]))


def stand_clear(world: "SawyerWorld") -> None:
    """Start the gripper nearer the robot. Upstream starts it inside the object in some scenes."""
    start_at(world, CLEAR_START)


def only_joint(arm: SawyerMover) -> dict[str, Any]:
    """Return the `state` entry of the scene's one joint."""
    (joint,) = arm.robot.state()["joints"].values()
    return dict(joint)


def descend(arm: SawyerMover, point: ArrayLike, height: float, effort: float = CLOSED) -> None:
    """Set the fingers, cross at `height` above the table, and come straight down to `point`."""
    above = np.array(point, float)
    above[2] = height
    arm.grip(effort, steps=1)
    arm.shift((0, 0, height - arm.sense("tip_target")[2]), speed=0.8, rest=5)
    arm.align(above)
    arm.shift(np.asarray(point) - above)


def rotated(vector: ArrayLike, axis: ArrayLike, angles: ArrayLike) -> Floats:
    """Rotate `vector` about the unit `axis` by `angles`, in radians.

    Returns:
        (3,) for one angle, or (n, 3) for n of them.
    """
    v, k, angle = np.asarray(vector, float), np.asarray(axis, float), np.asarray(angles, float)[..., None]
    along = k * (k @ v)
    return np.asarray(along + (v - along) * np.cos(angle) + np.cross(k, v) * np.sin(angle))


def swing(
    arm: SawyerMover, point: ArrayLike, degrees: float, speed: float = 0.25, effort: float = CLOSED
) -> None:
    """Move the gripper as `point` would move if the scene's hinge turned by `degrees`."""
    hinge, angle = only_joint(arm), np.radians(degrees)
    spoke = np.subtract(point, hinge["anchor"])
    length = np.linalg.norm(np.cross(hinge["axis"], spoke)) * abs(angle) / METRES_PER_UNIT
    arc = rotated(spoke, hinge["axis"], np.linspace(0, angle, int(length / speed) + 2))
    arm.robot.act([[*step, effort] for step in np.diff(arc, axis=0) / METRES_PER_UNIT], wait=True)
    arm.wait(15)
