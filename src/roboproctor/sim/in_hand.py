"""Turning an object in the hand until it matches a copy: the stages, and a planner for them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from roboproctor.sim import rotations
from roboproctor.sim.planner import Planner, until
from roboproctor.sim.task import Kind, Rehearsal, Stage

if TYPE_CHECKING:
    from roboproctor.sim.mujoco_world import MujocoWorld

Error = Callable[[Any], float]


def turn_left(world: "MujocoWorld") -> float:
    return rotations.angle_between(world.orientation("obj"), world.orientation("goal"))


def axis_left(world: "MujocoWorld") -> float:
    """For a pen, whose roll about its own length does not count."""
    one, other = (world.data.body(body).xmat[2::3] for body in ("obj", "goal"))
    return math.acos(min(1, max(-1, one @ other)))


def stages(noun: str, error: Error, nearer: float, within: float) -> list[Stage]:
    what = "long axis" if error is axis_left else "orientation"

    def stage(name: str, angle: float, kind: Kind) -> Stage:
        return Stage(
            name,
            f"The hand touches the {noun}, which is less than 8 cm from where it started, and whose {what} "
            f"is within {angle} rad of the copy's.",
            lambda w: error(w) <= angle and w.touches("obj") and math.hypot(*w.moved("obj")) < 0.08,
            kind=kind,
            category="relation",
            precise=kind == "state",
            target="obj",
        )

    return [stage("turn", nearer, "event"), stage("match", within, "state")]


def reference(error: Error, last: Stage, seconds: float) -> Rehearsal:
    def cost(world: "MujocoWorld") -> float:
        return (
            error(world)
            + 400 * max(0, math.hypot(*world.moved("obj")) - 0.015) ** 2
            + 10 * world.speed("obj") ** 2
        )

    planner = Planner(cost=cost, horizon=6, knots=2, samples=24, spread=0.12, commit=3)
    return Rehearsal(lambda world: until(world, planner.rows(world), last.check, seconds))
