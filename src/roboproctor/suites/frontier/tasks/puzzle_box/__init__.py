"""Open a box whose slides, levers and dials lock one another out of sight."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim.conditions import event, state
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.family import Family
from roboproctor.sim.readings import Measured, Reading, at_least, over
from roboproctor.sim.stages import cm
from roboproctor.sim.task import ProgressMeasure, Rule, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.feeler import Feeler
from roboproctor.suites.frontier.controllers.lock_picker import LockPicker
from roboproctor.suites.frontier.robots.sprung_socket import UR5E_WITH_SOCKET, force_limit, mm, touches_only
from roboproctor.suites.frontier.tasks.puzzle_box import mechanism
from roboproctor.suites.frontier.tasks.puzzle_box.mechanism import CATCH, HALF, LID, NOTCH, PIN, RADII, STEM

ID = "frontier/puzzle-box"
DRAWER_OUT = 0.04
COMMITTED, BACK = 0.01, 0.001
"""Where parts are one-way: after how much travel, and how far one may then go back, in metres."""


@dataclass(frozen=True)
class PuzzleLevel:
    """What grows with the level.

    Attributes:
        parts: How many slides, levers and dials there are.
        decoys: The most ridges and false notches that come before a part's notch.
        false_depth: The greatest depth of a false notch, in metres. With 0 there are none.
        spring: The usual force of a pin's spring, in newtons. The weaker, the less is felt of a notch.
        overrun: How far a part may go past its notch, in metres. With 0 its travel ends there.
        one_way: Whether a part must never go back.
        force: The most that the socket may exert, in newtons.
        pace: That of the explorer from which the horizon is set, as a share of its best.
    """

    parts: int
    decoys: int
    false_depth: float
    spring: float
    overrun: float
    one_way: bool
    force: float
    pace: float

    @classmethod
    def of(cls, level: int) -> "PuzzleLevel":
        """Return the numbers of a level."""
        return cls(
            parts=min(level + 1 + level // 5, 8),
            decoys=min(level - 1, 3),
            false_depth=round(0.0016 * max(1 - 2 / level, 0), 5),
            spring=round(max(6 - 0.8 * level, 1.2 + 4 / level), 1),
            overrun=round(0.005 + 0.012 / (level - 1), 4) if level > 1 else 0.0,
            one_way=level > 3,
            force=round(8.6 + 20 / level**1.5, 1),
            pace=min(0.1 + level / 4, 1),
        )

    @property
    def knobs(self) -> list[str]:
        """The knobs' bodies, in the order in which they come free."""
        return [f"knob{number}" for number in range(1, self.parts + 1)]

    def explorer(self, noisy: bool) -> LockPicker:
        """Return the controller of both references. With noisy senses it goes slower over weak springs."""
        speed = 0.04 * min(self.spring / 4, 1) if noisy else 0.04
        return LockPicker(
            count=self.parts, lid=LID, height=LID + STEM, spring=self.spring, pace=self.pace, speed=speed
        )


def build_scene(level: PuzzleLevel, scene: Any) -> None:
    """Put the box on the table among clutter, with the arm to one side of it."""
    scene.workbench()
    scene.fixed_cameras((0.52, 0, LID), distance=0.7)
    scene.socket((scene.uniform(0.28, 0.32), scene.uniform(-0.38, -0.34), 0.2))
    at = (scene.uniform(0.5, 0.55), scene.uniform(-0.04, 0.04), 0)
    box = scene.body("box", at, scene.uniform(-0.25, 0.25))
    beyond = level.overrun + 0.004 if level.overrun else 0.0003
    profiles = [mechanism.draw_profile(scene, level.decoys, level.false_depth, beyond) for _ in level.knobs]
    mechanism.add_box(scene, box, profiles, level.spring)
    scene.tally("notches", level.parts, [profile.notch for profile in profiles])
    scene.tally("farthest", level.parts)
    scene.after_step.append(_note_farthest)
    scene.clutter(8, (0.2, -0.6, 0), (0.95, 0.6, 0), (0.012, 0.026), lambda place: abs(place[1]) > 0.43)
    scene.notes.append(_describe(level))


def _travels(world: Any) -> Floats:
    """Return how far each part has gone along its path, in metres."""
    return np.array([world.joint(f"bar{index + 1}") for index in range(len(world.tally("notches")))])


def _note_farthest(world: Any) -> None:
    np.maximum(world.tally("farthest"), _travels(world), out=world.tally("farthest"))


