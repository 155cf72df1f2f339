"""What the families of tasks are written with. Nothing here imports the simulator."""

import importlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.task import Category, Embodiment, Rehearsal, Rule, Stage, Task
from roboproctor.sim.world import Floats, World

GRAVITY = 9.81
Rows = Iterator[Floats]
Vector = Floats | Sequence[float]
Predicate = Callable[..., Any]


@dataclass(frozen=True)
class Rig:
    """A robot, and as "module.Class" the `Scene` that it stands in."""

    robot: str
    embodiment: Embodiment
    surroundings: str

    def task(
        self,
        name: str,
        instruction: str,
        build_scene: Callable[[Any], None],
        reference: Callable[[Any], Iterable[ArrayLike]],
        stages: Sequence[Stage],
        rules: Sequence[Rule] = (),
        horizon: float = 90.0,
        version: int = 1,
        **rest: Any,
    ) -> Task:
        """`build_scene` builds the scenes of every version, and reads which one from `Scene.version`.

        `rest` is for `Task`, such as its family and level.
        """

        def scene(seed: int, version: int = version) -> World:
            module, _, kind = self.surroundings.partition(".")
            building = getattr(importlib.import_module(f"{__package__}.{module}"), kind)(seed)
            building.version = version
            build_scene(building)
            world: World = building.world()
            return world

        return Task(
            id=f"arena/{name}",
            robot=self.robot,
            embodiment=self.embodiment,
            instruction=instruction,
            stages=stages,
            rules=rules,
            scene=scene,
            reference=Rehearsal(reference),
            horizon=horizon,
            version=version,
            earlier_scenes={earlier: partial(scene, version=earlier) for earlier in range(1, version)},
            **rest,
        )


def event(name: str, category: Category, condition: str, check: Predicate, **rest: Any) -> Stage:
    return Stage(name, condition, check, category=category, kind="event", **rest)


def state(name: str, category: Category, condition: str, check: Predicate, **rest: Any) -> Stage:
    return Stage(name, condition, check, category=category, kind="state", **rest)


def never_touches(name: str, condition: str, body: str, *others: str) -> Rule:
    return Rule(name, condition, lambda world: any(world.in_contact(body, other) for other in others))


def put(body: str, at: ArrayLike) -> Predicate:
    """A rule's `example`, which moves a loose body to a point of the world."""

    def move(world: Any) -> None:
        world.data.joint(world.model.body(body).jntadr[0]).qpos[:3] = at
        world.load(world.save())

    return move


def deadline(seconds: float, what: str, done: Predicate) -> Rule:
    """`what` is a clause for the opposite of `done`."""
    return Rule("late", f"After {seconds:g} s, {what}.", lambda w: w.time >= seconds and not done(w))


def within(
    world: Any, body: str | Floats, frame: str, half: tuple[float, float], top: float = math.inf
) -> bool:
    """Whether a point, or a body's origin, is in a box that stands on the origin of `frame`."""
    x, y, z = world.seen_from(frame, body)
    return bool(abs(x) < half[0] and abs(y) < half[1] and 0 < z < top)


def polar(radius: float, angle: float, z: float = 0.0) -> Floats:
    return np.array([radius * math.cos(angle), radius * math.sin(angle), z])


def wrapped(angle: float) -> float:
    """From -pi to pi."""
    return (angle + math.pi) % math.tau - math.pi


def bearing(offset: ArrayLike) -> float:
    x, y = np.asarray(offset)[:2]
    return math.atan2(y, x)


def limited(vector: ArrayLike, length: float) -> Floats:
    """Shortened to `length`, if it is longer."""
    found = np.asarray(vector, float)
    return np.asarray(found * min(1.0, length / (math.hypot(*found) or length)))


def eased(share: float) -> float:
    """From 0 to 1, starting and stopping gently, and flat outside."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def wait(world: World, seconds: float, until: Predicate = lambda _: False) -> Rows:
    for _ in range(round(seconds * world.control_hz)):
        if until(world):
            return
        yield world.hold()


UR5E = Rig("UR5e", "arm", "arms.Cell")
