"""In-hand reorientation: the stages and the planner for turning an object until it matches a copy.

The object is the body "obj", and the copy is the body "goal".
"""

import math
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from roboproctor.sim import rotations
from roboproctor.sim.control.planner import Planner, until_kept
from roboproctor.sim.readings import Measured, Reading, at_most, holds, under
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Kind, Rehearsal, Stage
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.mujoco.world import MujocoWorld

Error = Callable[[Any], float]
IN_HAND = 0.08
KEEP = 1.0
"""Seconds for which a pose must last to count as held."""


def orientation_error(world: "MujocoWorld") -> float:
    """Return the angle between the object's orientation and the copy's, in radians."""
    return rotations.angle_between(world.orientation("obj"), world.orientation("goal"))


def axis_error(world: "MujocoWorld") -> float:
    """Return the angle between the two z axes, in radians. It suits a pen, whose roll does not count."""
    one, other = (world.data.body(body).xmat[2::3] for body in ("obj", "goal"))
    return math.acos(min(1, max(-1, one @ other)))


def stages(noun: str, error: Error, nearer: float, within: float) -> list[Stage]:
    """Make the stages "turn" and "match".

    Args:
        noun: What the brief calls the object.
        error: Measures the angle that is left, in radians.
        nearer: The angle that meets "turn".
        within: The angle that meets "match", which must be kept for `KEEP` seconds.
    """
    what = "long axis" if error is axis_error else "orientation"

    def stage(name: str, angle: float, kind: Kind) -> Stage:
        @Measured
        def matched(world: "MujocoWorld") -> Iterator[Reading]:
            yield at_most(f"the {noun}'s angle from the copy", error(world), angle, "rad")
            yield holds(f"the hand touches the {noun}", world.touches("obj"))
            yield under(f"the {noun}'s distance from its start", math.hypot(*world.moved("obj")), IN_HAND)

        return Stage(
            name,
            f"The hand touches the {noun}, which is less than {cm(IN_HAND)} from where it started, and "
            f"whose {what} is within {angle} rad of the copy's.",
            matched,
            kind=kind,
            category="relation",
            precise=kind == "state",
            target="obj",
            dwell=KEEP * (kind == "state"),
        )

    return [stage("turn", nearer, "event"), stage("match", within, "state")]


def reference(error: Error, last: Stage, seconds: float) -> Rehearsal:
    """Make a reference that plans to lower `error` until the stage `last` is met, for up to `seconds`."""

    def cost(world: "MujocoWorld") -> float:
        return (
            error(world)
            + 400 * max(0, math.hypot(*world.moved("obj")) - 0.015) ** 2
            + 10 * world.speed("obj") ** 2
        )

    planner = Planner(cost=cost, horizon=6, knots=2, samples=24, spread=0.12, commit=3)

    def rows(world: "MujocoWorld") -> Iterator[Floats]:
        planned = until_kept(world, planner.rows(world), last.check, seconds, last.dwell)
        return takewhile(lambda _: world.moved("obj")[2] > -IN_HAND, planned)  # Once dropped, it is lost.

    return Rehearsal(rows)
