"""For every task, a solution with one small mistake, which must fail at the stage that the mistake spoils."""

from functools import cache

import numpy as np
import pytest

from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.control.biped import BipedController
from roboproctor.suites import arena
from roboproctor.suites.arena.tasks import football

TASKS = {task.id.removeprefix("arena/"): task for task in arena.TASKS}
HZ = 50


def played(name, rows, seed=0):
    timeline = Timeline(TASKS[name], seed)
    for row in rows:
        timeline.advance(row)
    timeline.settle()
    return timeline


def failure(timeline):
    """The first stage that is not met, and the rule that was broken."""
    standings = zip(timeline.task.stages, timeline.progress, strict=True)
    return next(
        (stage.name for stage, standing in standings if standing.step is None), None
    ), timeline.broken_rule


@cache
def solution(name):
    """The reference's rows, the step at which each stage was first met, and the columns."""
    task = TASKS[name]
    rows = np.array(task.reference.work_out(task.scene(0), task.horizon))
    timeline = played(name, rows)
    assert timeline.met
    steps = {stage.name: one.first_step for stage, one in zip(task.stages, timeline.progress, strict=True)}
    return rows, steps, timeline.world.columns


def off(column, error, after=None):
    """One column drifts off by `error`, within half a second of the stage `after`."""

    def mistake(name):
        rows, steps, columns = solution(name)
        index, rows = [one.name for one in columns].index(column), rows.copy()
        drift = error * np.clip((np.arange(len(rows)) - steps.get(after, 0)) / (HZ / 2), 0, 1)
        rows[:, index] = np.clip(rows[:, index] + drift, columns[index].low, columns[index].high)
        return rows

    return mistake


def stops(stage, seconds, then=0):
    """It stops that many seconds from when the stage would be met, and keeps its last row for `then` more."""

    def mistake(name):
        rows, steps, _ = solution(name)
        rows = rows[: steps[stage] + round(seconds * HZ)]
        return [*rows, *[rows[-1]] * (then * HZ)]

    return mistake


def misjudges(body, offset):
    """The reference, as it would play if a fixed body stood that far from where it does."""

    def mistake(name):
        task = TASKS[name]
        world = task.scene(0)
        world.model.body(body).pos += offset
        world.load(world.save())
        return task.reference.work_out(world, task.horizon)

    return mistake


def lets_go(after):
    def mistake(name):
        rows, steps, columns = solution(name)
        row = np.where(["gripper" in column.name for column in columns], 1, rows[steps[after]])
        return [*rows[: steps[after]], *[row] * HZ]

    return mistake


def kicks_wide(name):
    world, rows = TASKS[name].scene(0), []
    biped = BipedController(world)
    while world.speed("ball") < 0.3:
        rows.append(football.attack(biped, world.position("goal") + (0, 2.5, 0), 0.6, 0.2))
        world.step(rows[-1])
    for row in biped.halt():
        rows.append(row)
        world.step(row)
    return rows


MISSES = {
    "catch-ball": (off("joint1", 0.13), "catch", "dropped"),
    "catch-relay": (off("joint1", 0.15, "pour"), "catch-again", "dropped"),
    "balance-ball": (misjudges("spot", (0.025, 0, 0)), "steer", None),
    "throw-ball": (off("joint1", 0.15, "grasp"), "land", "missed"),
    "conveyor-pick": (off("joint1", 0.3, "lift"), "place", None),
    "strike-puck": (off("joint1", 0.03), "score", "rail"),
    "air-hockey": (stops("win", -1.5), "win", None),
    "wipe-stains": (off("joint2", 0.04, "wipe-brown"), "wipe-purple", "too-hard"),
    "draw-shape": (off("joint1", 0.04, "draw-half"), "draw-all", "stray"),
    "pour-beads": (off("joint1", 0.2, "pour-one"), "pour-all", "spill"),
    "sweep-crumbs": (stops("sweep-all", -0.3), "sweep-all", None),
    "route-rope": (misjudges("spot", (0.06, 0, 0)), "park", None),
    "seat-cover": (off("joint6", 0.14, "lift"), "seat", None),
    "keyed-peg": (off("joint6", 0.2, "lift"), "enter", "toppled"),
    "turn-latch": (off("joint6", -0.3, "press"), "turn", None),
    "play-keys": (off("WRJ1", 0.12, "note-2"), "note-3", "wrong-note"),
    "hand-over": (off("right_gripper", 1, "pick"), "share", "dropped"),
    "carry-tray": (off("left_joint2", -0.15, "lift"), "place", "tilted"),
    "hold-and-fetch": (lets_go("place"), "shut", "slammed"),
    "door-fetch": (misjudges("mat", (0.1, 0, 0)), "deliver", None),
    "quadruped-walk": (misjudges("mark", (0, 0.35, 0)), "arrive", None),
    "quadruped-get-up": (stops("roll-over", 0.1), "stand", None),
    "quadruped-steps": (stops("top", 0.2), "descend", "fall"),
    "quadruped-push-box": (misjudges("zone", (-0.35, 0, 0)), "place", None),
    "quadruped-crawl": (misjudges("gate", (0.5, 0, 0)), "crouch", "bump"),
    "humanoid-squat": (misjudges("band", (0, 0, 0.03)), "squat", None),
    "humanoid-pushes": (stops("push-1", 1.5, then=5), "push-2", "fall"),
    "humanoid-walk": (misjudges("mark", (0, 0.45, 0)), "arrive", None),
    "humanoid-one-leg": (misjudges("beacon", (0, 0, -0.08)), "reach", None),
    "penalty-kick": (kicks_wide, "score", None),
    "humanoid-soccer": (kicks_wide, "score", None),
    "drone-gates": (misjudges("yellow", (0, 0, 0.47)), "yellow-gate", "crash"),
    "drone-moving-pad": (off("motors", 1), "land", None),
    "drone-slung-load": (misjudges("spot", (0.16, 0, 0)), "set-down", None),
    "car-park": (stops("park", -1.5), "park", None),
    "car-slalom": (misjudges("cone2", (0, 0.3, 0)), "cone-3", "cone"),
    "car-reverse-trailer": (stops("dock", -1.5), "dock", None),
    "car-race": (stops("win", -0.8), "win", None),
}


@pytest.mark.parametrize("name", TASKS)
def test_a_near_miss_fails_at_its_stage(name):
    mistake, stage, rule = MISSES[name]
    assert failure(played(name, mistake(name))) == (stage, rule)


def test_a_recorded_solution_does_not_pass_another_scene(task):
    name = task.id.removeprefix("arena/")
    assert not played(name, solution(name)[0], seed=1).met