def _describe(level: PuzzleLevel) -> str:
    def span(ends: Any) -> str:
        return f"{ends[0] * 1000:g} to {mm(ends[1])}"

    ridges = f"round ridges of radius {mm(mechanism.RIDGE)} that lift it by {span(mechanism.RIDGE_HEIGHTS)}"
    false_notches = f", or false notches into which it sinks by up to {mm(level.false_depth)}"
    decoys = (
        f" Before that, it meets from 0 to {level.decoys} other things: {ridges}"
        f"{false_notches * bool(level.false_depth)}. From the middle of each to that of the next, or of the "
        f"notch, is {span(mechanism.SPACING)}."
    )
    return (
        f"The box is fixed to the table. Its lid is {cm(2 * HALF[0])} by {cm(2 * HALF[1])}, at z = {LID:g}. "
        f"Each knob is a ball that fits the socket, with its middle {mm(STEM)} above the lid. It moves with "
        "a hidden part along a level path: a slide's is straight, a lever's is an arc of radius "
        f"{span(RADII['lever'])}, and a dial's one of {span(RADII['dial'])}. Each starts at one end of its "
        "path, which may lead off in any direction. One part is free at the start. Each part has a sprung, "
        f"frictionless pin, whose round nose of radius {mm(PIN)} rides on a flat bar that moves as far as "
        f"the knob does. The pin locks one other part, except while it has sunk by {mm(CATCH)} or more; the "
        "last pin locks the drawer, which has a spring to open it. The bar has one true notch, a "
        f"square-edged gap into which the pin sinks by {mm(NOTCH)}.{decoys * bool(level.decoys)} The middle "
        f"of the first thing that it meets comes after {span(mechanism.FIRST)} of travel. The path "
        f"{'goes on past' if level.overrun else 'ends at'} the true notch."
    )


def _set_stage(count: int) -> Stage:
    @Measured
    def sunk(world: Any) -> Iterator[Reading]:
        yield at_least(f"how far pin {count} has sunk", -world.joint(f"pin{count}"), CATCH)

    return event(
        f"set-{count}",
        "mechanism",
        f"The pin of part {count}, in the order in which they come free, has sunk by {mm(CATCH)} or more.",
        sunk,
        precise=True,
        target=f"knob{count}",
        dwell=0.1,
    )


def _rules(level: PuzzleLevel) -> Iterator[Rule]:
    @Measured
    def overran(world: Any) -> Iterator[Reading]:
        yield over(
            "a part's travel past its notch", max(_travels(world) - world.tally("notches")), level.overrun
        )

    @Measured
    def went_back(world: Any) -> Iterator[Reading]:
        farthest = world.tally("farthest")
        yield over("a part's travel back", max((farthest - _travels(world)) * (farthest > COMMITTED)), BACK)

    yield force_limit(level.force)
    yield touches_only("a knob", level.knobs)
    if level.overrun:
        yield Rule(
            "overrun", f"A part goes over {mm(level.overrun)} past the middle of its true notch.", overran
        )
    if level.one_way:
        words = f"A part that has gone over {mm(COMMITTED)} is over {mm(BACK)} back from its farthest."
        yield Rule("reversed", words, went_back)


def solve(level: PuzzleLevel, world: Any) -> Rows:
    """Feel the box open. All that is read from the world is where the knobs stand, which a camera shows."""
    knobs = [world.position(knob)[:2] for knob in level.knobs]
    yield from level.explorer(noisy=False).rows(Feeler.with_exact_senses(world), knobs)


def generate(number: int) -> Task:
    """Return the task of a level."""
    level = PuzzleLevel.of(number)
    opened = state(
        "open",
        "mechanism",
        f"The drawer is out by at least {cm(DRAWER_OUT)}.",
        Measured(lambda world: [at_least("the drawer's travel", world.joint("drawer"), DRAWER_OUT)]),
        while_settling=True,
    )
    return UR5E_WITH_SOCKET.task(
        f"{ID}-{number}",
        f"Open the box's drawer, by working its {level.parts} knobs with the socket. Force nothing.",
        partial(build_scene, level),
        partial(solve, level),
        [*map(_set_stage, range(1, level.parts + 1)), opened],
        rules=list(_rules(level)),
        progress=ProgressMeasure("locks undone", level.parts + 1),
        horizon=round(13.6 + 2.5 * level.parts + 0.41 * level.parts**2),
        sensor_reference=level.explorer(noisy=True).open_from_sensors,
        slow_reference=True,
    )


FAMILY = Family(ID, generate)
